#pragma once

// Prefetches batches on a thread.

#include <functional>
#include <memory>
#include <optional>

#include "emmex/data/iterator.h"

namespace emmex::data {

/// Calls `produce` on a thread, at most `depth` batches ahead and never past the end of a pass.
class ReadAhead {
 public:
  ReadAhead(std::function<std::optional<Batch>()> produce, std::int64_t depth);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// An error comes in place of the batch that it befell.
  std::optional<Batch> next();
  /// Drops what was read ahead. `produce` isn't called again before next().
  void stop();

 private:
  struct Run;

  void require_same_process() const;

  std::function<std::optional<Batch>()> produce_;
  std::int64_t depth_;
  std::unique_ptr<Run> run_;
};

}  // namespace emmex::data

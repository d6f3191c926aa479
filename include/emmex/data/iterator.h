#pragma once

// Batches, and iterators over them.

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex::data {

/// One array of a batch. The shape includes the batch axis.
struct Description {
  std::string name;
  Shape shape;
  DType dtype = DType::kFloat32;
  /// A letter for each axis, such as "NCHW"; empty if the axes have no known meaning.
  std::string layout{};

  bool operator==(const Description&) const = default;
};

/// What the batches of an iterator hold.
struct Provided {
  std::vector<Description> data{};
  std::vector<Description> labels{};
};

/// Its arrays are its own: later batches don't overwrite them.
struct Batch {
  std::vector<NDArray> data{};
  std::vector<NDArray> labels{};
  /// For each sample its row in the source, or the id of its record.
  std::vector<std::uint64_t> indices{};
  /// How many samples at the end only fill the batch up.
  std::int64_t pad = 0;
  /// Tells batches of different shapes apart, where a source has several.
  std::optional<std::int64_t> bucket_key{};
  Provided provided{};
  /// The errors of the corrupt records that were skipped on request, since the last batch.
  std::vector<std::string> skipped{};
};

/// Derive from this to make batches of your own.
class Source {
 public:
  virtual ~Source() = default;

  virtual Provided provided() const = 0;
  /// Returns none at the end of a pass.
  virtual std::optional<Batch> next() = 0;
  /// Starts the next pass.
  virtual void reset() = 0;
};

/// A handle to a source, for one thread at a time. As a range it is one whole pass.
class Iterator : public std::ranges::view_base {
 public:
  class Cursor;

  explicit Iterator(std::unique_ptr<Source> source);

  const Provided& provided() const;
  /// Returns none at the end of a pass.
  std::optional<Batch> next() const;
  /// Starts the next pass.
  void reset() const;

  /// Resets first, if a batch of this pass has been asked for.
  Cursor begin() const;
  std::default_sentinel_t end() const { return {}; }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Iterator::Cursor {
 public:
  using value_type = Batch;
  using difference_type = std::ptrdiff_t;

  explicit Cursor(Iterator owner) : owner_(std::move(owner)), batch_(owner_.next()) {}

  const Batch& operator*() const { return *batch_; }
  const Batch* operator->() const { return &*batch_; }
  Cursor& operator++() {
    batch_ = owner_.next();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

 private:
  Iterator owner_;
  std::optional<Batch> batch_;
};

/// A range that makes a fresh iterator for each pass.
class Pack : public std::ranges::view_base {
 public:
  explicit Pack(std::function<Iterator()> make) : make_(std::move(make)) {}

  Iterator iterator() const { return make_(); }
  Iterator::Cursor begin() const { return iterator().begin(); }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::function<Iterator()> make_;
};

/// Reads each iterator `depth` batches ahead on a thread, and joins their batches side by side.
Iterator prefetch(std::vector<Iterator> iterators, std::int64_t depth = 2);
/// Passes of exactly `batch_count` batches, for which `inner` starts over as often as needed.
/// Without `resets_inner`, a pass goes on where the last one stopped.
Iterator resize(Iterator inner, std::int64_t batch_count, bool resets_inner = true);

}  // namespace emmex::data

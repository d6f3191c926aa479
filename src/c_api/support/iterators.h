#pragma once

// Data iterators as MXNet's C API lists and steps them.

#include "c_api/support/operator_listing.h"
#include "io/data/parameters.h"

namespace emmex::c_api {

/// The iterators of this version.
const std::vector<const data::SourceKind*>& iterator_kinds();

Listing describe(std::string_view name, std::string_view doc, const data::Params& params,
                 const void* defaults);
/// It is never freed: bindings keep the pointers.
const Listing& listing_of(const data::SourceKind& kind);

/// What a DataIterHandle points to. It tells of unknown parameters and skipped records on stderr.
class IteratorHandle {
 public:
  static IteratorHandle create(const data::SourceKind& kind, Attrs params);

  /// Returns false at the end of a pass; the last batch then stays the current one.
  bool advance();
  void reset();
  data::Batch& batch();
  const data::Iterator& iterator() const { return iterator_; }
  /// The batches in a pass, or -1.
  std::int64_t batch_count() const { return batch_count_; }

 private:
  IteratorHandle(const data::SourceKind& kind, const std::shared_ptr<void>& options);

  data::Iterator iterator_;
  std::int64_t batch_count_;
  std::optional<data::Batch> batch_;
  std::int64_t skipped_in_pass_ = 0;
};

}  // namespace emmex::c_api

#pragma once

// Data iterators as MXNet's C API lists and steps them.

#include "abi/common/operator_listing.h"
#include "data/parameters.h"

namespace emmex::abi {

struct IteratorListing {
  std::string name;
  std::string doc;
  OperatorListing params;
};

/// It is never freed: bindings keep the pointers.
IteratorListing& listing_of(const data::SourceKind& kind);

/// What a DataIterHandle points to. It tells of unknown parameters and skipped records on stderr.
class IteratorHandle {
 public:
  IteratorHandle(const data::SourceKind& kind, Attrs params);

  /// Gives false at the end of a pass; the last batch then stays the current one.
  bool advance();
  void reset();
  data::Batch& batch();

 private:
  data::Iterator iterator_;
  std::optional<data::Batch> batch_;
  std::int64_t skipped_in_pass_ = 0;
};

}  // namespace emmex::abi

#pragma once

// The data objects of 2.0. Their parameters name other objects by their handles, as numbers.

#include <deque>

#include "c_api/support/results.h"
#include "emmex/data/dataset.h"
#include "io/data/parameters.h"

namespace emmex::c_api {

/// What a creator's handle points to.
template <class Object>
struct Creator {
  Listing listing;
  std::function<Object(const Attrs&)> make;
};

/// What a BatchifyFunctionHandle points to: a function for each field, or one for all.
struct Batcher {
  std::vector<data::Batchify> functions;
};

/// A DatasetHandle points to a data::Dataset.
const std::deque<Creator<data::Dataset>>& dataset_creators();
const std::deque<Creator<Batcher>>& batchify_creators();
/// The samplers, and the loader that draws from one.
const std::vector<data::SourceKind>& loader_kinds();

template <class Object>
const Object& object_at(std::int64_t handle, const char* name) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how MXNet passes it.
  return not_null(reinterpret_cast<const Object*>(handle), name);
}

}  // namespace emmex::c_api

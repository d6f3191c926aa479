#pragma once

// What executors and predictors take from C.

#include "array/bound_graph.h"
#include "base/collections.h"
#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"

namespace emmex::c_api {

inline BoundGraph& executor_of(void* handle) { return object_of<BoundGraph>(handle, "executor"); }

Placement placement_of(int device_type, int device_id, std::uint32_t group_count,
                       const char* const* groups, const int* device_types, const int* device_ids);

/// Named shapes, in which the frontend may leave dimensions for inference to find.
template <class Dimension>
ByName<Shape> partial_shapes_of(std::uint32_t count, const char* const* names,
                                const std::uint32_t* offsets, const Dimension* dimensions) {
  return by_name(names, map_to_vector(shapes_of(count, offsets, dimensions), from_frontend));
}

/// Shows a callback each node's output, or with `sees_all` its inputs too.
Monitor monitor_for(void (*callback)(const char* name, void* array, void* context), void* context,
                    bool sees_all);

}  // namespace emmex::c_api

#pragma once

// Calls on arrays that the versions spell differently.

#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"
#include "emmex/io.h"

namespace emmex::c_api {

void create_array(const Shape& shape, int device_type, int device_id, int dtype, void** out);
void open_shared(int descriptor, const Shape& shape, int dtype, void** out);
void take_dlpack(void* tensor, bool is_transient, void** out);

template <class Rank, class Dimension>
void return_shape(void* handle, Rank* rank, const Dimension** dimensions) {
  thread_local ShapeList<Rank, Dimension> store;
  const NDArray& array = array_as_is(handle);
  store.assign({array.is_none() ? to_frontend(Shape::unknown()) : array.shape()});
  not_null(rank, "out_dim") = store.ranks()[0];
  not_null(dimensions, "out_pdata") = store.dimensions()[0];
}

/// The arrays to save; `keys` may be null.
ArrayList array_list_of(std::uint32_t count, void** arrays, const char** keys);

/// Null for an array that is none.
void* address_of(const NDArray& array);

}  // namespace emmex::c_api

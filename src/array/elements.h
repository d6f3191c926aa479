#pragma once

// Host code's access to the elements of a dense array, without a copy.

#include <span>

#include "array/state.h"
#include "engine/engine.h"

namespace emmex {

/// Waits for the elements, converted to T, and passes `read` their span. It must not use arrays.
template <class T>
void read_elements(const NDArray& array, auto read) {
  const NDArray converted = array.detach().as_type(dtype_of<T>());
  engine::run_now({{region_of(converted)}, {}}, [&](const engine::Access& access) {
    read(std::span(reinterpret_cast<const T*>(access.reads[0].data()), array.size()));
  });
}

/// A new array, whose span `write` must fill. It must not use arrays.
template <class T>
NDArray written_array(const Shape& shape, Context context, auto write) {
  NDArray array = NDArray::empty(shape, dtype_of<T>(), context);
  engine::run_now({{}, {region_of(array)}}, [&](const engine::Access& access) {
    write(std::span(reinterpret_cast<T*>(access.writes[0].data()), array.size()));
  });
  return array;
}

}  // namespace emmex

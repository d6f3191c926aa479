#pragma once

// Inference, for each integer width of the counts and dimensions that the versions have.

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"

namespace emmex::c_api {

/// The caller's shapes or dtypes by name; without keys they go by the arguments' positions.
template <class T>
ByName<T> known_values(const Symbol& symbol, const char** keys, std::vector<T> values) {
  // For positions, Python passes an empty list.
  if (keys != nullptr && !values.empty() && keys[0] != nullptr)
    return by_name(keys, std::move(values));
  const std::vector<std::string> names = symbol.arguments();
  if (values.size() > names.size())
    fail("the symbol has {} arguments, but {} were given", names.size(), values.size());
  ByName<T> known;
  for (std::size_t i = 0; i < values.size(); ++i) known.emplace(names[i], values[i]);
  return known;
}

template <class T>
std::array<std::vector<T>, 3> lists_of(Inferred<T> inferred) {
  return {std::move(inferred.arguments), std::move(inferred.outputs),
          std::move(inferred.auxiliary_states)};
}

// An unsigned dimension can't be -1, so it always spells the unknown as 0.
template <class Dimension>
Shape spelled(Shape shape) {
  if (std::is_signed_v<Dimension>) return to_frontend(std::move(shape));
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = std::max<std::int64_t>(shape[axis], 0);
  return shape;
}

/// All of MXSymbolInferShape, with its arguments.
template <class Offset, class Count, class Rank, class Dimension>
int infer_shapes(void* handle, std::uint32_t count, const char** keys, const Offset* offsets,
                 const Dimension* data, Count* in_size, const Rank** in_ranks,
                 const Dimension*** in_data, Count* out_size, const Rank** out_ranks,
                 const Dimension*** out_data, Count* aux_size, const Rank** aux_ranks,
                 const Dimension*** aux_data, int* complete,
                 const char* function = __builtin_FUNCTION()) {
  const auto infer = [&] {
    const Symbol& symbol = symbol_of(handle);
    const auto given = map_to_vector(shapes_of(count, offsets, data), from_frontend);
    const auto lists = lists_of(symbol.infer_shapes_partial(known_values(symbol, keys, given)));
    const std::array sizes = {in_size, out_size, aux_size};
    const std::array ranks = {in_ranks, out_ranks, aux_ranks};
    const std::array dimensions = {in_data, out_data, aux_data};
    thread_local std::array<ShapeList<Rank, Dimension>, 3> stores;
    bool is_complete = true;
    for (std::size_t i = 0; i < lists.size(); ++i) {
      is_complete = is_complete && std::ranges::all_of(lists[i], &Shape::is_known);
      stores[i].assign(map_to_vector(lists[i], spelled<Dimension>));
      not_null(sizes[i], "shape_size") = lists[i].size();
      not_null(ranks[i], "shape_ndim") = stores[i].ranks();
      not_null(dimensions[i], "shape_data") = const_cast<const Dimension**>(stores[i].dimensions());
    }
    not_null(complete, "complete") = is_complete ? 1 : 0;
  };
  return guard(infer, function);
}

/// Turns the result of a full inference call into that of its partial form, which is always
/// complete.
inline int as_partial(int status, int* complete) {
  if (status == 0) *complete = 1;
  return status;
}

}  // namespace emmex::c_api

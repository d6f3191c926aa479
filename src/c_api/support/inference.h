#pragma once

// Inference, for each integer width of the counts and dimensions that the versions have.

#include <algorithm>
#include <array>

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

template <class Count, class Rank, class Dimension>
struct ShapeResults {
  Count* count;
  const Rank** ranks;
  const Dimension*** dimensions;
};

// An unsigned dimension can't be -1, so it always spells the unknown as 0.
template <class Dimension>
Shape spelled(Shape shape) {
  if (std::is_signed_v<Dimension>) return to_frontend(std::move(shape));
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = std::max<std::int64_t>(shape[axis], 0);
  return shape;
}

template <class Count, class Rank, class Dimension>
void infer_shapes(const Symbol& symbol, const char** keys, std::vector<Shape> given,
                  const std::array<ShapeResults<Count, Rank, Dimension>, 3>& results,
                  int* complete) {
  std::ranges::transform(given, given.begin(), from_frontend);
  auto lists = lists_of(symbol.infer_shapes_partial(known_values(symbol, keys, std::move(given))));
  thread_local std::array<ShapeList<Rank, Dimension>, 3> stores;
  bool is_complete = true;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    is_complete = is_complete && std::ranges::all_of(lists[i], &Shape::is_known);
    std::ranges::transform(lists[i], lists[i].begin(), spelled<Dimension>);
    stores[i].assign(lists[i]);
    not_null(results[i].count, "shape_size") = lists[i].size();
    not_null(results[i].ranks, "shape_ndim") = stores[i].ranks();
    not_null(results[i].dimensions, "shape_data") =
        const_cast<const Dimension**>(stores[i].dimensions());
  }
  not_null(complete, "complete") = is_complete ? 1 : 0;
}

/// Turns the result of a full inference call into that of its partial form, which is always
/// complete.
inline int as_partial(int status, int* complete) {
  if (status == 0) *complete = 1;
  return status;
}

}  // namespace emmex::c_api

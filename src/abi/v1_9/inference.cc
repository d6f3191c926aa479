#include "emmex/c/v1_9/inference.h"

#include <algorithm>
#include <array>

#include "abi/common/arguments.h"
#include "abi/common/results.h"
#include "abi/common/symbol_handle.h"
#include "base/numpy_mode.h"
#include "graph/inference.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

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

template <class Count, class Rank, class Extent>
struct ShapeResults {
  Count* count;
  const Rank** ranks;
  const Extent*** extents;
};

// An unsigned extent can't be -1, so it always spells the unknown as 0.
template <class Extent>
Shape spelled(Shape shape) {
  if (std::is_signed_v<Extent>) return to_frontend(std::move(shape));
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = std::max<std::int64_t>(shape[axis], 0);
  return shape;
}

template <class Count, class Rank, class Extent>
void infer_shapes(const Symbol& symbol, const char** keys, std::vector<Shape> given,
                  const std::array<ShapeResults<Count, Rank, Extent>, 3>& results, int* complete) {
  std::ranges::transform(given, given.begin(), from_frontend);
  auto lists = lists_of(symbol.infer_shapes_partial(known_values(symbol, keys, std::move(given))));
  thread_local std::array<ShapeList<Rank, Extent>, 3> stores;
  bool is_complete = true;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    is_complete = is_complete && std::ranges::all_of(lists[i], &Shape::is_known);
    std::ranges::transform(lists[i], lists[i].begin(), spelled<Extent>);
    stores[i].assign(lists[i]);
    not_null(results[i].count, "shape_size") = lists[i].size();
    not_null(results[i].ranks, "shape_ndim") = stores[i].ranks();
    not_null(results[i].extents, "shape_data") = const_cast<const Extent**>(stores[i].extents());
  }
  not_null(complete, "complete") = is_complete ? 1 : 0;
}

int as_partial(int status, int* complete) {
  if (status == 0) *complete = 1;
  return status;
}

}  // namespace

int MXSymbolInferShape(SymbolHandle sym, uint32_t num_args, const char** keys,
                       const uint32_t* arg_ind_ptr, const uint32_t* arg_shape_data,
                       uint32_t* in_shape_size, const uint32_t** in_shape_ndim,
                       const uint32_t*** in_shape_data, uint32_t* out_shape_size,
                       const uint32_t** out_shape_ndim, const uint32_t*** out_shape_data,
                       uint32_t* aux_shape_size, const uint32_t** aux_shape_ndim,
                       const uint32_t*** aux_shape_data, int* complete) {
  return guard([&] {
    infer_shapes<uint32_t, uint32_t, uint32_t>(symbol_of(sym), keys,
                                               shapes_of(num_args, arg_ind_ptr, arg_shape_data),
                                               {{{in_shape_size, in_shape_ndim, in_shape_data},
                                                 {out_shape_size, out_shape_ndim, out_shape_data},
                                                 {aux_shape_size, aux_shape_ndim, aux_shape_data}}},
                                               complete);
  });
}

int MXSymbolInferShapeEx(SymbolHandle sym, uint32_t num_args, const char** keys,
                         const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                         uint32_t* in_shape_size, const int** in_shape_ndim,
                         const int*** in_shape_data, uint32_t* out_shape_size,
                         const int** out_shape_ndim, const int*** out_shape_data,
                         uint32_t* aux_shape_size, const int** aux_shape_ndim,
                         const int*** aux_shape_data, int* complete) {
  return guard([&] {
    infer_shapes<uint32_t, int, int>(symbol_of(sym), keys,
                                     shapes_of(num_args, arg_ind_ptr, arg_shape_data),
                                     {{{in_shape_size, in_shape_ndim, in_shape_data},
                                       {out_shape_size, out_shape_ndim, out_shape_data},
                                       {aux_shape_size, aux_shape_ndim, aux_shape_data}}},
                                     complete);
  });
}

int MXSymbolInferShapeEx64(SymbolHandle sym, uint32_t num_args, const char** keys,
                           const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                           size_t* in_shape_size, const int** in_shape_ndim,
                           const int64_t*** in_shape_data, size_t* out_shape_size,
                           const int** out_shape_ndim, const int64_t*** out_shape_data,
                           size_t* aux_shape_size, const int** aux_shape_ndim,
                           const int64_t*** aux_shape_data, int* complete) {
  return guard([&] {
    infer_shapes<size_t, int, int64_t>(symbol_of(sym), keys,
                                       shapes_of(num_args, arg_ind_ptr, arg_shape_data),
                                       {{{in_shape_size, in_shape_ndim, in_shape_data},
                                         {out_shape_size, out_shape_ndim, out_shape_data},
                                         {aux_shape_size, aux_shape_ndim, aux_shape_data}}},
                                       complete);
  });
}

int MXSymbolInferShapePartial(SymbolHandle sym, uint32_t num_args, const char** keys,
                              const uint32_t* arg_ind_ptr, const uint32_t* arg_shape_data,
                              uint32_t* in_shape_size, const uint32_t** in_shape_ndim,
                              const uint32_t*** in_shape_data, uint32_t* out_shape_size,
                              const uint32_t** out_shape_ndim, const uint32_t*** out_shape_data,
                              uint32_t* aux_shape_size, const uint32_t** aux_shape_ndim,
                              const uint32_t*** aux_shape_data, int* complete) {
  return as_partial(
      MXSymbolInferShape(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                         in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim,
                         out_shape_data, aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
      complete);
}

int MXSymbolInferShapePartialEx(SymbolHandle sym, uint32_t num_args, const char** keys,
                                const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                                uint32_t* in_shape_size, const int** in_shape_ndim,
                                const int*** in_shape_data, uint32_t* out_shape_size,
                                const int** out_shape_ndim, const int*** out_shape_data,
                                uint32_t* aux_shape_size, const int** aux_shape_ndim,
                                const int*** aux_shape_data, int* complete) {
  return as_partial(MXSymbolInferShapeEx(sym, num_args, keys, arg_ind_ptr, arg_shape_data,
                                         in_shape_size, in_shape_ndim, in_shape_data,
                                         out_shape_size, out_shape_ndim, out_shape_data,
                                         aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
                    complete);
}

int MXSymbolInferShapePartialEx64(SymbolHandle sym, uint32_t num_args, const char** keys,
                                  const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                                  size_t* in_shape_size, const int** in_shape_ndim,
                                  const int64_t*** in_shape_data, size_t* out_shape_size,
                                  const int** out_shape_ndim, const int64_t*** out_shape_data,
                                  size_t* aux_shape_size, const int** aux_shape_ndim,
                                  const int64_t*** aux_shape_data, int* complete) {
  return as_partial(MXSymbolInferShapeEx64(
                        sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                        in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim,
                        out_shape_data, aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
                    complete);
}

int MXSymbolInferType(SymbolHandle sym, uint32_t num_args, const char** keys,
                      const int* arg_type_data, uint32_t* in_type_size, const int** in_type_data,
                      uint32_t* out_type_size, const int** out_type_data, uint32_t* aux_type_size,
                      const int** aux_type_data, int* complete) {
  return guard([&] {
    const Symbol& symbol = symbol_of(sym);
    const graph::NodeOrder order(symbol);
    const ByName<DType> known = known_values(symbol, keys, dtypes_of(arg_type_data, num_args));
    const auto lists = lists_of(
        graph::by_role(symbol, order, graph::infer_entry_types(order, known, DType::kUnknown)));
    const std::array counts = {in_type_size, out_type_size, aux_type_size};
    const std::array codes = {in_type_data, out_type_data, aux_type_data};
    thread_local std::array<std::vector<int>, 3> stores;
    bool is_complete = true;
    for (std::size_t i = 0; i < lists.size(); ++i) {
      is_complete = is_complete && std::ranges::count(lists[i], DType::kUnknown) == 0;
      stores[i] = codes_of(lists[i]);
      not_null(counts[i], "type_size") = stores[i].size();
      not_null(codes[i], "type_data") = stores[i].data();
    }
    not_null(complete, "complete") = is_complete ? 1 : 0;
  });
}

int MXSymbolInferTypePartial(SymbolHandle sym, uint32_t num_args, const char** keys,
                             const int* arg_type_data, uint32_t* in_type_size,
                             const int** in_type_data, uint32_t* out_type_size,
                             const int** out_type_data, uint32_t* aux_type_size,
                             const int** aux_type_data, int* complete) {
  return as_partial(
      MXSymbolInferType(sym, num_args, keys, arg_type_data, in_type_size, in_type_data,
                        out_type_size, out_type_data, aux_type_size, aux_type_data, complete),
      complete);
}

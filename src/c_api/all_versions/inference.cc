// The C functions for dtype inference.

#include "emmex/c/shared/inference.h"

#include "c_api/support/inference.h"
#include "graph/inference.h"

using namespace emmex;
using namespace emmex::c_api;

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

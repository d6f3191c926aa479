// The C functions that build, inspect and save symbols.

#include "emmex/c/shared/symbol.h"

#include "c_api/support/arguments.h"
#include "c_api/support/operator_listing.h"
#include "c_api/support/symbol_handle.h"
#include "c_api/support/version.h"
#include "emmex/io.h"
#include "graph/editing.h"
#include "graph/gradient.h"
#include "io/formats/symbol_json.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

void return_found(const std::optional<std::string>& value, const char** out, int* success) {
  thread_local std::string store;
  not_null(success, "success") = value ? 1 : 0;
  return_string(store, value.value_or(""), out);
  if (!value) *out = nullptr;
}

void append_pairs(std::vector<std::string>& pairs, const std::string& prefix, const Attrs& attrs) {
  for (const auto& [key, value] : attrs) pairs.insert(pairs.end(), {prefix + key, value});
}

void return_pairs(std::vector<std::string> pairs, uint32_t* count, const char*** out) {
  thread_local Strings store;
  store.write(std::move(pairs), count, out);
  *count /= 2;
}

std::string json_of(SymbolHandle symbol) {
  return formats::write_symbol(symbol_of(symbol), spelling());
}

}  // namespace

int MXSymbolCreateVariable(const char* name, SymbolHandle* out) {
  return guard([&] { return_symbol(out, Symbol::variable(string_of(name, "name"))); });
}

int MXSymbolCreateAtomicSymbol(AtomicSymbolCreator creator, uint32_t num_param, const char** keys,
                               const char** vals, SymbolHandle* out) {
  return guard([&] {
    const ops::Operator& op = operator_of(creator);
    return_handle(out, SymbolBox{.atom = {{&op, parameters_of(op, num_param, keys, vals)}}});
  });
}

int NNSymbolCreateAtomicSymbol(OpHandle op, uint32_t num_param, const char** keys,
                               const char** vals, SymbolHandle* out) {
  return MXSymbolCreateAtomicSymbol(op, num_param, keys, vals, out);
}

int MXSymbolCompose(SymbolHandle sym, const char* name, uint32_t num_args, const char** keys,
                    SymbolHandle* args) {
  return guard([&] {
    box_of(sym).compose(name == nullptr ? "" : name, symbols_of(args, num_args),
                        strings_of(keys, keys == nullptr ? 0 : num_args, "keys"));
  });
}

int NNSymbolCompose(SymbolHandle sym, const char* name, uint32_t num_args, const char** keys,
                    SymbolHandle* args) {
  return MXSymbolCompose(sym, name, num_args, keys, args);
}

int MXGenAtomicSymbolFromSymbol(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle) {
  return guard([&] {
    const graph::Node* const node = graph::head_node(symbol_of(sym_handle));
    if (node == nullptr || node->is_variable())
      fail("the symbol's outputs are not those of one operator");
    return_handle(ret_sym_handle, SymbolBox{.atom = {{node->call.op, node->attrs}}});
  });
}

int MXSymbolCreateGroup(uint32_t num_symbols, SymbolHandle* symbols, SymbolHandle* out) {
  return guard([&] { return_symbol(out, Symbol::group(symbols_of(symbols, num_symbols))); });
}

int MXSymbolCopy(SymbolHandle symbol, SymbolHandle* out) {
  return guard([&] {
    const SymbolBox& box = box_of(symbol);
    return_handle(out, SymbolBox{graph::deep_copy(box.symbol), box.atom});
  });
}

int MXShallowCopySymbol(SymbolHandle src, SymbolHandle* out) {
  return guard([&] { return_handle(out, box_of(src)); });
}

int MXSymbolFree(SymbolHandle symbol) {
  return guard([&] { delete static_cast<SymbolBox*>(symbol); });
}

int NNSymbolFree(SymbolHandle symbol) { return MXSymbolFree(symbol); }

int MXSymbolCreateFromFile(const char* fname, SymbolHandle* out) {
  return guard([&] { return_symbol(out, load_symbol(path_of(fname))); });
}

int MXSymbolCreateFromJSON(const char* json, SymbolHandle* out) {
  return guard([&] { return_symbol(out, symbol_from_json(string_of(json, "json"))); });
}

int MXSymbolSaveToFile(SymbolHandle symbol, const char* fname) {
  return guard([&] { write_file(path_of(fname), bytes_of(json_of(symbol))); });
}

int MXSymbolSaveToJSON(SymbolHandle symbol, const char** out_json) {
  return guard([&] {
    thread_local std::string store;
    return_string(store, json_of(symbol), out_json);
  });
}

int MXSymbolPrint(SymbolHandle symbol, const char** out_str) {
  return guard([&] {
    thread_local std::string store;
    const SymbolBox& box = box_of(symbol);
    return_string(store,
                  box.atom ? text("AtomicFunctor  Op:{}\n", box.atom->op->name)
                           : graph::debug_text(box.symbol),
                  out_str);
  });
}

int MXSymbolGetName(SymbolHandle symbol, const char** out, int* success) {
  return guard([&] {
    const graph::Node* const node = graph::head_node(box_of(symbol).symbol);
    return_found(node == nullptr ? std::nullopt : std::optional(node->name), out, success);
  });
}

int MXSymbolGetAttr(SymbolHandle symbol, const char* key, const char** out, int* success) {
  return guard(
      [&] { return_found(box_of(symbol).attribute(string_of(key, "key")), out, success); });
}

int MXSymbolSetAttr(SymbolHandle symbol, const char* key, const char* value) {
  return guard(
      [&] { box_of(symbol).set_attribute(string_of(key, "key"), string_of(value, "value")); });
}

int MXSymbolListAttr(SymbolHandle symbol, uint32_t* out_size, const char*** out) {
  return guard([&] {
    const graph::NodeOrder order(symbol_of(symbol));
    std::vector<std::string> pairs;
    for (const auto& node : order.nodes())
      append_pairs(pairs, node->name + "$", graph::listed_attributes(*node));
    return_pairs(std::move(pairs), out_size, out);
  });
}

int MXSymbolListAttrShallow(SymbolHandle symbol, uint32_t* out_size, const char*** out) {
  return guard([&] {
    const SymbolBox& box = box_of(symbol);
    std::vector<std::string> pairs;
    append_pairs(
        pairs, "",
        box.atom ? box.atom->attrs : graph::listed_attributes(*box.symbol[0].heads()[0].node));
    return_pairs(std::move(pairs), out_size, out);
  });
}

int MXSymbolListArguments(SymbolHandle symbol, uint32_t* out_size, const char*** out_str_array) {
  return guard([&] {
    thread_local Strings store;
    store.write(symbol_of(symbol).arguments(), out_size, out_str_array);
  });
}

int MXSymbolListAuxiliaryStates(SymbolHandle symbol, uint32_t* out_size,
                                const char*** out_str_array) {
  return guard([&] {
    thread_local Strings store;
    store.write(symbol_of(symbol).auxiliary_states(), out_size, out_str_array);
  });
}

int NNSymbolListInputNames(SymbolHandle symbol, int option, uint32_t* out_size,
                           const char*** out_str_array) {
  return guard([&] {
    if (option < 0 || option > 2) fail("the option is 0, 1 or 2, not {}", option);
    const graph::NodeOrder order(symbol_of(symbol));
    std::vector<std::string> names;
    for (const graph::Node* variable : order.variables()) {
      if (option == 0 || order.is_auxiliary(*variable) == (option == 2))
        names.push_back(variable->name);
    }
    thread_local Strings store;
    store.write(std::move(names), out_size, out_str_array);
  });
}

int MXSymbolListOutputs(SymbolHandle symbol, uint32_t* out_size, const char*** out_str_array) {
  return guard([&] {
    thread_local Strings store;
    store.write(symbol_of(symbol).outputs(), out_size, out_str_array);
  });
}

int MXSymbolGetNumOutputs(SymbolHandle symbol, uint32_t* output_count) {
  return guard([&] { not_null(output_count, "output_count") = symbol_of(symbol).output_count(); });
}

int NNSymbolGetNumOutputs(SymbolHandle symbol, uint32_t* output_count) {
  return MXSymbolGetNumOutputs(symbol, output_count);
}

int MXSymbolGetOutput(SymbolHandle symbol, uint32_t index, SymbolHandle* out) {
  return guard([&] { return_symbol(out, symbol_of(symbol)[static_cast<int>(index)]); });
}

int MXSymbolGetInternals(SymbolHandle symbol, SymbolHandle* out) {
  return guard([&] { return_symbol(out, symbol_of(symbol).internals()); });
}

int MXSymbolGetChildren(SymbolHandle symbol, SymbolHandle* out) {
  return guard([&] { return_symbol(out, graph::children(symbol_of(symbol))); });
}

int MXSymbolGetInputSymbols(SymbolHandle sym, SymbolHandle** inputs, int* input_size) {
  return guard([&] { return_entries(graph::variables_of(symbol_of(sym)), input_size, inputs); });
}

int MXSymbolCutSubgraph(SymbolHandle sym, SymbolHandle** inputs, int* input_size) {
  return guard([&] {
    not_null(inputs, "inputs");
    not_null(input_size, "input_size");
    return_entries(graph::cut_subgraph(symbol_of(sym)), input_size, inputs);
  });
}

int MXSymbolRemoveAmpCast(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle) {
  return guard(
      [&] { return_symbol(ret_sym_handle, graph::without_amp_casts(symbol_of(sym_handle))); });
}

int MXSymbolGrad(SymbolHandle sym, uint32_t num_wrt, const char** wrt, SymbolHandle* out) {
  return guard([&] {
    return_symbol(out, graph::gradient_of(symbol_of(sym), strings_of(wrt, num_wrt, "wrt")));
  });
}

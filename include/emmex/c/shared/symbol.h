#pragma once

// Symbols: building graphs, looking into them, and saving them.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int MXSymbolCreateVariable(const char* name, SymbolHandle* out);
/// An operator with parameters, which MXSymbolCompose checks when it gives it inputs.
int MXSymbolCreateAtomicSymbol(AtomicSymbolCreator creator, uint32_t num_param, const char** keys,
                               const char** vals, SymbolHandle* out);
int NNSymbolCreateAtomicSymbol(OpHandle op, uint32_t num_param, const char** keys,
                               const char** vals, SymbolHandle* out);
/// Gives an atomic symbol its inputs, or replaces a graph's variables: by name, or by position if
/// `keys` is null.
int MXSymbolCompose(SymbolHandle sym, const char* name, uint32_t num_args, const char** keys,
                    SymbolHandle* args);
int NNSymbolCompose(SymbolHandle sym, const char* name, uint32_t num_args, const char** keys,
                    SymbolHandle* args);
/// The operator and parameters of the symbol's last node, without its inputs.
int MXGenAtomicSymbolFromSymbol(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle);
/// All outputs of the symbols as one.
int MXSymbolCreateGroup(uint32_t num_symbols, SymbolHandle* symbols, SymbolHandle* out);
/// A copy of every node.
int MXSymbolCopy(SymbolHandle symbol, SymbolHandle* out);
/// Another handle to the same nodes.
int MXShallowCopySymbol(SymbolHandle src, SymbolHandle* out);
int MXSymbolFree(SymbolHandle symbol);
int NNSymbolFree(SymbolHandle symbol);
/// Reads a graph that any MXNet from 0.8 to 2.0 saved.
int MXSymbolCreateFromFile(const char* fname, SymbolHandle* out);
int MXSymbolCreateFromJSON(const char* json, SymbolHandle* out);
int MXSymbolSaveToFile(SymbolHandle symbol, const char* fname);
int MXSymbolSaveToJSON(SymbolHandle symbol, const char** out_json);
/// The graph as text for people.
int MXSymbolPrint(SymbolHandle symbol, const char** out_str);
/// A group of several nodes has no name and no attributes.
int MXSymbolGetName(SymbolHandle symbol, const char** out, int* success);
int MXSymbolGetAttr(SymbolHandle symbol, const char* key, const char** out, int* success);
/// Changes the node, in every symbol that shares it.
int MXSymbolSetAttr(SymbolHandle symbol, const char* key, const char* value);
/// `out_size` pairs of "NODE$KEY" and value, for all nodes.
int MXSymbolListAttr(SymbolHandle symbol, uint32_t* out_size, const char*** out);
/// `out_size` pairs of key and value, for the first output's node.
int MXSymbolListAttrShallow(SymbolHandle symbol, uint32_t* out_size, const char*** out);
/// The variables that no operator changes, depth first.
int MXSymbolListArguments(SymbolHandle symbol, uint32_t* out_size, const char*** out_str_array);
/// The other variables.
int MXSymbolListAuxiliaryStates(SymbolHandle symbol, uint32_t* out_size,
                                const char*** out_str_array);
/// Option 0 lists all variables, 1 the arguments and 2 the auxiliary states.
int NNSymbolListInputNames(SymbolHandle symbol, int option, uint32_t* out_size,
                           const char*** out_str_array);
int MXSymbolListOutputs(SymbolHandle symbol, uint32_t* out_size, const char*** out_str_array);
int MXSymbolGetNumOutputs(SymbolHandle symbol, uint32_t* output_count);
int NNSymbolGetNumOutputs(SymbolHandle symbol, uint32_t* output_count);
int MXSymbolGetOutput(SymbolHandle symbol, uint32_t index, SymbolHandle* out);
/// Every variable and every node's outputs, as a group.
int MXSymbolGetInternals(SymbolHandle symbol, SymbolHandle* out);
/// The inputs of the outputs' nodes, as a group.
int MXSymbolGetChildren(SymbolHandle symbol, SymbolHandle* out);
/// Each variable as a symbol.
int MXSymbolGetInputSymbols(SymbolHandle sym, SymbolHandle** inputs, int* input_size);
/// Turns what the output's subgraph reads from outside into variables, and outputs what was cut
/// off.
int MXSymbolCutSubgraph(SymbolHandle sym, SymbolHandle** inputs, int* input_size);
/// A copy without the casts of automatic mixed precision.
int MXSymbolRemoveAmpCast(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle);
/// The gradients of the sum of all outputs, one for each argument in `wrt`, as a symbol with the
/// same arguments. It binds, saves and can be differentiated again.
int MXSymbolGrad(SymbolHandle sym, uint32_t num_wrt, const char** wrt, SymbolHandle* out);

#ifdef __cplusplus
}
#endif

#pragma once

// Symbols behind their C handles.

#include <optional>

#include "graph/node.h"

namespace emmex::c_api {

/// What a SymbolHandle points to. The C API makes a node in two steps: the operator with its
/// parameters, and then its name and inputs. In between, it is an atom.
struct SymbolBox {
  struct Atom {
    const ops::Operator* op;
    Attrs attrs;
  };

  Symbol symbol{};
  std::optional<Atom> atom{};

  /// Gives an atom its inputs, or replaces a graph's variables. Without keys, they go by position.
  void compose(const std::string& name, const std::vector<Symbol>& inputs,
               const std::vector<std::string>& keys);
  /// An attribute of the atom, or of the only node that produces the outputs. "name", "op_name" and
  /// "_value_index" tell about the node itself.
  std::optional<std::string> attribute(const std::string& key) const;
  void set_attribute(const std::string& key, const std::string& value);
};

SymbolBox& box_of(void* handle);
/// Throws for an atom.
const Symbol& symbol_of(void* handle);
std::vector<Symbol> symbols_of(void* const* handles, std::int64_t count);

void return_symbol(void** out, Symbol symbol);
/// Each entry as a symbol of its own.
void return_entries(const std::vector<graph::Entry>& entries, int* count, void*** out);

}  // namespace emmex::c_api

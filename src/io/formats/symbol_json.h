#pragma once

// MXNet's symbol JSON in each version since 0.8. A version reads as 10901 for 1.9.1.

#include <cstdint>

#include "graph/node.h"
#include "ops/spelling.h"

namespace emmex::formats {

/// The version of a file that states none.
inline constexpr std::int64_t kUnstampedVersion = 800;
/// The version whose layout we write.
inline constexpr std::int64_t kWrittenVersion = 10901;

inline constexpr std::int64_t kVersion2 = 20000;

/// Symbol JSON, as MXNet 1.9 or 2.0 writes it.
std::string write_symbol(const Symbol& symbol, ops::Spelling spelling);

/// Changes the parameters that meant something else in MXNet `version`.
void upgrade_parameters(std::int64_t version, const ops::Operator& op, Attrs& attrs);

/// Makes today's node for one that MXNet `version` saved; `op` is null for a variable.
std::shared_ptr<graph::Node> upgraded_node(std::int64_t version, const ops::Operator* op,
                                           std::string name, Attrs attrs,
                                           std::vector<graph::Entry> inputs,
                                           std::vector<Symbol> subgraphs);

/// For a graph that was saved outside NumPy's shape mode and is read inside it: each 0 in a
/// variable's `__shape__` becomes -1.
void respell_unknown_dimensions(const Symbol& symbol);

}  // namespace emmex::formats

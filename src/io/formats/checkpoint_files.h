#pragma once

// Finds the symbol file and the params file of a checkpoint.

#include <map>
#include <optional>

#include "base/file.h"

namespace emmex::formats {

/// `PREFIX-symbol.json`.
Path symbol_path(const Path& prefix);
/// The prefix of `PREFIX-symbol.json` or `PREFIX.json`.
Path prefix_of_symbol(const Path& symbol);
/// `PREFIX-NNNN.params`.
Path params_path(const Path& prefix, int epoch);
/// The params files that exist under a prefix, by epoch.
std::map<int, Path> saved_epochs(const Path& prefix);

/// Whether the file exists and starts as one of the formats for arrays does.
bool holds_arrays(const Path& path);
/// The same, or named as such a file, so that a damaged one gets the right reader's error.
bool is_weights(const Path& path);

/// The graph that a prefix, a folder or either file of a checkpoint means.
Path find_symbol(const Path& path);
/// The weights whose name pairs them with a graph's file, of the latest epoch.
std::optional<Path> params_named_for(const Path& symbol);

struct CheckpointFiles {
  Path symbol;
  Path params;
};

/// Where names don't pair two files, takes the only one beside the other that fits it.
CheckpointFiles find_checkpoint(const Path& path);

}  // namespace emmex::formats

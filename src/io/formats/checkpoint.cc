// Loads and saves checkpoints: a symbol file with a params file.

#include "io/formats/checkpoint.h"

#include <set>

#include "base/replacement.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/variables.h"

namespace emmex {
namespace formats {

ArrayList tagged_arrays(const Checkpoint& checkpoint) {
  ByName<NDArray> left = checkpoint.arrays;
  ArrayList list;
  const auto take = [&](std::string_view tag, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (const auto entry = left.extract(name)) {
        list.arrays.push_back(entry.mapped());
        list.names.push_back(text("{}:{}", tag, name));
      }
    }
  };
  take("arg", checkpoint.symbol.arguments());
  take("aux", checkpoint.symbol.auxiliary_states());
  if (!left.empty()) fail("the graph has no variable '{}' to save", left.begin()->first);
  return list;
}

ByName<NDArray> arrays_for(const Symbol& symbol, const ArrayList& list) {
  if (list.names.size() != list.arrays.size()) {
    fail("the arrays have no names, so they cannot be matched with a graph");
  }
  std::set<std::string, std::less<>> wanted;
  for (const Variable& variable : variables_of(symbol)) wanted.insert(variable.name());
  ByName<NDArray> arrays;
  for (std::size_t i = 0; i < list.arrays.size(); ++i) {
    std::string_view name = list.names[i];
    if (name.starts_with("arg:") || name.starts_with("aux:")) name.remove_prefix(4);
    if (!wanted.contains(name) || list.arrays[i].is_none()) continue;
    if (!arrays.emplace(name, list.arrays[i]).second) fail("two arrays are named '{}'", name);
  }
  return arrays;
}

ByName<Shape> shapes_of(const ByName<NDArray>& arrays) {
  ByName<Shape> shapes;
  for (const auto& [name, array] : arrays) shapes.emplace(name, array.shape());
  return shapes;
}

std::vector<std::string> missing_parameters(const Checkpoint& checkpoint) {
  std::vector<std::string> names =
      names_of(variables_of(checkpoint.symbol), VariableKind::kParameter);
  std::erase_if(names, [&](const std::string& name) { return checkpoint.arrays.contains(name); });
  return names;
}

}  // namespace formats

Checkpoint load_checkpoint(const Path& symbol_path, const Path& params_path) {
  Checkpoint checkpoint{.symbol = load_symbol(symbol_path)};
  const ArrayList list = load_arrays(params_path);
  try {
    checkpoint.arrays = formats::arrays_for(checkpoint.symbol, list);
    if (checkpoint.arrays.empty() && !list.arrays.empty()) {
      fail("none of its arrays, such as '{}', is a variable of {}", list.names[0],
           symbol_path.string());
    }
  } catch (const Error& error) {
    rethrow_at(params_path.string(), error);
  }
  return checkpoint;
}

Checkpoint load_checkpoint(const Path& path) {
  const formats::CheckpointFiles files = formats::find_checkpoint(path);
  return load_checkpoint(files.symbol, files.params);
}

Path save_checkpoint(const Path& prefix, int epoch, const Checkpoint& checkpoint) {
  if (epoch < 0) fail("an epoch cannot be negative, but it is {}", epoch);
  // The weights are the larger file and may fail to compute, so they go first.
  Path params = formats::params_path(prefix, epoch);
  require_writable(formats::symbol_path(prefix));
  save_arrays(params, formats::tagged_arrays(checkpoint));
  save_symbol(formats::symbol_path(prefix), checkpoint.symbol);
  return params;
}

}  // namespace emmex

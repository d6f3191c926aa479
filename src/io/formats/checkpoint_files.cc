// Pairs symbol files with params files, by name or else by their contents.

#include "io/formats/checkpoint_files.h"

#include <charconv>

#include "base/function_ref.h"
#include "io/formats/archive.h"
#include "io/formats/arrays.h"
#include "io/formats/checkpoint.h"
#include "io/formats/listing.h"

namespace emmex::formats {
namespace {

constexpr std::string_view kSymbolSuffix = "-symbol.json";
constexpr std::string_view kParamsSuffix = ".params";
constexpr std::string_view kGiveBoth = "name both files (on the command line, with --params)";

Path suffixed(Path path, std::string_view suffix) { return path += suffix; }

std::optional<Path> symbol_under(const Path& prefix) {
  for (const Path& path : {symbol_path(prefix), suffixed(prefix, ".json")}) {
    if (is_file(path)) return path;
  }
  return std::nullopt;
}

// After the prefix may come an epoch, or a word such as "best".
std::optional<Path> symbol_named_for(const Path& params) {
  const std::string stem = params.stem().string();
  if (auto symbol = symbol_under(params.parent_path() / stem)) return symbol;
  const std::size_t dash = stem.rfind('-');
  if (dash == std::string::npos) return std::nullopt;
  return symbol_under(params.parent_path() / stem.substr(0, dash));
}

std::vector<Path> files_in(const Path& folder, std::string_view suffix) {
  std::vector<Path> paths;
  for (const std::string& name : file_names_in(folder.empty() ? "." : folder)) {
    if (name.ends_with(suffix)) paths.push_back(folder / name);
  }
  return paths;
}

std::string listing_of(const std::vector<Path>& paths) {
  return listing(std::vector<std::string>(paths.begin(), paths.end()));
}

bool fits(const Symbol& symbol, const ArrayList& list) {
  const Checkpoint checkpoint{symbol, arrays_for(symbol, list)};
  if (checkpoint.arrays.empty() || !missing_parameters(checkpoint).empty()) return false;
  symbol.infer_shapes_partial(shapes_of(checkpoint.arrays));  // Throws on a conflict.
  return true;
}

// Returns the only candidate that fits `given`. Its error says why others could not be read.
Path only_fit(const Path& given, std::string_view wanted, const std::vector<Path>& candidates,
              FunctionRef<bool(const Path&)> is_fit) {
  std::vector<Path> found;
  std::string trouble;
  for (const Path& candidate : candidates) {
    try {
      if (is_fit(candidate)) found.push_back(candidate);
    } catch (const Error& error) {
      if (trouble.empty()) trouble = text(" ({})", error.what());
    }
  }
  if (found.empty()) {
    fail("found no {} for {} in its folder{}; {}", wanted, given.string(), trouble, kGiveBoth);
  }
  if (found.size() > 1) {
    fail("several files could be the {} for {}: {}; {}", wanted, given.string(), listing_of(found),
         kGiveBoth);
  }
  return found[0];
}

Path symbol_for(const Path& params) {
  if (auto symbol = symbol_named_for(params)) return *symbol;
  std::vector<Path> candidates = files_in(params.parent_path(), ".json");
  std::erase_if(candidates, [](const Path& path) { return params_named_for(path).has_value(); });
  const ArrayList list = load_arrays(params);
  return only_fit(params, "graph", candidates,
                  [&](const Path& path) { return fits(load_symbol(path), list); });
}

Path params_for(const Path& symbol_file) {
  if (auto params = params_named_for(symbol_file)) return *params;
  std::vector<Path> candidates = files_in(symbol_file.parent_path(), kParamsSuffix);
  std::erase_if(candidates, [&](const Path& path) {
    return symbol_named_for(path).value_or(symbol_file) != symbol_file;
  });
  const Symbol symbol = load_symbol(symbol_file);
  return only_fit(symbol_file, "weights", candidates,
                  [&](const Path& path) { return fits(symbol, load_arrays(path)); });
}

Path symbol_in(const Path& folder) {
  std::vector<Path> graphs = files_in(folder, kSymbolSuffix);
  if (graphs.empty()) graphs = files_in(folder, ".json");
  if (graphs.empty()) fail("the folder {} holds no graph (PREFIX-symbol.json)", folder.string());
  if (graphs.size() > 1) {
    fail("{} holds several graphs; pass one of {}", folder.string(), listing_of(graphs));
  }
  return graphs[0];
}

}  // namespace

Path symbol_path(const Path& prefix) { return suffixed(prefix, kSymbolSuffix); }

Path prefix_of_symbol(const Path& symbol) {
  const std::string name = symbol.string();
  if (name.ends_with(kSymbolSuffix)) return name.substr(0, name.size() - kSymbolSuffix.size());
  return Path(symbol).replace_extension();
}

Path params_path(const Path& prefix, int epoch) {
  return suffixed(prefix, text("-{:04}{}", epoch, kParamsSuffix));
}

std::map<int, Path> saved_epochs(const Path& prefix) {
  const std::string start = prefix.filename().string() + "-";
  std::map<int, Path> epochs;
  for (const Path& path : files_in(prefix.parent_path(), kParamsSuffix)) {
    const std::string stem = path.stem().string();
    if (!stem.starts_with(start)) continue;
    const char* const last = stem.data() + stem.size();
    int epoch = -1;
    if (std::from_chars(stem.data() + start.size(), last, epoch).ptr == last && epoch >= 0) {
      epochs.emplace(epoch, path);
    }
  }
  return epochs;
}

bool holds_arrays(const Path& path) {
  if (!is_file(path)) return false;
  const Bytes start = read_file(path, 9);
  return is_params(start) || is_safetensors(start) || is_npy(start) || is_zip(start);
}

bool is_weights(const Path& path) {
  const Path type = path.extension();
  return holds_arrays(path) || (is_file(path) && (type == kParamsSuffix || type == ".npy" ||
                                                  type == ".npz" || type == ".safetensors"));
}

Path find_symbol(const Path& path) {
  if (is_weights(path)) return symbol_for(path);
  if (is_file(path)) return path;
  if (auto symbol = symbol_under(path)) return *symbol;
  if (is_folder(path)) return symbol_in(path);
  fail("found no model at {}: neither that file nor {} exists", path.string(),
       symbol_path(path).string());
}

std::optional<Path> params_named_for(const Path& symbol) {
  const Path prefix = prefix_of_symbol(symbol);
  const std::map<int, Path> epochs = saved_epochs(prefix);
  if (!epochs.empty()) return epochs.rbegin()->second;
  const Path unnumbered = suffixed(prefix, kParamsSuffix);
  return is_file(unnumbered) ? std::optional(unnumbered) : std::nullopt;
}

CheckpointFiles find_checkpoint(const Path& path) {
  const Path symbol = find_symbol(path);
  return {symbol, is_weights(path) ? path : params_for(symbol)};
}

}  // namespace emmex::formats

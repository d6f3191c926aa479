#pragma once

// MXNet's and NumPy's files. A save replaces a file whole or not at all.

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex {

/// Reads a graph that any MXNet from 0.8 to 2.0 saved.
Symbol load_symbol(const std::filesystem::path& path);
Symbol symbol_from_json(std::string_view json);
/// Writes a graph as MXNet 1.9 does.
void save_symbol(const std::filesystem::path& path, const Symbol& symbol);
std::string to_json(const Symbol& symbol);

/// The arrays of one file, in its order.
struct ArrayList {
  std::vector<NDArray> arrays{};
  /// One for each array, or none at all.
  std::vector<std::string> names{};
};

/// MXNet's `.params`, NumPy's `.npy` (one unnamed array) and `.npz`, or `.safetensors`.
enum class ArrayFormat { kParams, kNpy, kNpz, kSafetensors };

/// Reads arrays onto the CPU; the content tells the format.
ArrayList load_arrays(const std::filesystem::path& path);
ArrayList arrays_from_bytes(std::span<const std::byte> bytes);
/// Writes `.npy`, `.npz` or `.safetensors` if the name ends so, and else MXNet's format.
void save_arrays(const std::filesystem::path& path, const ArrayList& list);
void save_arrays(const std::filesystem::path& path, const ArrayList& list, ArrayFormat format);
std::vector<std::byte> to_bytes(const ArrayList& list, ArrayFormat format = ArrayFormat::kParams);

/// A graph and the saved values of its variables, named without `arg:` or `aux:`.
struct Checkpoint {
  Symbol symbol{};
  ByName<NDArray> arrays{};
};

/// Loads by prefix, which means its latest epoch, or by the name of either file.
Checkpoint load_checkpoint(const std::filesystem::path& path);
/// Loads these two files. Arrays that the graph has no variable for are left out.
Checkpoint load_checkpoint(const std::filesystem::path& symbol_path,
                           const std::filesystem::path& params_path);
/// Writes `PREFIX-symbol.json` and `PREFIX-NNNN.params`, and returns the path of the latter.
std::filesystem::path save_checkpoint(const std::filesystem::path& prefix, int epoch,
                                      const Checkpoint& checkpoint);

}  // namespace emmex

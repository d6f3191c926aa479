#pragma once

// What a fuzzer is made of, and what all of them share.

#include <random>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/function_ref.h"

namespace emmex::fuzz {

using Texts = std::vector<std::string>;

struct Target {
  std::string_view name;
  /// Inputs that are valid, or nearly so.
  Texts (*seeds)();
  /// Whether the input was accepted. Anything but an Error that names a cause ends the process.
  bool (*run)(std::string_view input);
  /// Pieces that mutations insert.
  Texts (*words)() = nullptr;
  /// For a format that a change of bytes would nearly always break.
  std::string (*mutate)(std::string_view input, std::mt19937& draws) = nullptr;
};

std::vector<Target> array_targets();
std::vector<Target> data_targets();
std::vector<Target> graph_targets();
std::vector<Target> script_targets();
Target onnx_target();
Target rendezvous_target();

/// False if the action throws an Error. One that reports a fault in Emmex is a finding.
bool accepts(FunctionRef<void()> action);
/// Reports a finding unless the condition holds.
void require(bool condition, std::string_view what);

/// One input stands for several files as parts with a mark between them.
Texts parts_of(std::string_view input, std::size_t least_count = 1);
std::string joined_parts(const Texts& parts);
/// A ZIP file of parts, each a name on a line and then the content. That way no checksum keeps a
/// change from the parser behind it. An input that is a ZIP file itself stays as it is.
Bytes zip_of(std::string_view input);
std::string parts_of_zip(ByteView zip);

inline std::string string_of(ByteView bytes) { return std::string(chars_of(bytes)); }
/// The words between its spaces.
Texts words_in(std::string_view list);
/// One of libFuzzer's own mutations.
std::string mutated_bytes(std::string bytes);

/// A file in memory, for the parsers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = {});
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;

 private:
  int descriptor_;
};

}  // namespace emmex::fuzz

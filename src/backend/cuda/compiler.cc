#include "backend/cuda/compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "base/file.h"

namespace emmex::cuda {
namespace {

void check(nvrtcResult result, const char* call) {
  if (result != NVRTC_SUCCESS) fail("NVRTC: {} failed: {}", call, nvrtcGetErrorString(result));
}

std::string architecture_option(int architecture) {
  const std::vector<int> known = known_architectures();
  const auto newer = std::ranges::upper_bound(known, architecture);
  if (newer == known.begin())
    fail("this GPU, an sm_{}, is too old for the CUDA that Emmex was built with", architecture);
  const int nearest = *(newer - 1);
  return text("--gpu-architecture={}_{}", nearest == architecture ? "sm" : "compute", nearest);
}

std::string output_of(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                      nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  check(get_size(program, &size), "asking for a result's size");
  std::string output(size, '\0');
  if (size > 0) check(get(program, output.data()), "asking for a result");
  return output;
}

std::string digest_of(std::string_view content) {
  return text("{:016x}", std::hash<std::string_view>()(content));
}

std::optional<Path> cache_folder() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return Path(value == nullptr ? "" : value);
  };
  if (std::getenv("EMMEX_KERNEL_CACHE") != nullptr) {
    const Path chosen = variable("EMMEX_KERNEL_CACHE");
    return chosen.empty() ? std::nullopt : std::optional(chosen);
  }
  if (!variable("XDG_CACHE_HOME").empty()) return variable("XDG_CACHE_HOME") / "emmex" / "kernels";
  if (variable("HOME").empty()) return std::nullopt;
  return variable("HOME") / ".cache" / "emmex" / "kernels";
}

// An entry is its whole key, the image's digest and the image.
std::optional<std::string> read_entry(const Path& file, const std::string& key) {
  if (!is_file(file)) return std::nullopt;
  const Bytes bytes = read_file(file);
  std::string_view entry = chars_of(bytes);
  const std::size_t digest_size = digest_of("").size();
  if (!entry.starts_with(key) || entry.size() < key.size() + digest_size) return std::nullopt;
  entry.remove_prefix(key.size());
  const std::string_view image = entry.substr(digest_size);
  return entry.starts_with(digest_of(image)) ? std::optional<std::string>(image) : std::nullopt;
}

// Removes the oldest entries past the limit. The folder may be the user's, with other files in it.
void trim(const Path& folder) {
  constexpr std::uintmax_t kMostBytes = std::uintmax_t{256} << 20;
  std::multimap<std::filesystem::file_time_type, std::filesystem::directory_entry, std::greater<>>
      newest_first;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.size() == digest_of("").size() &&
        name.find_first_not_of("0123456789abcdef") == std::string::npos)
      newest_first.emplace(entry.last_write_time(ignored), entry);
  }
  std::uintmax_t total_bytes = 0;
  for (const auto& [time, entry] : newest_first) {
    const std::uintmax_t size_bytes = entry.file_size(ignored);
    if (!ignored) total_bytes += size_bytes;
    if (total_bytes > kMostBytes) std::filesystem::remove(entry, ignored);
  }
}

// A cache that can't be used costs only time.
template <class Action>
auto unless_it_fails(Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error&) {
    return decltype(action())();
  }
}

}  // namespace

std::vector<int> known_architectures() {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  return known;
}

Compiled compile(const CudaSource& source, int architecture) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.code.c_str(), "source.cu", 0, nullptr, nullptr),
        "nvrtcCreateProgram");
  const std::shared_ptr<nvrtcProgram> owner(&program, nvrtcDestroyProgram);
  for (const std::string& name : source.exports)
    check(nvrtcAddNameExpression(program, name.c_str()), "nvrtcAddNameExpression");

  const std::string target = architecture_option(architecture);
  std::vector<const char*> options;
  bool has_target = false;
  for (const std::string& option : source.options) {
    options.push_back(option.c_str());
    has_target = has_target || option.starts_with("-arch") || option.starts_with("--gpu-arch");
  }
  if (!has_target) options.push_back(target.c_str());
  const nvrtcResult result =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result != NVRTC_SUCCESS) {
    fail("NVRTC: the source doesn't compile ({}):\n{}", nvrtcGetErrorString(result),
         output_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
  }

  Compiled compiled = {output_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)};
  if (compiled.image.empty()) compiled.image = output_of(program, nvrtcGetPTXSize, nvrtcGetPTX);
  for (const std::string& name : source.exports) {
    const char* symbol = nullptr;
    check(nvrtcGetLoweredName(program, name.c_str(), &symbol), "nvrtcGetLoweredName");
    compiled.symbols[name] = symbol;
  }
  return compiled;
}

// A value that two kernels both compute must be the same in both, as a maximum's gradient compares
// them. A fused multiply-add in only one would break that.
CudaSource own_source(std::string code) {
  return {std::move(code), {"--std=c++17", "--fmad=false"}};
}

std::string cached_image(const std::string& code, int architecture) {
  const CudaSource source = own_source(code);
  const std::optional<Path> folder = cache_folder();
  if (!folder) return compile(source, architecture).image;
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor), "nvrtcVersion");
  std::string key = text("NVRTC {}.{} sm_{}", major, minor, architecture);
  for (const std::string& option : source.options) key += " " + option;
  key += "\n" + code + '\0';
  const Path file = *folder / digest_of(key);
  if (auto image = unless_it_fails([&] { return read_entry(file, key); })) return *image;
  std::string image = compile(source, architecture).image;
  unless_it_fails([&] {
    make_folders(*folder);
    write_file(file, bytes_of(key + digest_of(image) + image));
    trim(*folder);
  });
  return image;
}

}  // namespace emmex::cuda

#pragma once

// Compiles CUDA C++ with NVRTC, with a cache on disk. Nothing here needs a driver or a GPU.

#include <map>
#include <string>
#include <vector>

namespace emmex::cuda {

struct CudaSource {
  std::string code;
  std::vector<std::string> options{};
  /// Names of kernels in C++, such as "axpy<float>".
  std::vector<std::string> exports{};
};

struct Compiled {
  /// What the driver loads: machine code, or PTX for a GPU that is newer than the compiler.
  std::string image;
  /// The symbol of each export.
  std::map<std::string, std::string> symbols{};
};

/// The architectures that NVRTC compiles for, ascending.
std::vector<int> known_architectures();

/// For an architecture such as 90, unless the options name one. Throws with the compiler's log.
Compiled compile(const CudaSource& source, int architecture);

/// The code with the options that our generated kernels need.
CudaSource own_source(std::string code);
/// The image of one of our own kernels, from the cache on disk if that has it.
std::string cached_image(const std::string& code, int architecture);

}  // namespace emmex::cuda

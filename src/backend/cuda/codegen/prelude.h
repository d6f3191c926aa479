#pragma once

// The CUDA C++ that stands in front of every generated kernel.

#include <string_view>

namespace emmex::cuda {

/// The types and functions that every generated kernel may use. It includes no header.
std::string_view prelude();

/// No block of a generated kernel has more threads.
inline constexpr int kBlockThreads = 256;

}  // namespace emmex::cuda

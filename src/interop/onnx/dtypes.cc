#include <algorithm>
#include <array>

#include "interop/onnx/model.h"

namespace emmex::onnx {
namespace {

// ONNX's element types, indexed by DType.
constexpr std::array<int, kDTypeCount> kCodes = {1, 11, 10, 2, 6, 3, 7, 9, 5, 4, 12, 13, 16};

}  // namespace

int code_of(DType dtype) { return kCodes.at(static_cast<int>(dtype)); }

DType dtype_of_code(std::int64_t code) {
  const auto* const found = std::ranges::find(kCodes, code);
  if (found == kCodes.end()) {
    fail(ErrorKind::kNotImplemented,
         "element type {} is not supported: Emmex has no strings, complex numbers, 8-bit floats or "
         "types of less than a byte",
         code);
  }
  return static_cast<DType>(found - kCodes.begin());
}

}  // namespace emmex::onnx

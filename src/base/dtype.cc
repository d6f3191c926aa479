// The names and sizes of dtypes.

#include "emmex/dtype.h"

#include <array>

#include "base/error.h"

namespace emmex {
namespace {

struct Facts {
  std::string_view name;
  std::size_t size;
};

constexpr std::array<Facts, kDTypeCount> kFacts = {{
    {"float32", 4},
    {"float64", 8},
    {"float16", 2},
    {"uint8", 1},
    {"int32", 4},
    {"int8", 1},
    {"int64", 8},
    {"bool", 1},
    {"int16", 2},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"bfloat16", 2},
}};

const Facts& facts_of(DType dtype) {
  return kFacts[static_cast<int>(dtype_from_code(static_cast<int>(dtype)))];
}

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).size; }

std::string_view name_of(DType dtype) {
  return dtype == DType::kUnknown ? "unknown" : facts_of(dtype).name;
}

DType dtype_named(std::string_view name) {
  for (int code = 0; code < kDTypeCount; ++code) {
    if (kFacts[code].name == name) return static_cast<DType>(code);
  }
  fail("'{}' is not a dtype", name);
}

DType dtype_from_code(int code) {
  if (code < 0 || code >= kDTypeCount) fail("{} is not the code of a dtype", code);
  return static_cast<DType>(code);
}

bool is_floating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kBfloat16;
}

}  // namespace emmex

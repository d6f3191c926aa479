#include "interop/torchscript/operators/dtypes.h"

#include <algorithm>
#include <array>

#include "interop/torchscript/operators/operator.h"
#include "nn/precision.h"

namespace emmex::torchscript {
namespace {

struct Known {
  DType dtype;
  std::int64_t code;
  std::string_view other_name;
  std::string_view storage;
};

constexpr std::array<Known, 10> kKnown = {{{DType::kUint8, 0, "uint8", "ByteStorage"},
                                           {DType::kInt8, 1, "int8", "CharStorage"},
                                           {DType::kInt16, 2, "short", "ShortStorage"},
                                           {DType::kInt32, 3, "int", "IntStorage"},
                                           {DType::kInt64, 4, "long", "LongStorage"},
                                           {DType::kFloat16, 5, "half", "HalfStorage"},
                                           {DType::kFloat32, 6, "float", "FloatStorage"},
                                           {DType::kFloat64, 7, "double", "DoubleStorage"},
                                           {DType::kBool, 11, "bool", "BoolStorage"},
                                           {DType::kBfloat16, 15, "bfloat16", "BFloat16Storage"}}};

const Known& known(DType dtype) {
  const auto* const found = std::ranges::find(kKnown, dtype, &Known::dtype);
  if (found == kKnown.end()) fail(ErrorKind::kNotImplemented, "TorchScript has no {}", dtype);
  return *found;
}

}  // namespace

std::optional<IValue> code_named(std::string_view name) {
  for (const Known& type : kKnown) {
    if (name == name_of(type.dtype) || name == type.other_name) return type.code;
  }
  if (name == "strided" || name == "contiguous_format") return kContiguousFormat;
  if (name == "preserve_format") return kPreserveFormat;
  if (name == "channels_last") return std::int64_t{2};
  return std::nullopt;
}

DType dtype_of_code(std::int64_t code) {
  const auto* const found = std::ranges::find(kKnown, code, &Known::code);
  if (found == kKnown.end())
    fail(ErrorKind::kNotImplemented, "PyTorch's dtype number {} is not supported", code);
  return found->dtype;
}

std::int64_t code_of(DType dtype) { return known(dtype).code; }
std::string_view storage_name_of(DType dtype) { return known(dtype).storage; }

std::optional<DType> dtype_of_storage(std::string_view name) {
  const auto* const found = std::ranges::find(kKnown, name, &Known::storage);
  return found == kKnown.end() ? std::nullopt : std::optional(found->dtype);
}

Category category_of(DType dtype) {
  if (dtype == DType::kBool) return Category::kBool;
  return is_floating(dtype) ? Category::kFloating : Category::kInteger;
}

DType dtype_of_number(const IValue& number) {
  if (number.is<bool>()) return DType::kBool;
  return number.is<double>() ? DType::kFloat32 : DType::kInt64;
}

DType common_dtype(const IValues& operands) {
  // The common dtype of the tensors with axes, of those without, and of the numbers.
  std::array<std::optional<DType>, 3> groups;
  for (const IValue& operand : operands) {
    const Proxy x = operand.is_number() ? Proxy() : proxy_of(operand);
    const DType dtype = x ? x.dtype() : dtype_of_number(operand);
    std::optional<DType>& group = groups.at(!x ? 2 : x.rank() == 0 ? 1 : 0);
    group = nn::promoted(group.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& group : groups) {
    if (group && (!result || category_of(*group) > category_of(*result))) result = group;
  }
  return result.value_or(DType::kFloat32);
}

Proxy operand_as(const IValue& operand, DType dtype, int rank) {
  if (operand.is_number()) return filled(Shape::filled(rank, 1), operand, dtype);
  const Proxy x = proxy_of(operand);
  if (x.rank() == 0 && x.slot().number) return operand_as(*known_number(x), dtype, rank);
  return cast(x, dtype);
}

Proxies operands_of(const IValues& operands, DType dtype) {
  if (dtype == DType::kUnknown) dtype = common_dtype(operands);
  int rank = 0;
  for (const IValue& operand : operands)
    rank = std::max(rank, operand.is_number() ? 0 : proxy_of(operand).rank());
  Proxies proxies;
  for (const IValue& operand : operands) proxies.push_back(operand_as(operand, dtype, rank));
  return proxies;
}

DType floating(DType dtype) { return is_floating(dtype) ? dtype : DType::kFloat32; }

}  // namespace emmex::torchscript

#pragma once

// PyTorch's codes for dtypes, and its type promotion.

#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

inline constexpr std::int64_t kContiguousFormat = 0;
inline constexpr std::int64_t kPreserveFormat = 1;

/// The int that a name such as "float32" or "strided" stands for after `torch.`, if any.
std::optional<IValue> code_named(std::string_view name);
/// Each throws for a dtype that only one of the two libraries has.
DType dtype_of_code(std::int64_t code);
std::int64_t code_of(DType dtype);
/// The storage class of a dtype, such as "FloatStorage".
std::string_view storage_name_of(DType dtype);
std::optional<DType> dtype_of_storage(std::string_view name);

enum class Category { kBool, kInteger, kFloating };
Category category_of(DType dtype);
/// The dtype of a tensor that holds the number: bool, int64 or float32.
DType dtype_of_number(const IValue& number);
/// The dtype of arithmetic on tensors and numbers. Within a category, a tensor with axes wins over
/// one without, and that over a number.
DType common_dtype(const IValues& operands);
/// A tensor or a number in that dtype, to be broadcast to a result of that rank.
Proxy operand_as(const IValue& operand, DType dtype, int rank);
/// Tensors and numbers in one dtype: by default their common one.
Proxies operands_of(const IValues& operands, DType dtype = DType::kUnknown);
/// float32 in the place of an integer or bool.
DType floating(DType dtype);

}  // namespace emmex::torchscript

#pragma once

// Rows of any dtype as 64-bit numbers: floats as double, and integers as their bits.

#include "backend/reference/table.h"

namespace emmex::backend::cpu {

using reference::Number;

/// Reads strided elements of that dtype into `row`.
void load_row(DType dtype, const std::byte* source, std::int64_t stride_bytes,
              std::span<Number> row);
/// The numbers are in the form that load_row returns for `from`, and are converted.
void store_row(DType from, std::span<const Number> row, DType to, std::byte* target,
               std::int64_t stride_bytes);

}  // namespace emmex::backend::cpu

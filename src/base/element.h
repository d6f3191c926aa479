#pragma once

// Single elements of any dtype, for the reference kernels and for launch arguments. Floats round to
// nearest even. A float becomes an integer by truncation, NaN as 0, saturating at 64 bits; integers
// wrap to smaller ones.

#include <cstddef>
#include <cstdint>

#include "emmex/dtype.h"

namespace emmex {

double load_real(DType dtype, const std::byte* element);
/// A uint64 comes as its bits.
std::int64_t load_integer(DType dtype, const std::byte* element);

void store_real(DType dtype, double value, std::byte* element);
void store_integer(DType dtype, std::int64_t value, std::byte* element);

void convert_element(DType from, const std::byte* source, DType to, std::byte* target);

/// The number that storing `value` as that dtype leaves.
double rounded_to(DType dtype, double value);
/// The most negative finite number of a dtype.
double lowest_of(DType dtype);
/// The largest finite number of a dtype.
double highest_of(DType dtype);

}  // namespace emmex

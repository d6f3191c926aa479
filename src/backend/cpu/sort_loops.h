#pragma once

// Highway's vectorized quicksort.

#include <cstdint>
#include <span>

namespace emmex::backend::cpu {

void sort_ascending(std::span<std::uint64_t> numbers);

}  // namespace emmex::backend::cpu

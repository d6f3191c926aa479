#include "backend/cpu/sort_loops.h"

#include "backend/cpu/vector_targets.h"

// From its headers, since the library with all of its types takes 8 MB.
#define VQSORT_ONLY_STATIC 1

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sort_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/contrib/sort/vqsort-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

void sort_on_target(std::uint64_t* numbers, std::size_t count) {
  hwy::HWY_NAMESPACE::VQSortStatic(numbers, count, hwy::SortAscending());
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(sort_on_target);

void sort_ascending(std::span<std::uint64_t> numbers) {
  HWY_DYNAMIC_DISPATCH(sort_on_target)(numbers.data(), numbers.size());
}

}  // namespace emmex::backend::cpu
#endif

#include "backend/cpu/vector_kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backend/cpu/vector_targets.h"
#include "base/element.h"
#include "base/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/vector_kernels.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_moves-inl.h"
#include "backend/cpu/vector_pooling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

const VectorKernels* kernels_of_target() {
  static constexpr VectorKernels kKernels = {
      .fill_rows = {fill_rows<std::uint8_t>, fill_rows<std::uint16_t>, fill_rows<std::uint32_t>,
                    fill_rows<std::uint64_t>},
      .reverse_rows = {reverse_rows<std::uint8_t>, reverse_rows<std::uint16_t>,
                       reverse_rows<std::uint32_t>, reverse_rows<std::uint64_t>},
      .copy_rows = copy_rows,
      .transpose = transpose,
      .vector_bytes = sizeof(Vector),
      .pool_loops = pool_loops};
  return &kKernels;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(kernels_of_target);

const VectorKernels& vector_kernels() { return *HWY_DYNAMIC_DISPATCH(kernels_of_target)(); }

namespace {

const std::vector<std::int64_t>& runnable_targets() {
  static const auto* const targets = new std::vector(hwy::SupportedAndGeneratedTargets());
  return *targets;
}

}  // namespace

std::vector<std::string> vector_targets() {
  std::vector<std::string> names;
  for (const std::int64_t target : runnable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void select_vector_target(const std::string& name) {
  for (const std::int64_t target : runnable_targets()) {
    if (name == hwy::TargetName(target)) return hwy::GetChosenTarget().Update(target);
  }
  fail("this processor has no vector target '{}'", name);
}

}  // namespace emmex::backend::cpu
#endif

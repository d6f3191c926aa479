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

#include "backend/cpu/vector_maps-inl.h"
#include "backend/cpu/vector_moves-inl.h"
#include "backend/cpu/vector_pooling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

const VectorKernels* kernels_of_target() {
  static constexpr VectorKernels kKernels = {
      .map = map_loops(std::make_integer_sequence<int, ir::kCommonOpcodeCount>()),
      .reduce = {reduce_loop<ir::Opcode::kAdd>, reduce_loop<ir::Opcode::kMultiply>,
                 reduce_loop<ir::Opcode::kMaximum>, reduce_loop<ir::Opcode::kMinimum>},
      .to_float = to_float,
      .from_float = from_float,
      .copy_rows = copy_rows,
      .fill_rows = fill_rows,
      .transpose = transpose,
      .pool_sum = pool_sum,
      .pool_max = pool_max,
      .pool_low_precision_max = pool_low_precision_max,
      .pick_at_max = pick_at_max,
      .unpool_sum = unpool_sum,
      .unpool_max = unpool_max};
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

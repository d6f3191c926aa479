#pragma once

// The parameters that all of MXNet's fused `_sg_*` operators have, which say what they give.

#include "ops/quantized/scales.h"

namespace emmex::passes {

using namespace ops::quantized;

struct FusedResult : Calibrated {
  bool quantized = false;
  bool enable_float_output = false;
  /// The same, as the last version of MXNet spells it.
  std::optional<DType> enabled_float_output{};

  bool returns_integers() const {
    return quantized && !enable_float_output && !enabled_float_output;
  }
  /// For one that is quantized, with the dtype that calibration would give it.
  DType dtype(DType calibrated) const {
    if (!returns_integers()) return enabled_float_output.value_or(DType::kFloat32);
    return is_calibrated() ? calibrated : DType::kInt32;
  }
  Values outputs_of(Value real, DType calibrated) const {
    return returns_integers() ? result_of(real, calibrated).outputs() : Values{real};
  }
};

template <class Options>
ops::Params result_params() {
  using Flag = bool Options::*;
  using Choice = std::optional<DType> Options::*;
  return ops::Params{ops::param(Flag{&Options::quantized}, "quantized",
                                "Take 8 bits, with the ranges after all other inputs."),
                     ops::param(Flag{&Options::enable_float_output}, "enable_float_output",
                                "Return float32, and no range."),
                     ops::param(Choice{&Options::enabled_float_output}, "enabled_float_output",
                                "Return this floating-point dtype, and no range.")
                         .unlisted()} +
         calibration_params<Options>();
}

}  // namespace emmex::passes

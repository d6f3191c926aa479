#pragma once

// Normalization layers. They compute 16-bit floats in float32, and return that.

#include "ir/primitives.h"

namespace emmex::nn {

struct Normalized {
  ir::Value result;
  /// The statistics keep the normalized axes, with size 1. The variance is the biased one.
  ir::Value mean;
  ir::Value variance;
  ir::Value inverse_deviation;
};

/// The scale and the shift of a layer. No value stands for ones, or for zeros.
struct Affine {
  ir::Value scale{};
  ir::Value shift{};
};

/// Normalizes over the axes. The scale and the shift broadcast to x.
Normalized layer_norm(ir::Value x, const ir::Axes& axes, Affine affine, double epsilon);

/// Normalizes each group of channels of each item. The scale and the shift are vectors, for the
/// groups or for the channels, and the statistics are (batch, groups, 1).
Normalized group_norm(ir::Value x, std::int64_t groups, Affine affine, double epsilon);

/// Normalizes each channel by the batch's statistics. Those and the affine values are vectors.
Normalized batch_norm_training(ir::Value x, int axis, Affine affine, double epsilon);

/// The same by given statistics, which get no gradient. All four vectors must be given, in the
/// dtype that it computes in.
Normalized batch_norm_inference(ir::Value x, int axis, Affine affine, ir::Value mean,
                                ir::Value variance, double epsilon);

/// A running statistic after one batch, in its own dtype. It keeps the share `momentum`.
ir::Value moving_average(ir::Value running, ir::Value observed, double momentum);

/// x / sqrt(mean(x^2) + epsilon) over the axes.
ir::Value rms_norm(ir::Value x, const ir::Axes& axes, double epsilon);

}  // namespace emmex::nn

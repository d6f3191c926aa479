#pragma once

// Norms. None overflows or underflows on the way to a result that its dtype holds, and each has
// the gradient 0 where it is 0. They compute in ir::as_real's dtype, and return that.

#include "ir/primitives.h"

namespace emmex::nn {

/// What turns a sum of squares into a mean square or a variance, and keeps it from 0.
struct L2Options {
  double divisor = 1;
  double epsilon = 0;
};

/// sqrt(sum(x^2) / divisor + epsilon), in one pass over x. The axes stay, with size 1.
ir::Value l2_norm(ir::Value x, const ir::Axes& axes, L2Options options = {});

/// The largest magnitude, or with kMin the smallest, to divide by before taking powers; 1 where
/// that is 0 or not finite. It has no gradient.
ir::Value unit_of(ir::Value x, const ir::Axes& axes, ir::Reduction extreme = ir::Reduction::kMax);

struct LpOptions {
  /// 0 counts the elements that aren't 0, and an infinity takes the largest or smallest magnitude.
  double p = 2;
  /// Whether each power keeps its element's sign, and the root that of their sum.
  bool is_signed = false;
};

/// sum(|x|^p)^(1/p). The axes stay, with size 1.
ir::Value lp_norm(ir::Value x, const ir::Axes& axes, LpOptions options);

/// The lp norm of each window over the axes after the batch and the channels.
ir::Value lp_pool(ir::Value x, const ir::Window& window, LpOptions options);

struct LocalResponseOptions {
  /// The number of channels in a window. An even one has its extra channel at the end.
  std::int64_t size;
  double alpha;
  double beta;
  double bias;
};

/// x / (bias + alpha * mean(x^2))^beta, where the mean is over neighbouring channels, on axis 1.
ir::Value local_response_norm(ir::Value x, LocalResponseOptions options);

}  // namespace emmex::nn

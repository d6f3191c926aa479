// Normalization layers.

#include "emmex/ops/normalization.h"

#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"
#include "ir/math.h"
#include "nn/normalization.h"

namespace emmex::torchscript {
namespace {

Int channels_of(const Proxy& x) {
  if (x.rank() < 2) fail("shape {} has no axis of channels", x.shape());
  return x.shape()[1];
}

Proxy given_or(const Proxy& given, const Shape& shape, double number, DType dtype) {
  return given ? reshape(cast(given, dtype), shape) : filled(shape, number, dtype);
}

// The arguments of batch_norm and instance_norm.
enum { kInput, kWeight, kBias, kMean, kVariance, kUsesInput, kMomentum, kEpsilon };

// Returns the result, and the running statistics after they have moved towards the input's.
ir::Values normalized_values(const ir::Values& x, bool is_by_instance, double momentum,
                             double epsilon) {
  const Shape& shape = x[kInput].shape();
  if (shape.rank() < (is_by_instance ? 3 : 2)) fail("shape {} has too few axes", shape);
  const Dim count = shape.with(1, 1).with(0, is_by_instance ? 1 : shape.dim(0)).count();
  if (count <= 1) fail(ErrorKind::kValue, "training needs more than one value for each channel");
  const nn::Affine affine = {x[kWeight], x[kBias]};
  const nn::Normalized y = is_by_instance ? nn::group_norm(x[kInput], shape[1], affine, epsilon)
                                          : nn::batch_norm_training(x[kInput], 1, affine, epsilon);
  const auto moved = [&](ir::Value running, ir::Value observed) {
    if (is_by_instance) observed = ir::mean(observed, {0});
    return running ? nn::moving_average(running, observed, 1 - momentum) : running;
  };
  const auto samples = static_cast<double>(x[kVariance] ? count.pinned() : 2);
  return {cast(y.result, x[kInput].dtype()), moved(x[kMean], y.mean),
          moved(x[kVariance], y.variance * (samples / (samples - 1)))};
}

Proxy normalized_by_input(In in, bool is_by_instance) {
  const Proxies results = formula(
      {in[kInput], in[kWeight], in[kBias], in[kMean], in[kVariance]},
      [](const ir::Values& x, auto... options) { return normalized_values(x, options...); },
      is_by_instance, in.real(kMomentum), in.real(kEpsilon));
  if (results[1]) write(in.tensor(kMean), without_gradient(results[1]));
  if (results[2]) write(in.tensor(kVariance), without_gradient(results[2]));
  return results[0];
}

Proxy batch_normalized(In in) {
  if (in.flag(kUsesInput)) return normalized_by_input(in, false);
  if (!in.has(kMean) || !in.has(kVariance)) fail("evaluation needs the running mean and variance");
  const Proxy x = in[kInput];
  const DType dtype = size_of(x.dtype()) == 2 ? DType::kFloat32 : x.dtype();
  const auto vector = [&](int index, double number) {
    return given_or(in[index], {channels_of(x)}, number, dtype);
  };
  return apply(op::batch_norm,
               {x, vector(kWeight, 1), vector(kBias, 0), vector(kMean, 0), vector(kVariance, 1)},
               {.eps = in.real(kEpsilon), .fix_gamma = false, .use_global_stats = true});
}

Proxy instance_normalized(In in) {
  return in.flag(kUsesInput) ? normalized_by_input(in, true) : batch_normalized(in);
}

// With the last axes, which must have that shape, as one.
Proxy as_rows(const Proxy& x, const Shape& last) {
  const int first = x.rank() - last.rank();
  if (first < 0 || last.rank() == 0 || x.shape().axes(first, x.rank()) != last)
    fail("shape {} does not end in normalized_shape {}", x.shape(), last);
  return reshape(x, x.shape().axes(0, first).followed_by({last.size()}));
}

Proxy layer_normalized(In in) {
  const Proxy rows = as_rows(in[0], in.ints(1));
  const Shape row = {rows.shape().back()};
  return reshape(
      apply(op::layer_norm,
            {rows, given_or(in[2], row, 1, rows.dtype()), given_or(in[3], row, 0, rows.dtype())},
            {.eps = in.real(4)}),
      in[0].shape());
}

Proxy root_mean_square_normalized(In in) {
  const Proxy rows = as_rows(in[0], in.ints(1));
  const double epsilon = in.has(3)                         ? in.real(3)
                         : rows.dtype() == DType::kFloat64 ? 0x1p-52
                                                           : 0x1p-23;
  const auto norm = [](const ir::Values& x, double added) {
    return cast(nn::rms_norm(x[0], {x[0].rank() - 1}, added), x[0].dtype());
  };
  const Proxy y = reshape(formula({rows}, norm, epsilon), in[0].shape());
  return in.has(2) ? y * in[2] : y;
}

Proxy group_normalized(In in) {
  const Proxy x = in[0];
  const Shape channels = {channels_of(x)};
  if (in.integer(1) < 1 || channels[0] % in.integer(1) != 0)
    fail("{} channels can't be split into {} groups", channels[0], in.integer(1));
  const Proxy planes =
      reshape(x, {x.shape().dim(0), channels[0], x.shape().axes(2, x.rank()).count()});
  return reshape(apply(op::group_norm,
                       {planes, given_or(in[2], channels, 1, x.dtype()),
                        given_or(in[3], channels, 0, x.dtype())},
                       {.num_groups = in.integer(1), .eps = in.real(4)}),
                 x.shape());
}

}  // namespace

void add_normalization_operators(Table& table) {
  constexpr std::string_view kFront =
      "Tensor self, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var";
  constexpr std::string_view kBack = "float momentum, float eps, bool cudnn_enabled";
  constexpr std::string_view kAffine = "Tensor? weight=None, Tensor? bias=None, float eps=1e-5";
  table.add(text("batch_norm({}, bool training, {})", kFront, kBack), batch_normalized);
  table.add(text("instance_norm({}, bool use_input_stats, {})", kFront, kBack),
            instance_normalized);
  table.add(
      text("layer_norm(Tensor self, ints normalized_shape, {}, bool cudnn_enable=True)", kAffine),
      layer_normalized);
  table.add(text("group_norm(Tensor self, int num_groups, {}, bool cudnn_enabled=True)", kAffine),
            group_normalized);
  table.add("rms_norm(Tensor self, ints normalized_shape, Tensor? weight=None, float? eps=None)",
            root_mean_square_normalized);
  table.mark_compound("group_norm rms_norm");
  table.mark_row_major("layer_norm");
}

}  // namespace emmex::torchscript

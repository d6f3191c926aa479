#include "emmex/ops/normalization.h"

#include <cmath>

#include "emmex/ops/elementwise.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

using Int = std::int64_t;

Int channels_of(const Proxy& x) {
  if (x.rank() < 2) fail("shape {} has no axis of channels", x.shape());
  return x.shape()[1];
}

Proxy given_or(const Proxy& given, const Shape& shape, double number, DType dtype) {
  return given ? reshape(cast(given, dtype), shape) : filled(shape, number, dtype);
}

// The scale and the shift have a number for each channel, or are none.
Proxy normalized_in_groups(const Proxy& x, Int groups, const Proxy& scale, const Proxy& shift,
                           double epsilon) {
  const Shape channels = {channels_of(x)};
  const Proxy planes = reshape(x, {x.shape()[0], channels[0], x.shape().axes(2, x.rank()).size()});
  return reshape(apply(op::group_norm,
                       {planes, given_or(scale, channels, 1, x.dtype()),
                        given_or(shift, channels, 0, x.dtype())},
                       {.num_groups = groups, .eps = epsilon}),
                 x.shape());
}

// The arguments of batch_norm and instance_norm.
enum { kInput, kWeight, kBias, kMean, kVariance, kUsesInput, kMomentum, kEpsilon };

void move_statistics(In in, const Proxy& means, const Proxy& variances, Int count) {
  if (count <= 1) fail(ErrorKind::kValue, "training needs more than one value for each channel");
  const auto move = [&](int index, const Proxy& target) {
    if (!in.has(index)) return;
    const Proxy old = widened(in[index]);
    const Proxy aim = without_gradient(reshape(cast(target, old.dtype()), old.shape()));
    write(in.tensor(index), old * (1 - in.real(kMomentum)) + aim * in.real(kMomentum));
  };
  move(kMean, means);
  move(kVariance, variances * (static_cast<double>(count) / static_cast<double>(count - 1)));
}

Proxy batch_normalized(In in) {
  const Proxy x = in[kInput];
  const Shape channels = {channels_of(x)};
  const DType dtype = size_of(x.dtype()) == 2 ? DType::kFloat32 : x.dtype();
  const auto vector = [&](int index, double number) {
    return given_or(in[index], channels, number, dtype);
  };
  if (!in.flag(kUsesInput)) {
    if (!in.has(kMean) || !in.has(kVariance))
      fail("evaluation needs the running mean and variance");
    return apply(op::batch_norm,
                 {x, vector(kWeight, 1), vector(kBias, 0), vector(kMean, 0), vector(kVariance, 1)},
                 {.eps = in.real(kEpsilon), .fix_gamma = false, .use_global_stats = true});
  }
  // MXNet's operator would move the statistics by the biased variance, so it gets scratch ones.
  Run::current().pending().require_training();
  const Proxies results =
      apply_all(op::batch_norm_v1,
                {x, vector(kWeight, 1), vector(kBias, 0), filled(channels, 0.0, dtype),
                 filled(channels, 1.0, dtype)},
                {.eps = in.real(kEpsilon), .fix_gamma = false, .output_mean_var = true});
  move_statistics(in, results[1], results[2], x.shape().without(1).size());
  return results[0];
}

Proxy instance_normalized(In in) {
  if (!in.flag(kUsesInput)) return batch_normalized(in);
  const Proxy x = widened(in[kInput]);
  if (x.rank() < 3) fail("shape {} has no axis after the channels", x.shape());
  const Shape axes = axes_of(x.rank()).axes(2, x.rank());
  const Proxy means = mean(x, axes);
  move_statistics(in, mean(means, {0}), mean(mean(apply(op::square, {x - means}), axes), {0}),
                  x.shape().axes(2, x.rank()).size());
  return cast(normalized_in_groups(x, channels_of(x), in[kWeight], in[kBias], in.real(kEpsilon)),
              in[kInput].dtype());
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
  const Int count = rows.shape().back();
  const Proxy matrix = reshape(rows, {rows.shape().without(rows.rank() - 1).size(), count});
  const Proxy unit = apply(op::l2_normalization, {matrix}, {epsilon * static_cast<double>(count)});
  const Proxy y = reshape(unit * std::sqrt(static_cast<double>(count)), in[0].shape());
  return in.has(2) ? y * in[2] : y;
}

Proxy group_normalized(In in) {
  const Proxy x = in[0];
  const Int groups = in.integer(1);
  if (groups < 1 || channels_of(x) % groups != 0)
    fail("{} channels can't be split into {} groups", channels_of(x), groups);
  return normalized_in_groups(x, groups, in[2], in[3], in.real(4));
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

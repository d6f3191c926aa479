// Signal processing along the last axis: FFT and count sketch.

#include "emmex/ops/signals.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

Value rows_of(Value x) {
  const int last = checked_axis(-1, x.shape());
  return reshape(widened(x), {x.shape().without(last).count(), x.dim(last)});
}

Value like_data(Value rows, const Inputs& in) {
  return reshape(rows, in[0].shape().with(in[0].rank() - 1, rows.dim(1)));
}

Value lower_count_sketch(const op::CountSketch& p, Inputs& in) {
  const Value x = rows_of(in[0]);
  const Shape row = {1, x.dim(1)};
  const Value zeros = constant(in.graph(), {x.dtype(), x.shape().with(1, p.out_dim)}, 0);
  return like_data(
      scatter_add(zeros, reshape(in[1], row), x * stop_gradient(reshape(widened(in[2]), row)), 1),
      in);
}

Value lower_fft(Inputs& in) {
  const Value pairs = ir::apply(ir::Fft{}, {rows_of(in[0])});
  return like_data(reshape(pairs, flattened(pairs.shape())), in);
}

Value lower_ifft(Inputs& in) {
  const Value x = rows_of(in[0]);
  if (x.dim(1) % 2 != 0) fail("the last axis of data {} must hold pairs", in[0].shape());
  return like_data(
      ir::apply(ir::Fft{.is_inverse = true}, {reshape(x, {x.dim(0), x.dim(1) / 2, 2})}), in);
}

}  // namespace

void add_signals_ops(Registry& ops) {
  const Params unused = {param(&op::Fourier::compute_size, "compute_size", kNoEffect)};
  ops.add(op::count_sketch,
          {.doc = "Adds each column, times its sign s, to the result's column h.",
           .inputs = {"data", "h", "s"},
           .params =
               {required(&op::CountSketch::out_dim, "out_dim", "The result's columns.").at_least(1),
                param(&op::CountSketch::processing_batch_size, "processing_batch_size", kNoEffect)},
           .types = floating_types,
           .lower = lower_count_sketch});
  ops.add(op::fft, {.doc = "The Fourier transform of the last axis, as pairs of real and imaginary "
                           "parts.",
                    .params = unused,
                    .types = floating_types,
                    .lower = lower_fft});
  ops.add(op::ifft, {.doc = "The real part of the inverse of fft, times the length.",
                     .params = unused,
                     .types = floating_types,
                     .lower = lower_ifft});
}

}  // namespace emmex::ops

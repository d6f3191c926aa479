// Signal processing along the last axis: FFT and count sketch.

#include "emmex/ops/signals.h"

#include <numbers>

#include "backend/routines.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

Value rows_of(Value x) {
  const int last = checked_axis(-1, x.shape());
  return reshape(widened(x), {x.shape().without(last).size(), x.shape()[last]});
}

Value like_data(Value rows, const Inputs& in) {
  return reshape(rows, in[0].shape().with(in[0].rank() - 1, rows.shape()[1]));
}

Value lower_count_sketch(const op::CountSketch& p, Inputs& in) {
  const Value x = rows_of(in[0]);
  const Shape row = {1, x.shape()[1]};
  const Value zeros = constant(in.graph(), {x.dtype(), x.shape().with(1, p.out_dim)}, 0);
  return like_data(
      scatter_add(zeros, reshape(in[1], row), x * stop_gradient(reshape(widened(in[2]), row)), 1),
      in);
}

// The DFT as a dense matrix, which takes O(n^2) time.
Value fourier_matrix(ir::Graph& graph, std::int64_t length, DType dtype) {
  const Value index = iota(graph, length, DType::kFloat64);
  const Value angle =
      with_axis(index, 1) * index * (-2 * std::numbers::pi / static_cast<double>(length));
  return cast(reshape(stack({cos(angle), sin(angle)}, 2), {length, 2 * length}), dtype);
}

// Of (rows, length, 2). Each direction is the other's transpose.
Value by_routine(Value pairs, bool is_inverse) {
  const Value result = backend::apply({backend::Fourier{is_inverse}}, {pairs})[0];
  return with_gradient(result, {pairs}, [=](const Values&, Value, Value grad) {
    return Values{by_routine(grad, !is_inverse)};
  });
}

bool has_routine(Value rows) { return backend::LoweringFor::offers({backend::Fourier{}}, {rows}); }

Value lower_fft(Inputs& in) {
  const Value x = rows_of(in[0]);
  if (has_routine(x)) {
    const Value pairs = by_routine(stack({x, zeros_like(x)}, 2), false);
    return like_data(reshape(pairs, flattened(pairs.shape())), in);
  }
  return like_data(matmul(x, fourier_matrix(in.graph(), x.shape()[1], x.dtype())), in);
}

Value lower_ifft(Inputs& in) {
  const Value x = rows_of(in[0]);
  if (x.shape()[1] % 2 != 0) fail("the last axis of data {} must hold pairs", in[0].shape());
  if (has_routine(x)) {
    const Value pairs = reshape(x, {x.shape()[0], x.shape()[1] / 2, 2});
    return like_data(index_axis(by_routine(pairs, true), 2, 0), in);
  }
  return like_data(
      matmul(x, swap_last_axes(fourier_matrix(in.graph(), x.shape()[1] / 2, x.dtype()))), in);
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
                           "parts. Takes quadratic time.",
                    .params = unused,
                    .types = floating_types,
                    .lower = lower_fft});
  ops.add(op::ifft,
          {.doc = "The real part of the inverse of fft, times the length. Takes quadratic time.",
           .params = unused,
           .types = floating_types,
           .lower = lower_ifft});
}

}  // namespace emmex::ops

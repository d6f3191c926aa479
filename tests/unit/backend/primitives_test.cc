// The back ends against the reference, for each primitive: the CPU on each vector target, and a
// GPU.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "backend/cpu/vector_kernels.h"
#include "emmex/runtime.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/loop.h"
#include "ir/low_precision.h"
#include "ir/math.h"
#include "nn/resize.h"
#include "ops/bilinear.h"
#include "support/effort.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

using ir::Opcode;
using ir::Reduction;
using ir::Value;
using ir::Values;

constexpr Range kAnyValue = {-4, 4, true};
constexpr Range kSmall = {-1, 1};

int any_axis(Sample& s, const Shape& shape) { return s.draws.integer(0, shape.rank() - 1); }

Shape filled_shape(Sample& s) {
  const Shape shape = s.draws.any_shape();
  return shape.size() > 0 ? shape : Shape{3};
}

Value any_operand(Sample& s) {
  return s.strided({s.draws.any_dtype(), s.draws.any_shape()}, kAnyValue);
}

Values constant(Sample& s) {
  return {ir::constant(s.graph, {s.draws.any_dtype(), s.draws.any_shape()}, s.draws.real(-9, 9))};
}

Values iota(Sample& s) {
  return {s.graph.add(ir::Iota{s.draws.any_dtype(), s.draws.integer(0, 100)}, {})};
}

Values random_bits(Sample& s) {
  const ir::RandomBits bits = {
      {s.draws.one_of({DType::kUint32, DType::kUint64}), s.draws.any_shape()},
      static_cast<std::uint32_t>(s.draws.integer(0, 9))};
  return {ir::apply(bits, {s.input({DType::kUint64, {2}}, {0, 1e15})})};
}

Values every_map(Sample& s) {
  const Value x = any_operand(s);
  const Value y = s.strided(x.type(), kAnyValue);
  Values results = {where(s.strided({DType::kBool, x.shape()}), x, y)};
  for (int code = 0; code < ir::kOpcodeCount; ++code) {
    const auto op = static_cast<Opcode>(code);
    if (op == Opcode::kSelect || (is_bitwise(op) && is_floating(x.dtype()))) continue;
    results.push_back(ir::apply(ir::Map{op}, arity_of(op) == 1 ? Values{x} : Values{x, y}));
  }
  return results;
}

Values every_cast(Sample& s) {
  const double size = s.draws.one_of({3.0, 300.0, 1e5, 5e9, 2e19});
  const Value x =
      s.strided({s.draws.any_dtype(), s.draws.any_shape()}, {-size, size, s.draws.chance(0.5)});
  Values results;
  for (int code = 0; code < kDTypeCount; ++code) results.push_back(cast(x, dtype_from_code(code)));
  return results;
}

// One fused kernel, whose registers hold several dtypes. All of its numbers are whole.
Values mixed_chain(Sample& s) {
  const Shape shape = filled_shape(s);
  const auto operand = [&](DType dtype) {
    return cast(s.strided({DType::kUint8, shape}, {0, 4}), dtype);
  };
  Value x = operand(s.draws.any_dtype());
  Value flag = x > 1;
  for (int step = s.draws.integer(1, 3); step > 0; --step) {
    const Value y = operand(s.draws.any_dtype());
    x = where(flag, cast(x, y.dtype()) + y, y);
    flag = s.draws.chance(0.5) ? flag | (x < y) : not_equal(flag, cast(x, DType::kBool));
  }
  const ir::Axes axes = s.draws.axes(x.rank());
  return {x, flag, reduce(Reduction::kMax, x, axes), sum(flag, axes)};
}

Values views(Sample& s) {
  const Value x = any_operand(s);
  const Value moved = transpose(x, s.draws.permutation(x.rank()));
  return {stop_gradient(x), with_gradient(moved, {x}, nullptr), reshape(moved, x.shape()),
          reshape(x, {x.shape().size()}), broadcast_to(x, x.shape().with_inserted(0, 2))};
}

Values slice_update(Sample& s) {
  const Value x = s.strided({s.draws.any_dtype(), filled_shape(s)});
  ir::SliceUpdate update;
  Shape part;
  for (const std::int64_t dimension : x.shape()) {
    update.step.push_back(s.draws.one_of({1, 1, 2, -1}));
    update.begin.push_back(s.draws.integer(0, static_cast<int>(dimension) - 1));
    const std::int64_t slack =
        update.step.back() > 0 ? dimension - 1 - update.begin.back() : -update.begin.back();
    part.push_back((slack / update.step.back()) + 1);
  }
  return {ir::apply(update, {x, s.strided({x.dtype(), part})})};
}

Values concat(Sample& s) {
  Values parts = {any_operand(s)};
  const int axis = any_axis(s, parts[0].shape());
  while (s.draws.chance(0.6)) {
    parts.push_back(
        s.strided({parts[0].dtype(), parts[0].shape().with(axis, s.draws.integer(0, 4))}));
  }
  return {concatenate(parts, axis)};
}

Values gather_and_scatter(Sample& s) {
  const Value x = s.strided({s.draws.any_dtype(), filled_shape(s)});
  const int axis = any_axis(s, x.shape());
  const Value indices =
      s.strided({DType::kInt64, x.shape().with(axis, s.draws.integer(1, 4))}, {-2, 7});
  const Value updates = s.strided({x.dtype(), indices.shape()});
  return {gather(x, indices, axis), ir::apply(ir::ScatterAdd{axis}, {x, indices, updates}),
          ir::apply(ir::ScatterSet{axis}, {x, indices, updates})};
}

Values orders(Sample& s) {
  const Value x =
      s.strided({s.draws.any_dtype(), s.draws.shape(s.draws.integer(1, 3), 7)}, kAnyValue);
  const int axis = any_axis(s, x.shape());
  const std::int64_t count = s.draws.integer(0, static_cast<int>(x.shape()[axis]));
  return {ir::apply(ir::Sort{axis, s.draws.chance(0.5), count}, {x})};
}

// Few of a long line, which are found by blocks. Neighbouring large integers differ in their last
// bits alone.
Values first_few(Sample& s) {
  const DType dtype = s.draws.any_dtype();
  const double size = s.draws.one_of({5.0, 1e4, 1e18});
  Value x = s.input({dtype, {s.draws.integer(100, 700)}}, {-size, size, s.draws.chance(0.5)});
  if (!is_floating(dtype)) x = ir::concatenate({x + 1, x}, 0);
  return {ir::apply(ir::Sort{0, s.draws.chance(0.5), s.draws.one_of({1, 2, 9, 100})}, {x})};
}

// Each index stands for a row that is long enough to move as a whole.
Values row_indices(Sample& s) {
  const Shape shape = {s.draws.integer(1, 9), s.draws.one_of({16, 70, 4100})};
  const Value x = s.input({s.draws.any_dtype(), shape});
  const Value indices = broadcast_to(s.input({DType::kInt64, {8, 1}}, {-1, 9}), shape.with(0, 8));
  const Value updates = s.input({x.dtype(), indices.shape()});
  return {gather(x, indices, 0), ir::apply(ir::ScatterAdd{0}, {x, indices, updates}),
          ir::apply(ir::ScatterSet{0}, {x, indices, updates})};
}

Values scans(Sample& s) {
  const Value x = s.strided({s.draws.any_dtype(), s.draws.any_shape()}, {0, 2});
  return {running_sum(x, any_axis(s, x.shape()))};
}

// It must see its input row-major, and its results as zeros.
Values host_kernel(Sample& s) {
  const Value x = s.strided({DType::kFloat32, s.draws.any_shape()});
  return ir::host(
      "reverse", {x}, {x.type(), {DType::kInt64, {2}}}, [](ir::HostArrays in, ir::HostArrays out) {
        std::ranges::reverse_copy(in[0].elements<float>(), out[0].elements<float>().begin());
        ++out[1].elements<std::int64_t>()[1];
      });
}

Values extremes(Sample& s) {
  const Value x = s.strided({s.draws.any_dtype(), filled_shape(s)}, {-4, 4, s.draws.chance(0.3)});
  const Reduction op = s.draws.one_of({Reduction::kMax, Reduction::kMin});
  return {reduce(op, x, s.draws.axes(x.rank())),
          ir::apply(ir::ArgReduce{op, any_axis(s, x.shape())}, {x})};
}

// The kernels take such lines in pieces.
Values long_lines(Sample& s) {
  const DType dtype = s.draws.one_of({DType::kInt8, DType::kInt64, DType::kFloat64});
  const Shape shape = {2, s.draws.one_of({2048, 2049, 4095, 4096, 7001})};
  const Value x = cast(s.strided({DType::kInt32, shape}, {-9000, 9000}), dtype);
  const Reduction op = s.draws.one_of({Reduction::kMax, Reduction::kMin});
  return {reduce(op, x, {1}), ir::apply(ir::ArgReduce{op, 1}, {x}), sum(x, {1}), running_sum(x, 1)};
}

Values sums(Sample& s) {
  const Value x = s.strided({s.draws.any_dtype(), s.draws.any_shape()}, {0, 2});
  return {sum(x, s.draws.axes(x.rank()))};
}

Values products(Sample& s) {
  const Value x =
      s.strided({s.draws.any_dtype(), s.draws.shape(s.draws.integer(1, 3), 4)}, {0.8, 1.2});
  return {reduce(Reduction::kProduct, x, s.draws.axes(x.rank()))};
}

// The Plan's pass makes the epilogue out of these steps.
Value with_epilogue(Sample& s, Value y, int channel_axis) {
  if (y.dtype() != DType::kFloat32) return y;
  if (s.draws.chance(0.5))
    y = y + along_axis(s.strided({y.dtype(), {y.shape()[channel_axis]}}), channel_axis, y.rank());
  if (s.draws.chance(0.5)) y = y + s.strided(y.type());
  switch (s.draws.integer(0, 5)) {
    case 0:
      return relu(y);
    case 1:
      return clamp(y, -0.5, 1);
    case 2:
      return where(y > 0, y, y * 0.1);
    case 3:
      return 0.5 * y * (1 + erf(y / std::numbers::sqrt2));
    default:
      return y;
  }
}

Values matmul(Sample& s) {
  const DType dtype = s.draws.any_dtype();
  const Shape batch = s.draws.shape(s.draws.integer(0, 2), 3);
  const auto dimension = [&] {
    return s.draws.chance(0.3) ? s.draws.integer(0, 2) : s.draws.integer(3, 40);
  };
  const std::int64_t inner = dimension();
  const Range range = is_floating(dtype) ? kSmall : Range();
  const Value a = s.strided({dtype, batch.followed_by({dimension(), inner})}, range);
  const Value b = s.strided({dtype, batch.followed_by({inner, dimension()})}, range);
  return {with_epilogue(s, ir::matmul(a, b), a.rank() - 1)};
}

// One dimension at a time is large enough to be cut into blocks and shared among threads.
Values large_matmul(Sample& s) {
  Shape dimensions = {s.draws.one_of({1, 2, 3, 7, 23}), s.draws.integer(1, 40),
                      s.draws.integer(1, 70)};
  dimensions[s.draws.integer(0, 2)] = s.draws.integer(380, 1200);
  const Value a = s.strided({DType::kFloat32, {dimensions[0], dimensions[1]}}, kSmall);
  const Value b = s.strided({DType::kFloat32, {dimensions[1], dimensions[2]}}, kSmall);
  return {with_epilogue(s, ir::matmul(a, b), 1)};
}

Values large_typed_matmul(Sample& s) {
  Shape dimensions = {s.draws.one_of({1, 2, 7, 23}), s.draws.integer(1, 40),
                      s.draws.one_of({1, 2, 9, 30})};
  dimensions[s.draws.integer(0, 2)] = s.draws.integer(380, 1200);
  const DType dtype = s.draws.one_of({DType::kFloat64, DType::kInt8, DType::kInt32, DType::kInt64});
  const Range range = is_floating(dtype) ? kSmall : Range();
  return {ir::matmul(s.strided({dtype, {dimensions[0], dimensions[1]}}, range),
                     s.strided({dtype, {dimensions[1], dimensions[2]}}, range))};
}

// Long enough for threads to share the depth.
Values matrix_times_vector(Sample& s) {
  const std::int64_t rows = s.draws.one_of({1, 5, 300});
  const std::int64_t depth = rows > 5 ? 77 : 50'001;
  const Range range = {-0.1, 0.1};
  const Value product = ir::matmul(s.input({DType::kFloat32, {rows, depth}}, range),
                                   s.input({DType::kFloat32, {depth, 1}}, range));
  return {with_epilogue(s, product, 1)};
}

Values small_matmuls(Sample& s) {
  const DType dtype = s.draws.one_of({DType::kFloat32, DType::kFloat64, DType::kInt32});
  const Shape batch = {s.draws.integer(1, 300), s.draws.integer(1, 3)};
  const Shape sides = s.draws.shape(3, 9);
  return {ir::matmul(s.strided({dtype, batch.followed_by({sides[0], sides[1]})}, kSmall),
                     s.strided({dtype, batch.followed_by({sides[1], sides[2]})}, kSmall))};
}

Shape image_shape(Sample& s, int rank, std::int64_t channels) {
  Shape shape = {s.draws.integer(1, 3), channels};
  while (shape.rank() < rank + 2) shape.push_back(s.draws.integer(5, rank == 3 ? 6 : 11));
  return shape;
}

Values conv_and_gradients(Sample& s, const ir::Window& window, std::int64_t groups, Value x,
                          Value w) {
  using enum ir::Conv::Role;
  const auto apply = [&](ir::Conv::Role role, Value a, Value b) {
    return ir::apply(ir::Conv{role, window, groups, x.shape()}, {a, b});
  };
  const Value y = apply(kForward, x, w);
  const Value grad = s.strided(y.type(), kSmall);
  return {with_epilogue(s, y, 1), apply(kDataGradient, grad, w), apply(kWeightGradient, x, grad)};
}

Values conv(Sample& s) {
  const DType dtype = s.draws.floating_dtype();
  const ir::Window window = s.draws.window(s.draws.one_of({1, 2, 2, 3}));
  const std::int64_t groups = s.draws.one_of({1, 1, 2, 5});
  const auto per_group = [&] {
    return groups == 1 ? s.draws.one_of({1, 3, 16, 19}) : s.draws.integer(1, 3);
  };
  const std::int64_t channels = per_group();
  const Value x = s.strided({dtype, image_shape(s, window.rank(), groups * channels)}, kSmall);
  const Value w =
      s.strided({dtype, Shape{groups * per_group(), channels}.followed_by(window.size)}, kSmall);
  return conv_and_gradients(s, window, groups, x, w);
}

// Depthwise, or with patches that are longer than a block's depth.
Values many_channel_conv(Sample& s) {
  const int rank = s.draws.one_of({1, 2, 2});
  const Shape ones = Shape::filled(rank, 1);
  const Shape zeros = Shape::filled(rank, 0);
  const ir::Window window =
      s.draws.chance(0.2) ? ir::Window{ones, ones, ones, zeros, zeros} : s.draws.window(rank);
  const std::int64_t channels = s.draws.one_of({3, 16, 37, 72});
  const std::int64_t groups = s.draws.chance(0.5) ? channels : 1;
  const Shape shape = image_shape(s, rank, channels).with(rank + 1, s.draws.integer(5, 24));
  const Shape weights = {groups > 1 ? groups : s.draws.integer(1, 20), channels / groups};
  const Value x = s.strided({DType::kFloat32, shape}, kSmall);
  return conv_and_gradients(s, window, groups, x,
                            s.strided({x.dtype(), weights.followed_by(window.size)}, kSmall));
}

// Images that are large enough to be taken with their channels first.
Values wide_conv(Sample& s) {
  const std::int64_t groups = s.draws.one_of({1, 1, 3});
  const std::int64_t channels = s.draws.integer(1, 3);
  const std::int64_t side = s.draws.one_of({1, 2, 3});
  const ir::Window window = {{side, side}, {1, 1}, {1, 1}, {side / 2, 0}, {0, side / 2}};
  const Value x =
      s.input({DType::kFloat32, {2, groups * channels, 13, s.draws.integer(13, 20)}}, kSmall);
  const Shape weights = {groups * s.draws.one_of({1, 3, 7}), channels, side, side};
  return conv_and_gradients(s, window, groups, x, s.input({x.dtype(), weights}, kSmall));
}

// The last ReLU must not hide a NaN from the user, wherever it runs.
Values rectified_nan(Sample& s) {
  const Value x = s.input({DType::kFloat32, {1, 16, 5, 5}}, kSmall);
  s.inputs.back().set(s.draws.integer(0, 399), NAN);
  const ir::Conv conv = {
      ir::Conv::Role::kForward, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1, x.shape()};
  return {relu(ir::apply(conv, {x, s.input({x.dtype(), {16, 16, 3, 3}}, kSmall)})),
          relu(ir::matmul(reshape(x, {16, 25}), s.input({x.dtype(), {25, 7}}, kSmall)))};
}

Values pool(Sample& s) {
  ir::Window window = s.draws.window(s.draws.integer(1, 3));
  // Large windows that overlap are taken an axis at a time.
  for (int axis = s.draws.chance(0.3) ? 0 : window.rank(); axis < window.rank(); ++axis) {
    window.size[axis] = s.draws.integer(5, 7);
    window.stride[axis] = window.dilation[axis] = 1;
    window.pad_begin[axis] = window.pad_end[axis] = s.draws.integer(3, 4);
  }
  const Reduction op = s.draws.one_of({Reduction::kSum, Reduction::kMax});
  const Value x = s.strided({s.draws.chance(0.7) ? s.draws.floating_dtype() : s.draws.any_dtype(),
                             image_shape(s, window.rank(), s.draws.one_of({1, 3, 16, 21}))},
                            {-3, 3, op == Reduction::kMax});
  const Value y = ir::apply(ir::Pool{op, window}, {x});
  const ir::Unpool unpool = {op, window, x.shape()};
  if (op == Reduction::kSum) return {y, ir::apply(unpool, {s.strided(y.type())})};
  return {y, ir::apply(unpool, {s.strided(y.type()), x}),
          ir::apply(ir::Pool{op, window}, {x, s.strided(x.type())})};
}

Values window_norm(Sample& s) {
  const ir::Window window = s.draws.window(s.draws.integer(1, 3));
  const double size = s.draws.one_of({1.0, 1e30, 1e-30});
  const Value x =
      s.strided({DType::kFloat32, image_shape(s, window.rank(), s.draws.one_of({1, 21}))},
                {-size, size, s.draws.chance(0.3)});
  return {ir::apply(
      ir::WindowNorm{window, s.draws.one_of({1, 50}) * 1.0, s.draws.one_of({0, 2}) * 1.0}, {x})};
}

Values softmax(Sample& s) {
  const Value x = s.strided({s.draws.floating_dtype(), s.draws.any_shape()});
  const int axis = any_axis(s, x.shape());
  return {ir::softmax(x, axis), log_softmax(x, axis)};
}

Values normalize(Sample& s) {
  const Value x = s.strided({s.draws.floating_dtype(), filled_shape(s)});
  const ir::Type factor = {x.dtype(), ir::reduced(x.shape(), s.draws.axes(x.rank()))};
  return s.graph.add_node(ir::Normalize{s.draws.axes(x.rank()), 0.1, s.draws.chance(0.5)},
                          {x, s.strided(factor), s.strided(factor)});
}

// Along the last axis, where each has a kernel. A row may hold NaN or be masked with -infinity.
Values rows(Sample& s) {
  const Shape shape = {s.draws.integer(1, 5), s.draws.one_of({8, 13, 64, 100, 2100})};
  const Value x = s.input({DType::kFloat32, shape}, {-50, 50});
  s.inputs.back().set(s.draws.integer(0, 7), s.draws.one_of<double>({0, -INFINITY, INFINITY, NAN}));
  const ir::Type row = {x.dtype(), shape.with(0, 1)};
  Values results = s.graph.add_node(ir::Normalize{{1}, 1e-5}, {x, s.strided(row), s.strided(row)});
  results.insert(results.end(), {ir::softmax(x, 1), log_softmax(x, 1)});
  return results;
}

// Their squares overflow or underflow.
Values extreme_rows(Sample& s) {
  const Shape shape = {s.draws.integer(1, 5), s.draws.one_of({3, 13, 100, 2100})};
  const double size = s.draws.one_of({1e30, 1e-30});
  const Value x = s.input({DType::kFloat32, shape}, {-size, size});
  const ir::Type row = {x.dtype(), shape.with(0, 1)};
  const Values results = s.graph.add_node(ir::Normalize{{1}}, {x, s.strided(row), s.strided(row)});
  return {results[0], results[3] * size};
}

// Scales are powers of two, so that all sums are exact and round alike.
Values integer_conv(Sample& s) {
  const ir::Window window = s.draws.window(s.draws.one_of({1, 2, 2, 2, 3}));
  const std::int64_t groups = s.draws.one_of({1, 1, 1, 4});
  const std::int64_t channels = s.draws.one_of({1, 3, 8, 18});
  const std::int64_t filters = groups * s.draws.one_of({1, 5, 16, groups == 1 ? 70 : 1});
  Shape shape = {s.draws.integer(1, 3), groups * channels};
  for (int axis = 0; axis < window.rank(); ++axis)
    shape.push_back(window.span(axis) + s.draws.integer(0, window.rank() == 3 ? 2 : 11));
  const auto bytes = [&](const Shape& of, bool is_signed) {
    return is_signed ? s.strided({DType::kInt8, of}, {-128, 127})
                     : s.strided({DType::kUint8, of}, {0, 255});
  };
  const Values operands = {bytes(shape, s.draws.chance(0.5)),
                           bytes(Shape{filters, channels}.followed_by(window.size), true)};
  Value y = ir::apply(ir::LowPrecisionConv{window, groups}, operands);
  const auto per_filter = [&](double most) {
    const Value numbers = s.input({DType::kInt8, {filters}}, {-most, most});
    return along_axis(cast(numbers, DType::kFloat32), 1, y.rank());
  };
  y = y * (per_filter(3) / 1024) + per_filter(50);
  if (s.draws.chance(0.5)) y = y + cast(bytes(y.shape(), s.draws.chance(0.5)), y.dtype()) * 0.25;
  if (s.draws.chance(0.5)) y = relu(y);
  const DType dtype = s.draws.one_of({DType::kUint8, DType::kInt8, DType::kFloat32});
  return {ir::apply(ir::LowPrecisionConv{window, groups, DType::kInt32}, operands),
          dtype == DType::kFloat32 ? y : saturated(y * 0.5, dtype, -127)};
}

// A layer as mixed precision leaves it.
Values bfloat16_layer(Sample& s) {
  const auto bfloat16_input = [&](const Shape& shape) {
    return s.strided({DType::kBfloat16, shape}, kSmall);
  };
  const std::int64_t channels = s.draws.one_of({3, 8, 33});
  const std::int64_t filters = s.draws.one_of({5, 64, 70});
  const ir::Window window = s.draws.window(2);
  const Shape shape = {2, channels, window.span(0) + 5, window.span(1) + 8};
  Value y = s.draws.chance(0.3)
                ? ir::matmul(bfloat16_input({s.draws.integer(1, 20), channels}),
                             bfloat16_input({channels, filters}))
                : ir::apply(ir::Conv{ir::Conv::Role::kForward, window, 1, shape},
                            {bfloat16_input(shape),
                             bfloat16_input(Shape{filters, channels}.followed_by(window.size))});
  const Value scale = along_axis(s.input({DType::kFloat32, {filters}}, kSmall), 1, y.rank());
  y = cast(widened(y) * scale + scale, DType::kBfloat16);
  return {relu(s.draws.chance(0.5) ? y + bfloat16_input(y.shape()) : y)};
}

Values low_precision_maximum(Sample& s) {
  const ir::Window window = s.draws.window(2);
  const Shape shape = {2, s.draws.one_of({3, 64, 70}), window.span(0) + 3, window.span(1) + 4};
  const DType dtype = s.draws.one_of({DType::kUint8, DType::kInt8, DType::kBfloat16});
  return {
      ir::apply(ir::Pool{Reduction::kMax, window}, {s.strided({dtype, shape}, {-128, 127, true})})};
}

// Steps are skipped where a flag is false.
Values loop(Sample& s) {
  const std::int64_t count = s.draws.integer(0, 5);
  const Shape rows = {s.draws.integer(1, 3), 20};
  const ir::LoopInputs inputs = {
      {s.strided({DType::kFloat32, rows}, kSmall)},
      {s.strided({DType::kBool, {count}}, {0, 2}),
       s.strided({DType::kFloat32, rows.with_inserted(0, count)}, kSmall)},
      {s.strided({DType::kFloat32, {20, 20}}, {-0.2, 0.2})}};
  const ir::LoopResults all = ir::loop(
      inputs, {count, s.draws.chance(0.5), ir::Loop::Gate::kItem}, [](const ir::LoopInputs& in) {
        const Value next = tanh(ir::matmul(in.states[0], in.captured[0]) + in.sequences[1]);
        return ir::LoopResults{{next}, {in.states[0] - next}};
      });
  return {all.states[0], all.rows[0]};
}

Values transforms(Sample& s) {
  const Shape rows = {s.draws.integer(1, 19), s.draws.one_of({1, 2, 7, 17, 24, 26, 47, 55, 64})};
  const DType dtype = s.draws.one_of({DType::kFloat32, DType::kFloat64});
  return {ir::apply(ir::Fft{}, {s.strided({dtype, rows})}),
          ir::apply(ir::Fft{.is_inverse = true}, {s.strided({dtype, rows.followed_by({2})})})};
}

// Each kind of taps and its transpose, along one axis or two, at any place among the others.
Values resample(Sample& s) {
  using Mode = nn::Resize::Mode;
  const Shape shape = s.draws.one_of(
      {Shape{3, 9, 11, 3}, Shape{5, 1, 17, 40}, Shape{2, 37, 5, 1}, Shape{1, 6, 2, 70}});
  const int axis = s.draws.integer(0, 3);
  nn::Resize p = {{{axis, s.draws.integer(1, 35)}},
                  s.draws.one_of({Mode::kNearest, Mode::kLinear, Mode::kCubic, Mode::kLanczos,
                                  Mode::kArea, Mode::kAdaptiveAverage})};
  if (s.draws.chance(0.7)) p.axes.push_back({(axis + 1) % 4, s.draws.integer(1, 35)});
  p.antialias = s.draws.chance(0.2);
  const Value x = s.strided({s.draws.one_of({DType::kFloat32, DType::kFloat64}), shape}, kSmall);
  const Value y = nn::resize(x, p);
  const Value gradient = ir::differentiate({y}, {s.strided(y.type(), kSmall)}, {x})[0];
  p.mode = Mode::kNearest;
  return {y, gradient, nn::resize(s.strided({s.draws.any_dtype(), shape}, kAnyValue), p)};
}

// Host kernels that have a decomposition. Some points lie outside.
Values bilinear(Sample& s) {
  const DType dtype = s.draws.one_of({DType::kFloat32, DType::kFloat64});
  const Shape images = {2, s.draws.integer(1, 5), s.draws.integer(1, 7), s.draws.integer(1, 7)};
  const ir::Type points = {dtype, {2, 1, s.draws.integer(0, 300)}};
  const Values in = {s.strided({dtype, images}, kSmall), s.strided(points, {-2, 8}),
                     s.strided(points, {-2, 8})};
  const Value y = ops::interpolated(ops::planes_of(in[0], images.axes(0, 2)), in[1], in[2]);
  Values all = ir::differentiate({y}, {s.strided(y.type(), kSmall)}, in);
  all.push_back(y);
  return all;
}

struct Case {
  const char* name;
  Values (*build)(Sample&);
  int samples;
  /// The size of the terms that may cancel in a result.
  double floor;
};

constexpr Case kCases[] = {
    {"Constant", constant, 20, 0},
    {"Iota", iota, 10, 0},
    {"RandomBits", random_bits, 20, 0},
    {"Map", every_map, 50, 1e-4},
    {"Cast", every_cast, 100, 0},
    {"MixedChain", mixed_chain, 80, 0},
    {"Views", views, 100, 0},
    {"SliceUpdate", slice_update, 60, 0},
    {"Concat", concat, 60, 0},
    {"GatherAndScatter", gather_and_scatter, 30, 4},
    {"Sort", orders, 40, 0},
    {"FirstFew", first_few, 30, 0},
    {"RowIndices", row_indices, 12, 8},
    {"Scan", scans, 40, 0},
    {"Host", host_kernel, 10, 0},
    {"Extremes", extremes, 120, 0},
    {"LongLines", long_lines, 20, 0},
    {"Sums", sums, 150, 0},
    {"Products", products, 40, 0},
    {"MatMul", matmul, 60, 4},
    {"LargeMatMul", large_matmul, 40, 30},
    {"LargeTypedMatMul", large_typed_matmul, 30, 30},
    {"MatrixTimesVector", matrix_times_vector, 8, 30},
    {"SmallMatMuls", small_matmuls, 20, 4},
    {"Conv", conv, 40, 30},
    {"ManyChannelConv", many_channel_conv, 30, 30},
    {"WideConv", wide_conv, 12, 30},
    {"IntegerConv", integer_conv, 60, 100},
    {"Bfloat16Layer", bfloat16_layer, 20, 4},
    {"LowPrecisionMaximum", low_precision_maximum, 20, 0},
    {"RectifiedNaN", rectified_nan, 2, 30},
    {"Pool", pool, 60, 10},
    {"Resample", resample, 40, 100},
    {"Bilinear", bilinear, 12, 10},
    {"WindowNorm", window_norm, 30, 0},
    {"Softmax", softmax, 40, 1},
    {"Normalize", normalize, 40, 10},
    {"Rows", rows, 30, 10},
    {"Loop", loop, 12, 4},
    {"Fft", transforms, 30, 30},
    {"ExtremeRows", extreme_rows, 8, 10},
};

class Primitive : public ::testing::TestWithParam<std::tuple<Case, std::string>> {
 protected:
  static bool is_on_gpu() { return std::get<1>(GetParam()) == "gpu"; }
  void SetUp() override {
    if (!is_on_gpu()) return backend::cpu::select_vector_target(std::get<1>(GetParam()));
    if (gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  }
  void TearDown() override {
    backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
  }
};

// A GPU's thread adds its terms one after the other, which errs by up to a rounding for each.
double error_of_sums(const ir::Graph& graph) {
  std::int64_t terms = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (node.as<ir::Reduce>() || node.as<ir::Softmax>() || node.as<ir::Normalize>())
      terms = std::max(terms, node.inputs[0].shape().size());
  }
  return static_cast<double>(terms) * 0x1p-53;
}

TEST_P(Primitive, AgreesWithTheReference) {
  const Case& c = std::get<0>(GetParam());
  // On a GPU nearly every sample compiles kernels of its own, and most of all an unfused one.
  const int samples = is_on_gpu() ? (c.samples + 3) / 4 : affordable(c.samples);
  for (int seed = 0; seed < samples; ++seed) {
    Sample s(seed);
    s.graph.outputs = c.build(s);
    const std::vector<Data> want = s.expected();
    for (const bool fuses : {false, true}) {
      if (!fuses && is_on_gpu() && seed > 0) continue;
      plan::PlanOptions options = {.fixed_inputs = std::vector(s.inputs.size(), fuses)};
      if (!fuses) options.passes = kNoPasses;
      const plan::Plan plan(s.graph, backend::backend_for(is_on_gpu() ? gpu() : cpu()), options);
      const std::vector<Data> got = s.run(plan);
      for (std::size_t i = 0; i < want.size(); ++i) {
        double tolerance = tolerance_of(want[i].type.dtype);
        if (is_on_gpu() && want[i].type.dtype == DType::kFloat64)
          tolerance += error_of_sums(s.graph);
        ASSERT_TRUE(agree(got[i], want[i], tolerance, c.floor))
            << "seed " << seed << ", output " << i << ", "
            << ir::describe(s.graph.outputs[i].node().primitive) << "\n"
            << plan.describe();
      }
    }
  }
}

std::vector<std::string> targets() {
  std::vector<std::string> names = backend::cpu::vector_targets();
  names.emplace_back("gpu");
  return names;
}

INSTANTIATE_TEST_SUITE_P(Backends, Primitive,
                         ::testing::Combine(::testing::ValuesIn(kCases),
                                            ::testing::ValuesIn(targets())),
                         [](const auto& info) {
                           return std::get<0>(info.param).name + ("_" + std::get<1>(info.param));
                         });

TEST(Primitives, AllHaveACase) {
  // Passes make Fused, a Size runs as a Constant, and sequence_layers_test.cc has the others.
  std::set<std::size_t> seen;
  for (const ir::Primitive& p :
       {ir::Primitive(ir::Fused{}), {ir::Size{}}, {ir::Recurrent{}}, {ir::Attention{}}})
    seen.insert(p.index());
  for (const Case& c : kCases) {
    for (int seed = 0; seed < std::min(c.samples, 5); ++seed) {
      Sample s(seed);
      c.build(s);
      for (const ir::Node& node : s.graph.nodes()) seen.insert(node.primitive.index());
    }
  }
  EXPECT_EQ(seen.size(), std::variant_size_v<ir::Primitive>);
}

}  // namespace
}  // namespace emmex::testing

// Generates naive MatMul, convolution and pooling: one thread sums each result, in a fixed order.

#include "backend/cuda/codegen/kernels.h"
#include "base/element.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

using ir::Opcode;

// A kernel whose threads each sum up one element of the last operand.
struct SumWriter {
  explicit SumWriter(Layouts given)
      : layouts(std::move(given)),
        dtype(accumulator_of(layouts.back().dtype())),
        arrays(out.arrays(layouts)),
        at(out.each_element(layouts.back())),
        total(out.variable(value_type(dtype), "0")) {}

  Code element(std::size_t operand, const Codes& position) {
    const Code offset = out.offset(position, layouts[operand].strides);
    return out.define(value_type(layouts[operand].dtype()), arrays[operand].load(offset));
  }

  void add(const Code& term) {
    out.add("{} = {};", total, mapped(Opcode::kAdd, dtype, {total, term}));
  }

  void add_product(const Codes& first, const Codes& second) {
    const Codes factors = {element(0, first), element(1, second)};
    add(mapped(Opcode::kMultiply, dtype, factors));
  }

  Pass finish(int open_loops) {
    out.close(open_loops);
    out.add(arrays.back().store(out.offset(at, layouts.back().strides), total));
    return out.finish();
  }

  Writer out;
  Layouts layouts;
  DType dtype;
  std::vector<Array> arrays;
  Codes at;
  Code total;
};

Codes with_channels(Code first, Code second, Codes position) {
  position[0] = std::move(first);
  position[1] = std::move(second);
  return position;
}

// The positions of one tap, each with all the axes of its array.
struct Tap {
  Codes result;
  Codes weight;
  Codes data;
};

// Finds the tap's place in the data along one axis, and skips it if that is padding.
void place_in_data(Writer& out, const ir::Window& window, const Shape& data, int axis, Tap& tap) {
  const int own = axis + 2;
  out.reach(data[own] + window.pad_begin[axis] + window.pad_end[axis]);
  const Code start = text("{} * {}", tap.result[own], out.number(window.stride[axis]));
  const Code step = text("{} * {}", tap.weight[own], out.number(window.dilation[axis]));
  tap.data[own] =
      out.define("I", text("{} - {} + {}", start, out.number(window.pad_begin[axis]), step));
  out.add("if ({0} < 0 || {0} >= {1}) continue;", tap.data[own], out.number(data[own]));
}

// These three open a loop for each axis of the window.

Tap each_tap_of_result(Writer& out, const ir::Window& window, const Shape& data, const Codes& at) {
  Tap tap = {at, at, at};
  for (int axis = 0; axis < window.rank(); ++axis) {
    tap.weight[axis + 2] = out.loop(window.size[axis]);
    place_in_data(out, window, data, axis, tap);
  }
  return tap;
}

Tap each_tap_of_weight(Writer& out, const ir::Window& window, const Shape& data,
                       const Shape& result, const Codes& at) {
  Tap tap = {at, at, at};
  for (int axis = 0; axis < window.rank(); ++axis) {
    tap.result[axis + 2] = out.loop(result[axis + 2]);
    place_in_data(out, window, data, axis, tap);
  }
  return tap;
}

Tap each_tap_of_data(Writer& out, const ir::Window& window, const Shape& data, const Shape& result,
                     const Codes& at) {
  Tap tap = {at, at, at};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int own = axis + 2;
    out.reach(data[own] + window.pad_begin[axis] + window.pad_end[axis]);
    const Code stride = out.number(window.stride[axis]);
    const Code dilation = out.number(window.dilation[axis]);
    const Code padded =
        out.define("I", text("{} + {}", at[own], out.number(window.pad_begin[axis])));
    const Code y = tap.result[own] = out.variable(
        "I", text("smaller<I>({} / {}, {})", padded, stride, out.number(result[own] - 1)));
    const Code distance = text("({} - {} * {})", padded, y, stride);
    out.add("for (; {0} >= 0 && {1} < {2}; --{0}) {{", y, distance, out.number(window.span(axis)));
    tap.weight[own] = out.define("I", text("{} / {}", distance, dilation));
    out.add("if ({} * {} != {}) continue;", tap.weight[own], dilation, distance);
  }
  return tap;
}

Code pixel_number(Writer& out, const Codes& position, const Shape& data) {
  return out.offset(position,
                    Layout::row_major({DType::kInt64, data}).strides.with(0, 0).with(1, 0));
}

// Finds the first maximum in the thread's window of the first operand. The total becomes what
// `value` returns for its position, and stays `otherwise` if the window has only padding.
Pass at_maximum(SumWriter& sum, const ir::Window& window, double otherwise,
                FunctionRef<Code(const Codes& position)> value) {
  Writer& out = sum.out;
  const Layout& data = sum.layouts[0];
  out.add("{} = {};", sum.total, out.constant(sum.layouts.back().dtype(), otherwise));
  const Code is_first = out.variable("bool", "true");
  const Code best = out.variable(value_type(data.dtype()), "0");
  const Tap tap = each_tap_of_result(out, window, data.shape(), sum.at);
  const Code x = sum.element(0, tap.data);
  out.add("if ({0} || {1} > {2} || ({1} != {1} && {2} == {2})) {{", is_first, x, best);
  out.add("{} = false;", is_first);
  out.add("{} = {};", best, x);
  out.add("{} = {};", sum.total, value(tap.data));
  return sum.finish(window.rank() + 1);
}

}  // namespace

Pass matmul_pass(const KernelRequest& request) {
  SumWriter sum({request.inputs[0], request.inputs[1], request.outputs[0]});
  Codes left = sum.at;
  Codes right = sum.at;
  left.back() = right[right.size() - 2] = sum.out.loop(request.inputs[0].shape().back());
  sum.add_product(left, right);
  return sum.finish(1);
}

Pass conv_pass(const ir::Conv& p, const KernelRequest& request) {
  using enum ir::Conv::Role;
  SumWriter sum({request.inputs[0], request.inputs[1], request.outputs[0]});
  Writer& out = sum.out;
  const Codes& at = sum.at;
  const Shape& result =
      sum.layouts[p.role == kForward ? 2 : (p.role == kDataGradient ? 0 : 1)].shape();
  const Code filters = out.number(result[1] / p.groups);
  const Code channels = out.number(p.data_shape[1] / p.groups);
  // The channel or filter `inner` of the convolution group that `other` is in. A group has `others`
  // of the one kind and `own` of the other.
  const auto in_group = [&](const Code& other, const Code& others, const Code& own,
                            const Code& inner) {
    return out.define("I", text("{} / {} * {} + {}", other, others, own, inner));
  };
  if (p.role == kForward) {
    const Tap tap = each_tap_of_result(out, p.window, p.data_shape, at);
    const Code channel = out.loop(p.data_shape[1] / p.groups);
    sum.add_product(with_channels(at[0], in_group(at[1], filters, channels, channel), tap.data),
                    with_channels(at[1], channel, tap.weight));
  } else if (p.role == kDataGradient) {
    const Tap tap = each_tap_of_data(out, p.window, p.data_shape, result, at);
    const Code filter = in_group(at[1], channels, filters, out.loop(result[1] / p.groups));
    sum.add_product(with_channels(at[0], filter, tap.result),
                    with_channels(filter, text("({} % {})", at[1], channels), tap.weight));
  } else {
    const Code image = out.loop(p.data_shape[0]);
    const Tap tap = each_tap_of_weight(out, p.window, p.data_shape, result, at);
    sum.add_product(with_channels(image, in_group(at[0], filters, channels, at[1]), tap.data),
                    with_channels(image, at[0], tap.result));
  }
  return sum.finish(p.window.rank() + 1);
}

Pass pool_pass(const ir::Pool& p, const KernelRequest& request) {
  Layouts operands = request.inputs;
  operands.push_back(request.outputs[0]);
  SumWriter sum(operands);
  if (p.op == ir::Reduction::kSum) {
    sum.add(
        sum.element(0, each_tap_of_result(sum.out, p.window, operands[0].shape(), sum.at).data));
    return sum.finish(p.window.rank());
  }
  const std::size_t last_input = request.inputs.size() - 1;
  return at_maximum(sum, p.window, last_input == 0 ? lowest_of(operands[0].dtype()) : 0,
                    [&](const Codes& position) { return sum.element(last_input, position); });
}

// For kMax, a first pass notes the pixel at which each window has its maximum.
KernelPointer unpool_kernel(const ir::Unpool& p, const KernelRequest& request) {
  const Layout& pooled = request.inputs[0];
  const Layout& result = request.outputs[0];
  if (p.op == ir::Reduction::kSum) {
    SumWriter sum({pooled, result});
    const Tap tap = each_tap_of_data(sum.out, p.window, p.data_shape, pooled.shape(), sum.at);
    sum.add(sum.element(0, tap.result));
    return kernel_of(sum.finish(p.window.rank()));
  }
  const Layout pixels = Layout::dense({DType::kInt64, pooled.shape()}, result.order());
  SumWriter search({request.inputs[1], pixels});
  const Pass find = at_maximum(search, p.window, -1, [&](const Codes& position) {
    return pixel_number(search.out, position, p.data_shape);
  });

  SumWriter sum({pooled, pixels, result});
  const Code own = sum.out.define("I", pixel_number(sum.out, sum.at, p.data_shape));
  const Tap tap = each_tap_of_data(sum.out, p.window, p.data_shape, pooled.shape(), sum.at);
  sum.out.add("if ({} != {}) continue;", sum.element(1, tap.result), own);
  sum.add(sum.element(0, tap.result));
  KernelSpec spec = {[find, spread = sum.finish(p.window.rank())](const Launch& launch) {
    find(launch.stream, {launch.inputs[1], launch.scratch});
    spread(launch.stream, {launch.inputs[0], launch.scratch, launch.outputs[0]});
  }};
  spec.scratch.add(pixels.type.size_bytes());
  return kernel_of(std::move(spec));
}

}  // namespace emmex::cuda

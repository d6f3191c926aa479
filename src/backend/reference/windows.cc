// The reference back end's convolution and pooling.

#include <algorithm>
#include <optional>

#include "backend/reference/table.h"
#include "base/element.h"

namespace emmex::backend::reference {
namespace {

using ir::Opcode;

// Visits the window of one result element: each tap that is not in the padding, with its position
// in the data.
void for_each_tap(const ir::Window& window, const Shape& data_shape, const Shape& result_position,
                  FunctionRef<void(const Shape& tap, const Shape& data_position)> visit) {
  Shape position = result_position;
  const auto start_of = [&](int axis) {
    return result_position[axis + 2] * window.stride[axis] - window.pad_begin[axis];
  };
  // Nearly all of a window may be in the padding, so those taps are not even counted.
  const auto taps_before = [&](int axis, std::int64_t place) {
    const std::int64_t step = window.dilation[axis];
    return std::clamp<std::int64_t>((place - start_of(axis) + step - 1) / step, 0,
                                    window.size[axis]);
  };
  Shape first;
  Shape counts;
  for (int axis = 0; axis < window.rank(); ++axis) {
    first.push_back(taps_before(axis, 0));
    counts.push_back(taps_before(axis, data_shape[axis + 2]) - first.back());
  }
  Shape tap = first;
  for_each_position(counts, [&](const Shape& at) {
    for (int axis = 0; axis < window.rank(); ++axis) {
      tap[axis] = first[axis] + at[axis];
      position[axis + 2] = start_of(axis) + tap[axis] * window.dilation[axis];
    }
    visit(tap, position);
  });
}

std::optional<std::int64_t> index_of_maximum(const ir::Window& window, const Table& data,
                                             const Shape& result_position) {
  std::optional<std::int64_t> best;
  for_each_tap(window, data.shape(), result_position, [&](const Shape&, const Shape& position) {
    if (!best || beats(ir::Reduction::kMax, data.type.dtype, data[position], data.cells[*best])) {
      best = data.index_of(position);
    }
  });
  return best;
}

void add_to(Number& total, DType dtype, Number x) {
  total = compute(Opcode::kAdd, dtype, total, x);
}

}  // namespace

void evaluate(const ir::Conv& p, Tables in, Table& out) {
  using enum ir::Conv::Role;
  if (in[0].cells.empty() || in[1].cells.empty()) return;
  const Table& data = p.role == kDataGradient ? out : in[0];
  const Table& weight = p.role == kWeightGradient ? out : in[1];
  const Table& result = p.role == kForward ? out : in[p.role == kDataGradient ? 0 : 1];
  const DType dtype = out.type.dtype;
  const auto add_product = [&](std::int64_t target, std::int64_t a, std::int64_t b) {
    add_to(out.cells[target], dtype,
           compute(Opcode::kMultiply, dtype, in[0].cells[a], in[1].cells[b]));
  };
  const std::int64_t channels = weight.shape()[1];
  const std::int64_t taps = p.window.size.size();
  const std::int64_t pixels = data.shape().axes(2, data.shape().rank()).size();
  const Table window({dtype, p.window.size});

  for_each_position(result.shape(), [&](const Shape& at) {
    const std::int64_t y = result.index_of(at);
    const std::int64_t first_channel = at[1] / (result.shape()[1] / p.groups) * channels;
    for_each_tap(p.window, data.shape(), at, [&](const Shape& tap, const Shape& position) {
      std::int64_t x = data.index_of(position) + (first_channel - at[1]) * pixels;
      std::int64_t w = at[1] * channels * taps + window.index_of(tap);
      for (std::int64_t channel = 0; channel < channels; ++channel, x += pixels, w += taps) {
        if (p.role == kForward) add_product(y, x, w);
        if (p.role == kDataGradient) add_product(x, y, w);
        if (p.role == kWeightGradient) add_product(w, x, y);
      }
    });
  });
}

void evaluate(const ir::Pool& p, Tables in, Table& out) {
  const DType dtype = out.type.dtype;
  for_each_position(out.shape(), [&](const Shape& at) {
    if (p.op == ir::Reduction::kSum) {
      for_each_tap(p.window, in[0].shape(), at, [&](const Shape&, const Shape& position) {
        add_to(out[at], dtype, in[0][position]);
      });
    } else if (const auto best = index_of_maximum(p.window, in[0], at)) {
      out[at] = in.back().cells[*best];
    } else if (in.size() == 1) {
      out[at] = number_of(dtype, lowest_of(dtype));
    }
  });
}

void evaluate(const ir::Unpool& p, Tables in, Table& out) {
  const DType dtype = out.type.dtype;
  for_each_position(in[0].shape(), [&](const Shape& at) {
    if (p.op == ir::Reduction::kSum) {
      for_each_tap(p.window, out.shape(), at, [&](const Shape&, const Shape& position) {
        add_to(out[position], dtype, in[0][at]);
      });
    } else if (const auto best = index_of_maximum(p.window, in[1], at)) {
      add_to(out.cells[*best], dtype, in[0][at]);
    }
  });
}

}  // namespace emmex::backend::reference

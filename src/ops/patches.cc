// Sliding-window operators: im2col, col2im and Correlation.

#include "emmex/ops/patches.h"

#include "ops/limits.h"
#include "ops/window.h"

namespace emmex::ops {
namespace {

using op::Col2Im;
using op::Correlation;

// For each tap and each position of the window, where it lies in a flattened, padded plane.
Value tap_places(ir::Graph& graph, const ir::Window& window, const Shape& data) {
  const Shape shape = window.size.followed_by(positions_over(window, data));
  Value place = constant(graph, {DType::kInt64, {}}, 0);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto along = [&](int at, std::int64_t step) {
      return positions(graph, shape, at, DType::kInt64) * static_cast<double>(step);
    };
    place = place * static_cast<double>(data[axis + 2] + 2 * window.pad_begin[axis]) +
            along(axis, window.dilation[axis]) + along(window.rank() + axis, window.stride[axis]);
  }
  return reshape(place, {window.size.size(), shape.size() / window.size.size()});
}

Value padded_planes(Value x, const ir::Window& window) {
  const Shape padding = Shape{0, 0}.followed_by(window.pad_begin);
  return pad(x, padding, padding);
}

Value flat_planes(Value x) {
  return reshape(x, {x.dim(0), x.dim(1), x.shape().axes(2, x.rank()).count()});
}

// Turns an axis into the window's positions along it, and puts its taps first among the window's.
// A few taps are strided copies, and many a gather.
Value unfolded(Value x, const ir::Window& window, int axis, const Dim& count) {
  constexpr std::int64_t kMostCopies = 8;
  const int own = x.rank() - window.rank() + axis;
  if (window.size[axis] > kMostCopies) {
    const Shape shape = {window.size[axis], count};
    const auto along = [&](int at, std::int64_t step) {
      return positions(x.graph(), shape, at, DType::kInt64) * static_cast<double>(step);
    };
    return move_axis(take(x, along(0, window.dilation[axis]) + along(1, window.stride[axis]), own),
                     own, 2);
  }
  ir::Slice slice = {Shape::filled(x.rank(), 0),
                     Shape::filled(x.rank(), 1).with(own, window.stride[axis]),
                     x.shape().with(own, count)};
  Values taps;
  for (std::int64_t tap = 0; tap < window.size[axis]; ++tap) {
    slice.begin.set(own, tap * window.dilation[axis]);
    taps.push_back(ir::apply(slice, {x}));
  }
  return stack(taps, 2);
}

Value lower_im2col(const op::Im2Col& p, Inputs& in) {
  const ir::Window window = window_of(p.kernel, p.stride, p.dilate, p.pad);
  check_rank(in[0], window.rank() + 2, "data");
  const Shape counts = positions_over(window, in[0].shape());
  Value x = padded_planes(in[0], window);
  // Strided copies of such short lines would take longer than one gather.
  if (!counts.is_symbolic() && counts.back() < 12) {
    return reshape(take(flat_planes(x), tap_places(in.graph(), window, in[0].shape()), 2),
                   {x.dim(0), x.dim(1) * window.size.count(), counts.count()});
  }
  for (int axis = window.rank() - 1; axis >= 0; --axis)
    x = unfolded(x, window, axis, counts.dim(axis));
  return reshape(x, {x.dim(0), x.shape().axes(1, window.rank() + 2).count(), counts.count()});
}

Value lower_col2im(const Col2Im& p, Inputs& in) {
  const ir::Window window = window_of(p.kernel, p.stride, p.dilate, p.pad);
  check_rank(in[0], 3, "data");
  const Shape& s = in[0].shape();
  const Shape shape = Shape{s[0], s[1] / p.kernel.size()}.followed_by(p.output_size);
  check_limits(shape);
  if (p.output_size.rank() != window.rank() || s[1] % p.kernel.size() != 0 ||
      s[2] != positions_over(window, shape).size()) {
    fail("data {} doesn't hold the patches of kernel {} over output_size {}", s, p.kernel,
         p.output_size);
  }
  const Value zeros = padded_planes(constant(in.graph(), {in[0].dtype(), shape}, 0), window);
  const Value places = flat(tap_places(in.graph(), window, shape));
  const Value sums = scatter_add(flat_planes(zeros), places,
                                 reshape(in[0], {s[0], shape[1], places.shape()[0]}), 2);
  return ir::apply(
      ir::Slice{Shape{0, 0}.followed_by(window.pad_begin), Shape::filled(shape.rank(), 1), shape},
      {reshape(sums, zeros.shape())});
}

Value lower_correlation(const Correlation& p, Inputs& in) {
  check_rank(in[0], 4, "data1");
  if (in[0].shape() != in[1].shape())
    fail("data1 {} and data2 {} must have one shape", in[0].shape(), in[1].shape());
  if (p.kernel_size % 2 == 0) fail("kernel_size is {}, but must be odd", p.kernel_size);
  const Shape padding = {0, 0, p.pad_size, p.pad_size};
  const Value first = pad(widened(in[0]), padding, padding);
  const Value second = pad(widened(in[1]), padding, padding);
  const std::int64_t margin = p.max_displacement;
  const Shape inner =
      first.shape().with(2, first.dim(2) - 2 * margin).with(3, first.dim(3) - 2 * margin);
  if (inner.dim(2) < p.kernel_size || inner.dim(3) < p.kernel_size)
    fail("the kernel and the displacement don't fit data {}", in[0].shape());
  const auto shifted = [&](Value x, std::int64_t down, std::int64_t right) {
    return ir::apply(ir::Slice{{0, 0, margin + down, margin + right}, {1, 1, 1, 1}, inner}, {x});
  };
  const Value still = shifted(first, 0, 0);
  const std::int64_t reach = margin / p.stride2 * p.stride2;
  check_unrolled(Shape::filled(2, 2 * reach / p.stride2 + 1).size(), "displacements");
  Values planes;
  for (std::int64_t down = -reach; down <= reach; down += p.stride2) {
    for (std::int64_t right = -reach; right <= reach; right += p.stride2) {
      const Value moved = shifted(second, down, right);
      planes.push_back(
          mean(p.is_multiply ? still * moved : maximum(still - moved, moved - still), {1}));
    }
  }
  const ir::Window window =
      window_of({p.kernel_size, p.kernel_size}, {p.stride1, p.stride1}, {}, {});
  return ir::apply(ir::Pool{ir::Reduction::kSum, window}, {concatenate(planes, 1)}) /
         static_cast<double>(window.size.size());
}

}  // namespace

void add_patches_ops(Registry& ops) {
  constexpr double kMaxDistance = 1 << 20;
  ops.add(op::im2col,
          {.doc = "A column for each position of a window, with the channels and taps under it.",
           .params = window_params<op::Im2Col>(),
           .lower = lower_im2col});
  ops.add(op::col2im, {.doc = "Adds each column to the place that im2col takes it from.",
                       .params = Params{required(&Col2Im::output_size, "output_size",
                                                 "The result's dimensions after the channels.")
                                            .at_least(1)} +
                                 window_params<Col2Im>(),
                       .lower = lower_col2im});
  ops.add(op::correlation,
          {.doc = "Compares each patch of data1 with the nearby patches of data2.",
           .inputs = {"data1", "data2"},
           .outputs = [] { return Outputs{{"output"}, {"tmp1", true}, {"tmp2", true}}; },
           .params =
               {param(&Correlation::kernel_size, "kernel_size", "The patches' side.").at_least(1),
                param(&Correlation::max_displacement, "max_displacement",
                      "How far apart two patches may be.")
                    .at_least(0)
                    .at_most(kMaxDistance),
                param(&Correlation::stride1, "stride1", "The step between patches of data1.")
                    .at_least(1),
                param(&Correlation::stride2, "stride2", "The step between displacements.")
                    .at_least(1)
                    .at_most(kMaxDistance),
                param(&Correlation::pad_size, "pad_size", "The padding on each side.").at_least(0),
                param(&Correlation::is_multiply, "is_multiply",
                      "Average products, not absolute differences.")},
           .types = floating_types,
           .lower = lower_correlation});
}

}  // namespace emmex::ops

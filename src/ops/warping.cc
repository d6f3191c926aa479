// Operators that sample images between pixels: grid sampling and the deformable layers.

#include "emmex/ops/warping.h"

#include "ops/bilinear.h"
#include "ops/sources.h"
#include "ops/window.h"

namespace emmex::ops {
namespace {

using op::GridGenerator;
using op::SpatialTransformer;
using Modulated = op::ModulatedDeformableConvolution;
using Regions = op::DeformablePSROIPooling;

Value affine_grid(Value numbers, const Shape& size) {
  if (size.rank() != 2 || size.size() == 0)
    fail("target_shape is {}, but must be a height and a width", size);
  const Value matrices = reshape(widened(numbers), {numbers.dim(0), 2, 3, 1});
  const auto column = [&](std::int64_t index) { return slice_axis(matrices, 2, index, index + 1); };
  const auto across = [&](int axis) {
    return along_axis(
        cast(evenly_spaced(numbers.graph(), -1, 1, size[axis], true), matrices.dtype()), axis + 2,
        4);
  };
  return column(0) * across(1) + column(1) * across(0) + column(2);
}

Value lower_grid(const GridGenerator& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (p.transform_type == op::GridType::kAffine) {
    if (shape.rank() != 2 || shape[1] != 6) fail("data is {}, but must be (batch, 6)", shape);
    return affine_grid(in[0], p.target_shape);
  }
  if (shape.rank() != 4 || shape[1] != 2)
    fail("data is {}, but must be (batch, 2, height, width)", shape);
  const Value flow = widened(in[0]);
  const auto moved = [&](std::int64_t channel, int axis) {
    return (slice_axis(flow, 1, channel, channel + 1) +
            positions(in.graph(), shape, axis, flow.dtype())) /
               (static_cast<double>(shape[axis] - 1) / 2) -
           1;
  };
  return concatenate({moved(0, 3), moved(1, 2)}, 1);
}

Value sampled(Value images, Value grid) {
  check_rank(images, 4, "data");
  const Shape& shape = grid.shape();
  if (shape.rank() != 4 || grid.dim(0) != images.dim(0) || shape[1] != 2)
    fail("grid is {}, but must be ({}, 2, height, width)", shape, images.shape()[0]);
  const Planes planes = planes_of(images, images.shape().axes(0, 2));
  const Value places = reshape(widened(grid), {grid.dim(0), 2, grid.dim(2) * grid.dim(3)}) + 1;
  return reshape(interpolated(planes, slice_axis(places, 1, 1, 2) * ((planes.height - 1) / 2),
                              slice_axis(places, 1, 0, 1) * ((planes.width - 1) / 2)),
                 shape.with(1, images.shape()[1]));
}

void infer_transformer(const SpatialTransformer& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const Shape data = s.with_rank(0, 4);
  s.unify(1, {data[0], 6});
  s.unify(s.output(), data.axes(0, 2).followed_by(p.target_shape));
}

template <class P>
void infer_deformable(const P& p, Shapes& s) {
  if (p.kernel.rank() != 2 || p.layout.value_or(op::Layout::kNCHW) != op::Layout::kNCHW)
    fail("only a kernel of 2 axes in the layout NCHW is supported");
  if (!p.no_bias) s.unify("bias", {p.num_filter});
  if (!s[0].has_rank()) return;
  const Shape data = s.with_rank(0, 4);
  if (p.num_filter % p.num_group != 0 ||
      (data[1] > 0 && (data[1] % p.num_group != 0 || data[1] % p.num_deformable_group != 0))) {
    fail("the groups must divide the {} channels and num_filter={}", data[1], p.num_filter);
  }
  const Shape places = positions_over(window_of(p.kernel, p.stride, p.dilate, p.pad), data);
  const std::int64_t taps = p.kernel.followed_by({p.num_deformable_group, 2}).size() / 2;
  s.unify("offset", Shape{data[0], 2 * taps}.followed_by(places));
  if (std::is_same_v<P, Modulated>) s.unify("mask", Shape{data[0], taps}.followed_by(places));
  s.unify("weight",
          Shape{p.num_filter, data[1] < 0 ? kUnknownDimension : data[1] / p.num_group}.followed_by(
              p.kernel));
  s.unify(s.output(), Shape{data[0], p.num_filter}.followed_by(places));
}

// Deformable convolution v1 cuts off at the top and left edges, and extends the others by a pixel.
template <class P>
Value lower_deformable(const P& p, Inputs& in) {
  constexpr double kOutside = -2;
  constexpr bool kIsModulated = std::is_same_v<P, Modulated>;
  const Shape& data = in[0].shape();
  const Shape& result = in.output_shape();
  const ir::Window window = window_of(p.kernel, p.stride, p.dilate, p.pad);
  const Shape taps = {p.kernel[0], p.kernel[1], result[2], result[3]};
  const Shape places = {data[0], p.num_deformable_group, 1, taps.size()};
  const Value offsets = reshape(
      widened(in[1]), {data[0], p.num_deformable_group, taps[0], taps[1], 2, taps[2], taps[3]});
  const auto coordinate = [&](int axis) {
    const auto along = [&](int at, const Shape& steps) {
      return positions(in.graph(), taps, at, offsets.dtype()) * static_cast<double>(steps[axis]);
    };
    return reshape(along(axis, window.dilation) + along(axis + 2, window.stride) -
                       static_cast<double>(window.pad_begin[axis]) + index_axis(offsets, 4, axis),
                   places);
  };
  const Planes planes =
      planes_of(in[0], {data[0], p.num_deformable_group, data[1] / p.num_deformable_group});
  const Value y = coordinate(0);
  const Value x = coordinate(1);
  const Value columns =
      kIsModulated
          ? interpolated(planes, y, x) * reshape(widened(in[2]), places)
          : interpolated(planes,
                         where((y >= 0) & (x >= 0) & (y < planes.height) & (x < planes.width),
                               minimum(y, planes.height - 1), kOutside),
                         minimum(x, planes.width - 1));
  const Value filters = widened(in[kIsModulated ? 3 : 2]);
  const Shape shape = {data[0], filters.shape().without(0).size() * p.num_group, result[2],
                       result[3]};
  const Value convolved = ir::apply(
      ir::Conv{ir::Conv::Role::kForward, window_of({1, 1}, {}, {}, {}), p.num_group, shape},
      {reshape(columns, shape), reshape(filters, {p.num_filter, shape[1] / p.num_group, 1, 1})});
  return p.no_bias ? convolved : convolved + along_axis(widened(in.values().back()), 1, 4);
}

template <class P>
void add_deformable(Registry& ops, op::Function<P> name, std::string_view doc,
                    std::vector<InputRule> inputs, const Params& own) {
  inputs.insert(inputs.end(), {weight("weight"), unless(&P::no_bias, weight("bias"))});
  ops.add(
      name,
      {.doc = doc,
       .inputs = inputs,
       .params =
           window_params<P>() +
           Params{required(&P::num_filter, "num_filter", "The output's channels.").at_least(1),
                  param(&P::num_group, "num_group", "The number of independent groups of channels.")
                      .at_least(1),
                  param(&P::num_deformable_group, "num_deformable_group",
                        "The number of groups of channels with offsets of their own.")
                      .at_least(1),
                  param(&P::workspace, "workspace", kNoEffect),
                  param(&P::no_bias, "no_bias", "Leave the bias input out.")} +
           own + Params{layout_param(&P::layout)},
       .infer = infer_deformable<P>,
       .types = floating_types,
       .lower = lower_deformable<P>});
}

// Everything broadcasts to (region, channel, bin row, bin column, sample row, sample column).
Value lower_deformable_regions(const Regions& p, Inputs& in) {
  const Shape& data = in[0].shape();
  const std::int64_t parts = p.part_size > 0 ? p.part_size : p.pooled_size;
  if (data.rank() != 4 || data[1] != Shape{p.output_dim, p.group_size, p.group_size}.size() ||
      in[1].rank() != 2 || in[1].shape()[1] != 5) {
    fail("data {} needs output_dim * group_size^2 channels, and rois {} 5 columns", data,
         in[1].shape());
  }
  const Shape shape = {in[1].dim(0),  p.output_dim,      p.pooled_size,
                       p.pooled_size, p.sample_per_part, p.sample_per_part};
  const std::int64_t classes = p.no_trans || in[2].rank() != 4 ? 1 : in[2].shape()[1] / 2;
  if (!p.no_trans && (classes == 0 || p.output_dim % classes != 0 ||
                      in[2].shape() != Shape{shape.dim(0), 2 * classes, parts, parts})) {
    fail("trans is {}, but must be ({}, 2 * classes, {}, {}) with classes that divide output_dim",
         in[2].shape(), shape[0], parts, parts);
  }
  const Planes planes = planes_of(in[0], {});
  const DType dtype = planes.pixels.dtype();
  const auto bins = static_cast<double>(p.pooled_size);
  const auto index = [&](int axis) { return positions(in.graph(), shape, axis, DType::kInt64); };
  const auto column = [&](std::int64_t at) {
    return along_axis(index_axis(widened(stop_gradient(in[1])), 1, at), 0, shape.rank());
  };
  // `which` is 0 for x and 1 for y.
  const auto coordinate = [&](int which) {
    const Value start = ir::round(column(1 + which)) * p.spatial_scale - 0.5;
    const Value side =
        maximum((ir::round(column(3 + which)) + 1) * p.spatial_scale - 0.5 - start, 0.1);
    Value share = (cast(index(3 - which), dtype) +
                   cast(index(5 - which), dtype) / static_cast<double>(p.sample_per_part)) /
                  bins;
    if (!p.no_trans) {
      const Value part = iota(in.graph(), p.pooled_size) * static_cast<double>(parts) / bins;
      const Value shifts =
          index_axis(reshape(widened(in[2]), {shape.dim(0), classes, 2, parts, parts}), 2, which);
      share =
          share + reshape(repeat(take(take(shifts, part, 2), part, 3), 1, p.output_dim / classes),
                          ir::reduced(shape, {4, 5})) *
                      p.trans_std;
    }
    return broadcast_to(start + share * side, shape);
  };
  const Value x = coordinate(0);
  const Value y = coordinate(1);
  const auto groups = static_cast<double>(p.group_size);
  const Value channel =
      (index(1) * groups + index(2) * groups / bins) * groups + index(3) * groups / bins;
  const Value first = (cast(column(0), DType::kInt64) * static_cast<double>(data[1]) + channel) *
                      (planes.height * planes.width);
  const Value values =
      interpolated_from(planes, flat(clamp(y, 0, planes.height - 1)),
                        flat(clamp(x, 0, planes.width - 1)), flat(broadcast_to(first, shape)));
  const Value counts = cast(
      (x >= -0.5) & (x <= planes.width - 0.5) & (y >= -0.5) & (y <= planes.height - 0.5), dtype);
  return reshape(sum(reshape(values, shape) * counts, {4, 5}) / maximum(sum(counts, {4, 5}), 1),
                 shape.axes(0, 4));
}

}  // namespace

void add_warping_ops(Registry& ops) {
  constexpr std::string_view kSizeDoc = "The height and width of an affine grid.";
  ops.add(
      op::grid_generator,
      {.doc = "The grid for BilinearSampler, from affine maps or from an optical flow.",
       .outputs = [] { return Outputs{{"output"}, {"grid_dst", true}}; },
       .params = {required(&GridGenerator::transform_type, "transform_type", "What the data holds.")
                      .one_of({"affine", "warp"}),
                  param(&GridGenerator::target_shape, "target_shape", kSizeDoc).at_least(0)},
       .types = floating_types,
       .lower = lower_grid});
  ops.add(
      op::bilinear_sampler,
      {.doc =
           "Reads images at the x and y of a grid, which run from -1 to 1; outside they are zero.",
       .inputs = {"data", "grid"},
       .outputs = [] { return Outputs{{"output"}, {"tmp", true}}; },
       .params = {param(&op::BilinearSampler::cudnn_off, "cudnn_off", kNoEffect)},
       .types = floating_types,
       .lower = [](Inputs& in) { return sampled(in[0], in[1]); }});
  ops.add(
      op::spatial_transformer,
      {.doc = "Warps each image by an affine map.",
       .inputs = {"data", "loc"},
       .outputs = [] { return Outputs{{"output"}, {"grid_dst", true}, {"grid_src", true}}; },
       .params = {param(&SpatialTransformer::target_shape, "target_shape", kSizeDoc).at_least(0),
                  required(&SpatialTransformer::transform_type, "transform_type",
                           "The kind of map.")
                      .one_of({"affine"}),
                  required(&SpatialTransformer::sampler_type, "sampler_type", "The interpolation.")
                      .one_of({"bilinear"}),
                  param(&SpatialTransformer::cudnn_off, "cudnn_off", kNoEffect)},
       .infer = infer_transformer,
       .types = floating_types,
       .lower = [](const SpatialTransformer& p,
                   Inputs& in) { return sampled(in[0], affine_grid(in[1], p.target_shape)); }});
  add_deformable(ops, op::deformable_convolution,
                 "A convolution each of whose taps is moved by an offset.", {"data", "offset"}, {});
  add_deformable(ops, op::modulated_deformable_convolution,
                 "A convolution each of whose taps is moved by an offset and scaled by a mask.",
                 {"data", "offset", "mask"},
                 {param(&Modulated::im2col_step, "im2col_step", kNoEffect)});
  ops.add(
      op::deformable_psroi_pooling,
      {.doc = "Position-sensitive pooling of regions whose bins are moved by offsets.",
       .inputs = {"data", "rois", unless(&Regions::no_trans, "trans")},
       .outputs = [] { return Outputs{{"output"}, {"top_count", true}}; },
       .params =
           {required(&Regions::spatial_scale, "spatial_scale",
                     "Turns the regions' coordinates into the data's."),
            required(&Regions::output_dim, "output_dim", "The output's channels.").at_least(1),
            required(&Regions::group_size, "group_size", "The side of the grid of channel groups.")
                .at_least(1),
            required(&Regions::pooled_size, "pooled_size", "The output's side.").at_least(1),
            param(&Regions::part_size, "part_size",
                  "The side of the grid of offsets; 0 for pooled_size.")
                .at_least(0),
            param(&Regions::sample_per_part, "sample_per_part",
                  "The samples along each side of a bin.")
                .at_least(1),
            param(&Regions::trans_std, "trans_std", "Scales the offsets."),
            param(&Regions::no_trans, "no_trans", "Leave the offsets out.")},
       .types = floating_types,
       .lower = lower_deformable_regions});
}

}  // namespace emmex::ops

// Operators that split an array along an axis.

#include <algorithm>

#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::SliceChannel;
using op::Split;

constexpr std::string_view kSqueezeDoc = "Remove the axis, which must be left with size 1.";

void infer_split(const SliceChannel& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(p.axis, s[0]);
  const bool squeezes = p.squeeze_axis && s[0].rank() > 1;
  if (p.squeeze_axis) s.unify(0, s[0].with(axis, p.num_outputs));
  if (s[0].dim(axis) > 0 && s[0].dim(axis) % p.num_outputs != 0) {
    fail("axis {} of shape {} can't be split into {} equal parts", axis, s[0], p.num_outputs);
  }
  const Shape part =
      s[0].with(axis, s[0].dim(axis) < 0 ? kUnknownDimension : s[0].dim(axis) / p.num_outputs);
  for (int port = s.output(); port < s.port_count(); ++port) {
    s.unify(port, squeezes ? part.without(axis) : part);
    const Shape found = squeezes ? s[port].with_inserted(axis, 1) : s[port];
    s.unify(0, found.with(axis, Shape{found.dim(axis), p.num_outputs}.count()));
  }
}

Values lower_split(const SliceChannel& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  const Dim dimension = in[0].dim(axis) / p.num_outputs;
  Values parts;
  for (std::int64_t i = 0; i < p.num_outputs; ++i) {
    parts.push_back(
        reshape(slice_axis(in[0], axis, i * dimension, (i + 1) * dimension), in.output_shape()));
  }
  return parts;
}

// Where the parts begin, and where the last one ends. The first sections may be one longer.
Shape bounds_of(const Split& p, const Dim& dimension) {
  Shape bounds;
  for (std::int64_t i = 0; i < p.sections; ++i)
    bounds.push_back(i * (dimension / p.sections) + min(i, dimension % p.sections));
  for (const std::int64_t index : p.sections > 0 ? Shape() : p.indices) {
    bounds.push_back(clamp(index < 0 ? index + dimension : index, 0, dimension));
  }
  return bounds.followed_by({dimension});
}

Values parts_of(const Split& p, Value x, std::int64_t given_axis) {
  const int axis = checked_axis(given_axis, x.shape());
  const Shape bounds = bounds_of(p, x.dim(axis));
  Values parts;
  for (int i = 0; i + 1 < bounds.rank(); ++i) {
    const Value part = slice_axis(x, axis, bounds.dim(i), max(bounds.dim(i), bounds.dim(i + 1)));
    if (p.squeeze_axis && part.dim(axis) != 1)
      fail("squeeze_axis needs parts of size 1, not {}", part.shape());
    parts.push_back(p.squeeze_axis ? reshape(part, at_least_vector(part.shape().without(axis)))
                                   : part);
  }
  return parts;
}

Outputs split_outputs(const Split& p) {
  if (p.sections == 0 && p.indices.rank() == 0)
    fail("indices or sections must give at least one part");
  return numbered_outputs(p.sections > 0 ? p.sections : p.indices.rank());
}

void add_split(Registry& ops, op::Function<Split> name, Names aliases, std::string_view doc,
               Values (*lower)(const Split&, Inputs&)) {
  ops.add(name, {.aliases = std::move(aliases),
                 .doc = doc,
                 .outputs = split_outputs,
                 .params = {required(&Split::indices, "indices", "Where each part begins."),
                            param(&Split::axis, "axis", "The axis."),
                            param(&Split::squeeze_axis, "squeeze_axis", kSqueezeDoc),
                            param(&Split::sections, "sections",
                                  "If not 0, the number of parts, in place of indices.")
                                .at_least(0)},
                 .lower = lower});
}

}  // namespace

void add_splitting_ops(Registry& ops) {
  ops.add(op::split,
          {.aliases = {"split"},
           .doc = "Splits an axis into equal parts.",
           .outputs = [](const SliceChannel& p) { return numbered_outputs(p.num_outputs); },
           .params = {required(&SliceChannel::num_outputs, "num_outputs", "The number of parts.")
                          .at_least(1),
                      param(&SliceChannel::axis, "axis", "The axis."),
                      param(&SliceChannel::squeeze_axis, "squeeze_axis", kSqueezeDoc)},
           .infer = infer_split,
           .lower = lower_split});
  add_split(ops, op::split_v2, {"_npi_split"}, "Splits an axis at given positions.",
            [](const Split& p, Inputs& in) { return parts_of(p, in[0], p.axis); });
  add_split(ops, op::hsplit, {}, "Splits an axis at given positions; of a vector, its only one.",
            [](const Split& p, Inputs& in) {
              return parts_of(p, in[0], in[0].rank() == 1 ? 0 : p.axis);
            });
  add_split(ops, op::dsplit, {}, "Splits an axis of an array of three or more at given positions.",
            [](const Split& p, Inputs& in) {
              if (in[0].rank() < 3)
                fail(ErrorKind::kValue, "data is {}, but must have at least 3 axes", in[0].shape());
              return parts_of(p, in[0], p.axis);
            });
}

}  // namespace emmex::ops

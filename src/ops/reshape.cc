// MXNet's reshaping operators, which keep the elements in their order.

#include <algorithm>

#include "emmex/ops/layout.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Reshape;

// The special codes in Reshape's `shape`.
constexpr std::int64_t kKeep = 0;
constexpr std::int64_t kInfer = -1;
constexpr std::int64_t kKeepRest = -2;
constexpr std::int64_t kMergeTwo = -3;
constexpr std::int64_t kSplitInTwo = -4;

// Each code takes the next axes of the data.
Shape decoded(const Shape& codes, const Shape& data) {
  int next = 0;
  const auto take = [&] {
    if (next >= data.rank()) fail("shape {} needs more axes than data {} has", codes, data);
    return data.dim(next++);
  };
  Shape result;
  bool has_inferred = false;
  for (int i = 0; i < codes.rank(); ++i) {
    if (codes[i] == kKeep) {
      result.push_back(take());
    } else if (codes[i] == kKeepRest) {
      while (next < data.rank()) result.push_back(take());
    } else if (codes[i] == kMergeTwo) {
      result.push_back(Shape{take(), take()}.count());
    } else if (codes[i] == kSplitInTwo) {
      if (i + 2 >= codes.rank() || std::min(codes[i + 1], codes[i + 2]) < kInfer ||
          std::max(codes[i + 1], codes[i + 2]) < 1) {
        fail("in shape {}, -4 needs two dimensions after it, of which one may be -1", codes);
      }
      const Dim whole = take();
      const Shape parts = completed(codes.axes(i + 1, i + 3), whole);
      if (whole >= 0 && parts.count() != whole)
        fail("an axis of {} can't be split into {}", whole, parts);
      result = result.followed_by(parts);
      i += 2;
    } else {
      if (codes[i] == kInfer && std::exchange(has_inferred, true))
        fail("shape {} has more than one -1", codes);
      result.push_back(codes[i]);
      ++next;
    }
  }
  return result;
}

// The oldest files use target_shape, in which 0 is the dimension to infer.
Shape requested_shape(const Reshape& p, const Shape& data) {
  if (p.shape.rank() > 0)
    return p.reverse ? reversed(decoded(reversed(p.shape), reversed(data)))
                     : decoded(p.shape, data);
  if (p.target_shape.rank() == 0) return Shape::unknown();
  Shape codes;
  for (const std::int64_t dimension : p.target_shape)
    codes.push_back(dimension == 0 ? kInfer : dimension);
  return decoded(p.keep_highest ? codes.with(0, kKeep) : codes, data);
}

void infer_reshape(const Reshape& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  s.unify(s.output(), completed(requested_shape(p, s[0]), s[0].count()));
  const Dim size = s[s.output()].count();
  if (size >= 0 && s[0].is_known() && size != s[0].count()) {
    fail("data {} has {} elements, which don't fit shape {}", s[0], s[0].count(), s[s.output()]);
  }
  if (size > 0) s.unify(0, completed(s[0], size));
}

void infer_flatten(Shapes& s) {
  if (!s[0].has_rank()) return;
  s.unify(s.output(), flattened(s[0]));
  s.equate_axis(0, s.output(), 0);
}

void infer_expand_dims(const op::ExpandDims& p, Shapes& s) {
  if (s[0].has_rank())
    s.unify(1, s[0].with_inserted(checked_axis(p.axis, s[0].followed_by({1})), 1));
  if (s[1].rank() > 1) s.unify(0, s[1].without(checked_axis(p.axis, s[1])));
}

void infer_squeeze(const op::Squeeze& p, Shapes& s) {
  if (!s[0].has_rank() || (!p.axis && !s[0].is_known())) return;
  ir::Axes axes = p.axis ? distinct_axes(*p.axis, s[0]) : ir::all_axes(s[0].rank());
  if (!p.axis) std::erase_if(axes, [&](int axis) { return s[0].dim(axis) != 1; });
  s.unify(0, ir::reduced(s[0], axes));
  s.unify(1, at_least_vector(ir::permuted(s[0], ir::other_axes(s[0].rank(), axes))));
}

template <class P>
Values lower_reshape(const P& /*p*/, Inputs& in) {
  if (!in.output_shape().is_known()) fail("nothing decides the result's shape; give `shape`");
  return {reshape(in[0], in.output_shape())};
}

std::pair<int, int> axis_span(std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
                              const Shape& shape) {
  const auto resolved = [&](std::int64_t bound) {
    return bound < 0 ? bound + shape.rank() : bound;
  };
  const std::int64_t first = resolved(begin.value_or(0));
  const std::int64_t last = resolved(end.value_or(shape.rank()));
  if (first < 0 || first > last || last > shape.rank())
    fail("shape {} has no axes from {} to {}", shape, first, last);
  return {first, last};
}

void infer_reshape_like(const op::ReshapeLike& p, Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  const auto [first, last] = axis_span(p.lhs_begin, p.lhs_end, s[0]);
  const auto [like_first, like_last] = axis_span(p.rhs_begin, p.rhs_end, s[1]);
  const Shape shape = s[0].axes(0, first)
                          .followed_by(s[1].axes(like_first, like_last))
                          .followed_by(s[0].axes(last, s[0].rank()));
  if (shape.is_known() && s[0].is_known() && shape.count() != s[0].count())
    fail("lhs {} doesn't fit shape {}", s[0], shape);
  s.unify(s.output(), shape);
}

}  // namespace

void add_reshape_ops(Registry& ops) {
  ops.add(
      op::reshape,
      {.aliases = {"reshape"},
       .doc = "The same elements under another shape.",
       .params = {param(&Reshape::shape, "shape",
                        "Dimensions, or codes: 0 keeps an axis, -1 infers one, -2 keeps the rest, "
                        "-3 merges two, "
                        "and -4 splits one into the next two items.")
                      .at_least(kSplitInTwo),
                  param(&Reshape::reverse, "reverse", "Read the codes from the right."),
                  param(&Reshape::target_shape, "target_shape",
                        "An older form of shape, in which 0 infers.")
                      .at_least(0),
                  param(&Reshape::keep_highest, "keep_highest",
                        "With target_shape, keep the first axis.")},
       .infer = infer_reshape,
       .lower = lower_reshape<Reshape>});
  ops.add(op::flatten, {.aliases = {"flatten", "_npx_batch_flatten"},
                        .doc = "Merges all axes but the first into one.",
                        .infer = infer_flatten,
                        .lower = lower_reshape<op::NoOptions>});
  ops.add(op::expand_dims,
          {.aliases = {"_npi_expand_dims"},
           .doc = "Inserts an axis of size 1.",
           .params = {required(&op::ExpandDims::axis, "axis", "Its position in the result.")},
           .infer = infer_expand_dims,
           .lower = lower_reshape<op::ExpandDims>});
  ops.add(op::squeeze, {.doc = "Removes axes of size 1.",
                        .params = {param(&op::Squeeze::axis, "axis",
                                         "The axes to remove; by default all that can be.")},
                        .infer = infer_squeeze,
                        .lower = lower_reshape<op::Squeeze>});
  ops.add(op::reshape_like,
          {.aliases = {"_npx_reshape_like"},
           .doc = "Reshapes lhs, or a range of its axes, like rhs or a range of its axes.",
           .inputs = {"lhs", "rhs"},
           .params = {param(&op::ReshapeLike::lhs_begin, "lhs_begin", "The first axis to replace."),
                      param(&op::ReshapeLike::lhs_end, "lhs_end", "The axis to stop before."),
                      param(&op::ReshapeLike::rhs_begin, "rhs_begin",
                            "The first axis to take their place."),
                      param(&op::ReshapeLike::rhs_end, "rhs_end", "The axis to stop before.")},
           .infer = infer_reshape_like,
           .types = free_second_type,
           .lower = lower_reshape<op::ReshapeLike>});
}

}  // namespace emmex::ops

// NumPy's reshaping operators, which keep the elements in their order.

#include <algorithm>

#include "base/collections.h"
#include "emmex/ops/numpy_layout.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using np::CodedReshape;
using op::InputCount;

// The special codes in CodedReshape's shape.
constexpr std::int64_t kKeep = -2;
constexpr std::int64_t kDropOne = -3;
constexpr std::int64_t kKeepRest = -4;
constexpr std::int64_t kMergeTwo = -5;
constexpr std::int64_t kSplitInTwo = -6;

void check_order(const std::string& order) {
  if (order != "C")
    fail(ErrorKind::kNotImplemented, "order is '{}', but only 'C' is supported", order);
}

void unify_reshaped(Shapes& s, const Shape& shape) {
  s.unify(s.output(), completed(shape, s[0].count()));
  if (s[0].is_known() && s[s.output()].count() != s[0].count()) {
    fail("data {} has {} elements, which don't fit shape {}", s[0], s[0].count(), shape);
  }
}

void infer_reshape(const np::Reshape& p, Shapes& s) {
  check_order(p.order);
  unify_reshaped(s, p.newshape);
}

// Each item takes the next axes of the data.
Shape decoded(const Shape& codes, const Shape& data) {
  int next = 0;
  const auto take = [&] {
    if (next >= data.rank()) fail("newshape {} needs more axes than data {} has", codes, data);
    return data.dim(next++);
  };
  Shape result;
  for (int i = 0; i < codes.rank(); ++i) {
    if (codes[i] == kKeep) {
      result.push_back(take());
    } else if (codes[i] == kDropOne) {
      if (take() != 1) fail("in newshape {}, -3 must meet an axis of size 1 in {}", codes, data);
    } else if (codes[i] == kKeepRest) {
      while (next < data.rank()) result.push_back(take());
    } else if (codes[i] == kMergeTwo) {
      result.push_back(Shape{take(), take()}.count());
    } else if (codes[i] == kSplitInTwo) {
      if (i + 2 >= codes.rank() || std::min(codes[i + 1], codes[i + 2]) < -1) {
        fail("in newshape {}, -6 needs two dimensions after it, of which one may be -1", codes);
      }
      const Dim whole = take();
      const Shape parts = completed(codes.axes(i + 1, i + 3), whole);
      if (parts.count() != whole) fail("an axis of {} can't be split into {}", whole, parts);
      result = result.followed_by(parts);
      i += 2;
    } else {
      result.push_back(codes[i]);
      ++next;
    }
  }
  return result;
}

void infer_coded_reshape(const CodedReshape& p, Shapes& s) {
  check_order(p.order);
  if (!s[0].is_known()) return;
  unify_reshaped(s, p.reverse ? reversed(decoded(reversed(p.newshape), reversed(s[0])))
                              : decoded(p.newshape, s[0]));
}

Value lower_reshape(Inputs& in) { return reshape(in[0], in.output_shape()); }

Value lower_squeeze(const op::Squeeze& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() == 0 && (p.axis == Shape{0} || p.axis == Shape{-1})) return in[0];
  ir::Axes axes = p.axis ? distinct_axes(*p.axis, shape) : ir::all_axes(shape.rank());
  if (!p.axis) std::erase_if(axes, [&](int axis) { return shape.dim(axis) != 1; });
  if (ir::reduced(shape, axes) != shape)
    fail("axes {} of shape {} must have size 1", *p.axis, shape);
  return reshape(in[0], ir::permuted(shape, ir::other_axes(shape.rank(), axes)));
}

// A third axis goes last, and the others first.
Value at_least(Value x, int rank) {
  while (x.rank() < rank) x = with_axis(x, x.rank() == 2 ? 2 : 0);
  return x;
}

template <int kRank>
Values each_at_least(Inputs& in) {
  return map_to_vector(in.values(), [&](const Value x) { return at_least(x, kRank); });
}

void paired_types(Types& t) {
  for (int port = 0; port < t.input_count(); ++port) t.equate({port, t.output(port)});
}

Value joined(Values parts, const Inputs& in, std::int64_t axis) {
  for (Value& part : parts) part = cast(part, in.output_dtype());
  return concatenate(parts, checked_axis(axis, parts[0].shape()));
}

Value lower_concatenate(const np::Concatenate& p, Inputs& in) {
  Values parts = in.values();
  if (!p.axis) std::ranges::transform(parts, parts.begin(), ir::flat);
  return joined(parts, in, p.axis.value_or(0));
}

Value lower_column_stack(Inputs& in) {
  Values parts;
  for (const Value x : in.values()) parts.push_back(x.rank() < 2 ? with_axis(flat(x), 1) : x);
  return joined(parts, in, 1);
}

// -2 keeps the data's dimension.
Value lower_broadcast_to(const op::BroadcastTo& p, Inputs& in) {
  Shape shape = p.shape;
  const int added = shape.rank() - in[0].rank();
  for (int axis = std::max(added, 0); axis < shape.rank(); ++axis) {
    if (shape.dim(axis) == -2) shape.set(axis, in[0].dim(axis - added));
  }
  return broadcast_to(in[0], shape);
}

void add_at_least(Registry& ops, op::Function<InputCount> name, std::string_view doc,
                  Values (*lower)(Inputs&)) {
  ops.add(name, {.doc = doc,
                 .inputs = {"arys"},
                 .count_param = "num_args",
                 .outputs =
                     [](const InputCount& p) {
                       return p.num_args == 1 ? Outputs(1) : numbered_outputs(p.num_args);
                     },
                 .params = {required(&InputCount::num_args, "num_args", kCountDoc)},
                 .types = paired_types,
                 .lower = lower});
}

template <class P>
void add_join(Registry& ops, op::Function<P> name, std::string_view doc, const Params& params,
              std::type_identity_t<Hook<P, Values, Inputs&>> lower, const char* output = "output") {
  ops.add(name, {.doc = doc,
                 .count_param = "num_args",
                 .outputs = [=](const P&) { return Outputs{{output}}; },
                 .params = Params{required(&P::num_args, "num_args", kCountDoc)} + params,
                 .types = promoted_type,
                 .lower = lower});
}

void add_joins(Registry& ops) {
  const Params unused_dim = {param(&op::Concat::dim, "dim", kNoEffect)};
  add_join(ops, np::concatenate, "Joins the inputs along an axis.",
           {param(&np::Concatenate::axis, "axis", "The axis; with None the inputs are flattened.")
                .renamed_in_2("dim")},
           lower_concatenate, "out");
  add_join(ops, np::vstack, "Joins the inputs as rows.", {},
           [](Inputs& in) { return joined(each_at_least<2>(in), in, 0); });
  add_join(ops, np::column_stack, "Joins the inputs as columns.", {}, lower_column_stack);
  add_join(
      ops, np::hstack, "Joins the inputs along their second axis, or vectors end to end.",
      unused_dim,
      [](Inputs& in) { return joined(each_at_least<1>(in), in, in[0].rank() > 1 ? 1 : 0); }, "out");
  add_join(
      ops, np::dstack, "Joins the inputs along their third axis.", unused_dim,
      [](Inputs& in) { return joined(each_at_least<3>(in), in, 2); }, "out");
}

}  // namespace

void add_numpy_reshape_ops(Registry& ops) {
  constexpr std::string_view kOrderDoc = "The order of the elements, which must be C.";
  add_joins(ops);
  add_at_least(ops, np::atleast_1d, "Each input with at least one axis.", each_at_least<1>);
  add_at_least(ops, np::atleast_2d, "Each input with at least two axes.", each_at_least<2>);
  add_at_least(ops, np::atleast_3d, "Each input with at least three axes.", each_at_least<3>);
  ops.add(np::copy, {.doc = "A copy of the input.",
                     .inputs = {"a"},
                     .infer = same_shapes,
                     .lower = lower_reshape});
  ops.add(np::reshape, {.doc = "The same elements under another shape.",
                        .inputs = {"a"},
                        .params = {required(&np::Reshape::newshape, "newshape",
                                            "The dimensions, of which one may be -1.")
                                       .at_least(-1),
                                   param(&np::Reshape::order, "order", kOrderDoc)},
                        .infer = infer_reshape,
                        .lower = lower_reshape});
  ops.add(
      np::coded_reshape,
      {.aliases = {"_npi_reshape"},
       .doc = "The same elements under a shape that may refer to the input's.",
       .inputs = {"a"},
       .params =
           {required(
                &CodedReshape::newshape, "newshape",
                "Dimensions, or codes: -1 infers an axis, -2 keeps one, -3 drops one of size 1, "
                "-4 keeps the rest, -5 merges two, and -6 splits one into the next two items.")
                .at_least(kSplitInTwo),
            param(&CodedReshape::reverse, "reverse", "Read the codes from the right."),
            param(&CodedReshape::order, "order", kOrderDoc)},
       .infer = infer_coded_reshape,
       .lower = lower_reshape});
  ops.add(np::squeeze, {.doc = "Removes axes of size 1.",
                        .inputs = {"a"},
                        .params = {param(&op::Squeeze::axis, "axis",
                                         "The axes to remove; by default all that can be.")},
                        .lower = lower_squeeze});
  ops.add(np::broadcast_to, {.doc = "Adds leading axes and repeats those of size 1.",
                             .inputs = {"array"},
                             .params = {param(&op::BroadcastTo::shape, "shape",
                                              "The result's shape; -2 keeps a dimension.")},
                             .lower = lower_broadcast_to});
}

}  // namespace emmex::ops

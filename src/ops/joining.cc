// Operators that concatenate and stack arrays.

#include <algorithm>

#include "emmex/ops/numpy_layout.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Concat;
using op::Stack;

// What the output has left over goes in equal shares to at most that many unknown inputs.
template <std::size_t kMaxOpen>
void infer_concat(const Concat& p, Shapes& s) {
  Shape common = Shape::unknown();
  for (int port = 0; port < s.port_count(); ++port) {
    if (!s[port].has_rank()) continue;
    s.unify(port, common);
    common = s[port].with(checked_axis(p.dim, s[port]), kUnknownDimension);
  }
  if (!common.has_rank()) return;
  const int axis = checked_axis(p.dim, common);
  Dim total;
  ir::Axes open;
  for (int port = 0; port < s.port_count(); ++port) s.unify(port, common);
  for (int port = 0; port < s.input_count(); ++port) {
    if (s[port].dim(axis) < 0) open.push_back(port);
    total = Shape{total + max(s[port].dim(axis), 0)}.count();
  }
  if (open.empty()) s.unify(s.output(), common.with(axis, total));
  const Dim rest = s[s.output()].dim(axis) - total;
  if (open.size() > kMaxOpen || rest <= 0) return;
  for (const int port : open) s.unify(port, common.with(axis, rest / std::ssize(open)));
}

Value lower_concat(const Concat& p, Inputs& in) {
  return concatenate(in.values(), checked_axis(p.dim, in[0].shape()));
}

void infer_stack(const Stack& p, Shapes& s) {
  for (int port = 1; port < s.input_count(); ++port) s.equate(0, port);
  if (!s[0].has_rank()) return;
  for (int port = 1; port < s.input_count(); ++port) s.unify(port, s[0]);
  s.unify(s.output(),
          s[0].with_inserted(checked_axis(p.axis, s[0].followed_by({1})), s.input_count()));
}

Value lower_khatri_rao(Inputs& in) {
  Value product = widened(in[0]);
  for (const Value factor : in.values()) {
    check_rank(factor, 2, "each input");
    if (factor.dim(1) != product.dim(1))
      fail("shapes {} and {} differ in their columns", in[0].shape(), factor.shape());
  }
  for (int i = 1; i < in.size(); ++i) {
    const Value pairs = with_axis(product, 1) * widened(in[i]);
    product = reshape(pairs, {pairs.shape().axes(0, 2).count(), pairs.dim(2)});
  }
  return product;
}

}  // namespace

void add_joining_ops(Registry& ops) {
  const Params along = {required(&Concat::num_args, "num_args", kCountDoc),
                        param(&Concat::dim, "dim", "The axis.")};
  ops.add(op::concat, {.aliases = {"concat", "_sparse_concat"},
                       .doc = "Joins the inputs along an axis.",
                       .count_param = "num_args",
                       .params = along,
                       .infer = infer_concat<1>,
                       .lower = lower_concat});
  // The first layer's input weights, one for each direction, are found from the total.
  ops.add(op::rnn_param_concat, {.aliases = {"_npi_rnn_param_concat"},
                                 .doc = "Joins the parts of an RNN's parameters.",
                                 .count_param = "num_args",
                                 .params = along,
                                 .infer = infer_concat<2>,
                                 .lower = lower_concat});
  for (const op::Function<Stack> name : {op::stack, op::np::stack}) {
    ops.add(name, {.doc = "Joins inputs of one shape along a new axis.",
                   .count_param = "num_args",
                   .params = {param(&Stack::axis, "axis", "Its position in the result."),
                              required(&Stack::num_args, "num_args", kCountDoc)},
                   .infer = infer_stack,
                   .lower = [](const Stack& p, Inputs& in) {
                     return stack(in.values(), checked_axis(p.axis, in.output_shape()));
                   }});
  }
  ops.add(op::khatri_rao,
          {.doc = "The Kronecker product of matrices, column by column.",
           .inputs = {"args"},
           .count_param = "num_args",
           .params = {required(&op::InputCount::num_args, "num_args", kCountDoc).unlisted()},
           .lower = lower_khatri_rao});
}

}  // namespace emmex::ops

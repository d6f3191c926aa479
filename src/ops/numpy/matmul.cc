// NumPy's matmuls: dot, matmul, tensordot and einsum.

#include "nn/matmul.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "emmex/ops/numpy_products.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;

// Gluon leaves a weight's dimension open for the data to decide.
void infer_dot(Shapes& s) {
  if (s[0].rank() > 0 && s[1].rank() > 0) {
    const int last = s[0].rank() - 1;
    const int summed = std::max(s[1].rank() - 2, 0);
    if (s[1].dim(summed) < 0) s.unify(1, s[1].with(summed, s[0].dim(last)));
    if (s[0].dim(last) < 0) s.unify(0, s[0].with(last, s[1].dim(summed)));
    s.unify(s.output(), s[0].without(last).followed_by(s[1].without(summed)));
  }
  shapes_by_lowering(s);
}

Value lower_dot(Inputs& in) {
  if (in[0].rank() == 0 || in[1].rank() == 0) return in[0] * in[1];
  return nn::tensordot(in[0], in[1], {in[0].rank() - 1}, {std::max(in[1].rank() - 2, 0)});
}

void infer_tensordot(const np::Tensordot& p, Shapes& s) {
  const auto kept = [&](int port, const Shape& summed) {
    return ir::permuted(s[port], ir::other_axes(s[port].rank(), distinct_axes(summed, s[port])));
  };
  if (s[0].rank() > 0 && s[1].rank() > 0)
    s.unify(s.output(), kept(0, p.a_axes_summed).followed_by(kept(1, p.b_axes_summed)));
  shapes_by_lowering(s);
}

Value lower_tensordot(const np::Tensordot& p, Inputs& in) {
  if (in[0].rank() == 0 || in[1].rank() == 0) return in[0] * in[1];
  return nn::tensordot(in[0], in[1], distinct_axes(p.a_axes_summed, in[0].shape()),
                       distinct_axes(p.b_axes_summed, in[1].shape()));
}

Value lower_tensordot_count(const np::TensordotCount& p, Inputs& in) {
  if (in[0].rank() == 0 || in[1].rank() == 0) return in[0] * in[1];
  if (p.axes > std::min(in[0].rank(), in[1].rank()))
    fail("shapes {} and {} don't both have {} axes", in[0].shape(), in[1].shape(), p.axes);
  const int count = static_cast<int>(p.axes);
  return nn::tensordot(in[0], in[1], ir::axis_range(in[0].rank() - count, in[0].rank()),
                       ir::all_axes(count));
}

// An operand of einsum, with a label for each axis. The axes of an ellipsis have the labels
// from 1 up, counted from its end, which no letter has.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  ir::Axes axes_of(std::string_view wanted) const {
    ir::Axes axes;
    for (const char label : wanted) axes.push_back(static_cast<int>(labels.find(label)));
    return axes;
  }
};

constexpr int kMaxEllipsisRank = 32;

std::string labels_of(std::string subscripts, int ellipsis_rank) {
  std::string ellipsis;
  for (int label = std::min(ellipsis_rank, kMaxEllipsisRank); label > 0; --label)
    ellipsis += static_cast<char>(label);
  const std::size_t dots = subscripts.find("...");
  if (dots != std::string::npos) subscripts.erase(dots, 3);
  if (!std::ranges::all_of(subscripts, [](unsigned char c) { return std::isalpha(c); })) {
    fail("subscripts hold only letters and one ellipsis for each operand, not '{}'", subscripts);
  }
  return dots == std::string::npos ? subscripts : subscripts.insert(dots, ellipsis);
}

// Takes the diagonal for each label that comes twice.
Term term_of(Value x, const std::string& subscripts) {
  Term term = {x, labels_of(subscripts, x.rank() + 3 - static_cast<int>(subscripts.size()))};
  if (std::ssize(term.labels) != x.rank())
    fail("subscripts '{}' don't suit shape {}", subscripts, x.shape());
  for (const char label : std::string(term.labels)) {
    const int first = static_cast<int>(term.labels.find(label));
    const int last = static_cast<int>(term.labels.rfind(label));
    if (first == last) continue;
    if (term.value.dim(first) != term.value.dim(last))
      fail("'{}' names unequal axes of shape {}", label, x.shape());
    ir::Axes order = ir::other_axes(term.value.rank(), {first, last});
    order.insert(order.end(), {first, last});
    term.value = diagonal(transpose(term.value, order));
    term.labels.erase(last, 1).erase(first, 1) += label;
  }
  return term;
}

Term summed_except(const Term& term, std::string_view needed) {
  std::string kept = term.labels;
  std::erase_if(kept, [&](char label) { return needed.find(label) == std::string_view::npos; });
  const ir::Axes axes = term.axes_of(kept);
  return {reshape(sum(term.value, ir::other_axes(term.value.rank(), axes)),
                  ir::permuted(term.value.shape(), axes)),
          kept};
}

Term contract_pair(Term a, Term b, const std::string& needed) {
  a = summed_except(a, needed + b.labels);
  b = summed_except(b, needed + a.labels);
  std::string batch;
  std::string summed;
  for (const char label : a.labels) {
    if (b.has(label)) (needed.find(label) != std::string::npos ? batch : summed) += label;
  }
  std::string own = a.labels + b.labels;
  std::erase_if(own, [&](char label) { return a.has(label) && b.has(label); });
  return {nn::tensordot(a.value, b.value, a.axes_of(summed), b.axes_of(summed), a.axes_of(batch),
                        b.axes_of(batch)),
          batch + own};
}

void broadcast_labels(std::vector<Term>& terms) {
  std::map<char, Shape> dimensions;
  for (const auto& [value, labels] : terms) {
    for (int axis = 0; axis < value.rank(); ++axis) {
      dimensions[labels[axis]] = ir::broadcast_shapes(dimensions[labels[axis]], {value.dim(axis)});
    }
  }
  for (auto& [value, labels] : terms) {
    Shape shape;
    for (const char label : labels) shape.push_back(dimensions[label].dim(0));
    value = broadcast_to(value, shape);
  }
}

// Without an arrow, the result has the ellipsis and then the letters that come once, in order.
std::string result_labels(const std::string& subscripts, const std::vector<Term>& terms) {
  std::string all;
  for (const Term& term : terms) all += term.labels;
  int ellipsis_rank = 0;
  while (ellipsis_rank < kMaxEllipsisRank &&
         all.find(static_cast<char>(ellipsis_rank + 1)) != std::string::npos)
    ++ellipsis_rank;
  const std::size_t arrow = subscripts.find("->");
  std::string given = arrow == std::string::npos ? "..." : subscripts.substr(arrow + 2);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(subscripts, letter) == 1) given += letter;
  }
  const std::string labels = labels_of(given, ellipsis_rank);
  for (const char label : labels) {
    if (all.find(label) == std::string::npos || std::ranges::count(labels, label) > 1) {
      fail("the result's subscript '{}' must come once, and be an operand's", label);
    }
  }
  if (ellipsis_rank > 0 && labels.find('\1') == std::string::npos)
    fail("the result's subscripts lack the ellipsis");
  return labels;
}

// The operands are multiplied from left to right.
Value lower_einsum(const np::Einsum& p, Inputs& in) {
  std::string subscripts = p.subscripts;
  std::erase(subscripts, ' ');
  std::string rest = subscripts.substr(0, subscripts.find("->")) + ",";
  if (std::ranges::count(rest, ',') != in.size())
    fail("subscripts '{}' don't name {} operands", subscripts, in.size());
  std::vector<Term> terms;
  for (const Value x : in.values()) {
    terms.push_back(term_of(widened(x), rest.substr(0, rest.find(','))));
    rest.erase(0, rest.find(',') + 1);
  }
  broadcast_labels(terms);
  const std::string wanted = result_labels(subscripts, terms);
  Term result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed = wanted;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract_pair(result, terms[i], needed);
  }
  result = summed_except(result, wanted);
  return transpose(result.value, result.axes_of(wanted));
}

}  // namespace

void add_numpy_matmul_ops(Registry& ops) {
  ops.add(np::dot, {.doc = "Sums products over the last axis of a and the last but one of b.",
                    .inputs = {"a", "b"},
                    .infer = infer_dot,
                    .lower = lower_dot});
  ops.add(np::matmul, {.doc = "Multiplies the matrices in the last two axes; the others broadcast.",
                       .inputs = {"a", "b"},
                       .outputs = [] { return Outputs{{"out"}}; },
                       .lower = [](Inputs& in) { return nn::matmul(in[0], in[1]); }});
  ops.add(
      np::tensordot,
      {.doc = "Sums products over pairs of axes.",
       .inputs = {"a", "b"},
       .params = {required(&np::Tensordot::a_axes_summed, "a_axes_summed", "The axes of a."),
                  required(&np::Tensordot::b_axes_summed, "b_axes_summed", "Their partners in b.")},
       .infer = infer_tensordot,
       .lower = lower_tensordot});
  ops.add(np::tensordot_int_axes,
          {.doc = "Sums products over the last axes of a and the first of b.",
           .inputs = {"a", "b"},
           .params = {required(&np::TensordotCount::axes, "axes", "How many axes.").at_least(0)},
           .lower = lower_tensordot_count});
  ops.add(
      np::einsum,
      {.doc = "Sums products as Einstein's notation says.",
       .count_param = "num_args",
       .params = {required(&np::Einsum::num_args, "num_args", kCountDoc),
                  param(&np::Einsum::subscripts, "subscripts", "The notation, such as ij,jk->ik."),
                  param(&np::Einsum::optimize, "optimize", kNoEffect)},
       .lower = lower_einsum});
}

}  // namespace emmex::ops

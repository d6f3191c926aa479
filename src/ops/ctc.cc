// Connectionist temporal classification (Graves and others, 2006).

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/thread_pool.h"
#include "emmex/ops/sequence.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::CTCLoss;
using Path = std::vector<std::int64_t>;
using Table = std::vector<std::vector<double>>;

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

double log_sum(double x, double y, double z = kImpossible) {
  // With the largest in x, that one needs no exponential.
  if (y > x) std::swap(x, y);
  if (z > x) std::swap(x, z);
  if (y == kImpossible && z == kImpossible) return x;
  return x + std::log(1 + std::exp(y - x) + (z == kImpossible ? 0 : std::exp(z - x)));
}

// The forward variables: for each step and place in the path, the log probability of arriving
// there.
Table arrivals(const Path& path, const Table& scores) {
  Table table(scores.size(), std::vector(path.size(), kImpossible));
  std::fill_n(table[0].begin(), std::min<std::size_t>(path.size(), 2), 0);
  for (std::size_t t = 1; t < scores.size(); ++t) {
    const auto leaving = [&](std::size_t s) { return table[t - 1][s] + scores[t - 1][s]; };
    table[t][0] = leaving(0);
    for (std::size_t s = 1; s < path.size(); ++s) {
      const bool may_skip = s >= 2 && path[s] != path[s - 2];
      table[t][s] = log_sum(leaving(s), leaving(s - 1), may_skip ? leaving(s - 2) : kImpossible);
    }
  }
  return table;
}

// Returns the loss, and subtracts each class's posterior from its gradient. As in MXNet, labels
// that don't fit the steps have neither.
double align(Path path, std::int64_t steps, std::int64_t stride, const double* log_probabilities,
             double* gradient) {
  if (steps == 0) return 0;
  Table scores(steps);
  for (std::int64_t t = 0; t < steps; ++t) {
    for (const std::int64_t label : path)
      scores[t].push_back(log_probabilities[t * stride + label]);
  }
  const Table before = arrivals(path, scores);
  const std::size_t last = path.size() - 1;
  double total = before.back()[last] + scores.back()[last];
  if (last > 0) total = log_sum(total, before.back()[last - 1] + scores.back()[last - 1]);
  if (total == kImpossible) return 0;
  std::ranges::reverse(path);
  std::ranges::reverse(scores);
  for (auto& row : scores) std::ranges::reverse(row);
  const Table after = arrivals(path, scores);
  for (std::int64_t t = 0; t < steps; ++t) {
    for (std::size_t s = 0; s <= last; ++s) {
      gradient[(steps - 1 - t) * stride + path[s]] -=
          std::exp(after[t][s] + scores[t][s] + before[steps - 1 - t][last - s] - total);
    }
  }
  return -total;
}

// Takes log probabilities, labels, and the lengths of both.
void ctc_kernel(std::int64_t blank, ir::HostArrays in, ir::HostArrays out) {
  const Shape& shape = in[0].shape();
  const std::int64_t width = in[1].shape()[1];
  parallel_ranges(shape[1], 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t steps = in[2].elements<std::int64_t>()[item];
      const std::int64_t length = in[3].elements<std::int64_t>()[item];
      if (steps < 0 || steps > shape[0] || length < 0 || length > width)
        fail("{} steps and {} labels are out of range for data {} and label {}", steps, length,
             shape, in[1].shape());
      Path path = {blank};
      for (const std::int64_t label :
           in[1].elements<std::int64_t>().subspan(item * width, length)) {
        if (label < 0 || label >= shape[2])
          fail("label {} is out of range for {} classes", label, shape[2]);
        path.insert(path.end(), {label, blank});
      }
      out[0].elements<double>()[item] =
          align(path, steps, shape[1] * shape[2], in[0].elements<double>().data() + item * shape[2],
                out[1].elements<double>().data() + item * shape[2]);
    }
  });
}

void infer_ctc(const CTCLoss& /*p*/, Shapes& s) {
  if (!s[0].has_rank()) return;
  const Shape data = s.with_rank(0, 3);
  s.unify(1, {data.dim(1), kUnknownDimension});
  for (int port = 2; port <= s.output(); ++port) s.unify(port, {data.dim(1)});
  s.unify(s.output(1), data);
}

Value lower_ctc(const CTCLoss& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape[2] == 0) fail("data {} has no classes", shape);
  const bool blank_is_first = p.blank_label == op::BlankLabel::kFirst;
  const std::int64_t blank = blank_is_first ? 0 : shape[2] - 1;
  const Value labels = cast(in[1], DType::kInt64);
  const Value padding_so_far =
      running_sum(cast(ir::equal(labels, blank_is_first ? 0 : -1), DType::kInt64), 1);
  const Value lengths = p.use_label_lengths
                            ? in.values().back()
                            : sum(cast(ir::equal(padding_so_far, 0), DType::kInt64), {1});
  const Value steps =
      p.use_data_lengths
          ? in[2]
          : broadcast_to(size_value(in.graph(), shape.dim(0), DType::kInt64), {shape.dim(1)});
  // What lies past a sequence's end may be anything, NaN included.
  const Value is_in_use =
      positions(in.graph(), shape, 0, DType::kInt64) < along_axis(cast(steps, DType::kInt64), 1, 3);
  const Value scores = cast(log_softmax(where(is_in_use, widened(in[0]), 0), 2), DType::kFloat64);
  const Values results =
      host(text("ctc {}", blank),
           {scores, labels, cast(steps, DType::kInt64), cast(lengths, DType::kInt64)},
           {{DType::kFloat64, {shape.dim(1)}}, scores.type()},
           [=](ir::HostArrays given, ir::HostArrays out) { ctc_kernel(blank, given, out); });
  return with_gradient(results[0], {scores, results[1]}, [](const Values& own, Value, Value grad) {
    return Values{own[1] * along_axis(grad, 1, 3)};
  });
}

}  // namespace

void add_ctc_ops(Registry& ops) {
  ops.add(
      op::ctc_loss,
      {.aliases = {"ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss"},
       .doc = "Minus the log probability of each row of labels, over all its alignments with the "
              "softmax of data (time, batch, classes).",
       .inputs = {"data", "label", when(&CTCLoss::use_data_lengths, "data_lengths"),
                  when(&CTCLoss::use_label_lengths, "label_lengths")},
       .outputs = [] { return first_of_outputs(2); },
       .params = {param(&CTCLoss::use_data_lengths, "use_data_lengths",
                        "Take each sequence's number of steps as an input."),
                  param(&CTCLoss::use_label_lengths, "use_label_lengths",
                        "Take each row's number of labels as an input."),
                  param(
                      &CTCLoss::blank_label, "blank_label",
                      "The blank class; labels are padded with 0 if it is the first, else with -1.")
                      .one_of({"first", "last"})},
       .infer = infer_ctc,
       .types =
           [](Types& t) {
             type_of_data(t);
             check_floating(t, 0);
           },
       .lower = lower_ctc});
}

}  // namespace emmex::ops

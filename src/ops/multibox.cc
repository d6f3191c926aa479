// The anchors, training targets and detections of single-shot detectors.

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/system.h"
#include "base/thread_pool.h"
#include "ops/boxes.h"

namespace emmex::ops {
namespace {

using op::MultiBoxDetection;
using op::MultiBoxPrior;
using op::MultiBoxTarget;

// In place of a label's position, for an anchor that has none.
constexpr std::int64_t kBackground = -1;
constexpr std::int64_t kIgnored = -2;

// Each size comes with the first ratio, and the first size with each other ratio.
Value lower_prior(const MultiBoxPrior& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() < 4 || p.sizes.empty() || p.ratios.empty() || p.steps.size() != 2 ||
      p.offsets.size() != 2) {
    fail("data {} needs 4 axes, sizes and ratios an item, and steps and offsets two", shape);
  }
  std::vector<double> reaches;
  const auto add_anchor = [&](double size, double ratio) {
    const double x =
        size * static_cast<double>(shape[2]) / static_cast<double>(shape[3]) * std::sqrt(ratio) / 2;
    const double y = size / std::sqrt(ratio) / 2;
    reaches.insert(reaches.end(), {-x, -y, x, y});
  };
  for (const double size : p.sizes) add_anchor(size, p.ratios[0]);
  for (const double ratio : std::span(p.ratios).subspan(1)) add_anchor(p.sizes[0], ratio);
  // A corner's x follows from the column alone, and its y from the row.
  const auto along = [&](int axis) {
    const std::int64_t size = shape[2 + axis];
    const double step =
        p.steps[0] > 0 && p.steps[1] > 0 ? p.steps[axis] : 1 / static_cast<double>(size);
    check_allocatable(size, reaches.size() * sizeof(double));
    std::vector<double> numbers(size * reaches.size());
    for (std::size_t i = 1 - axis; i < numbers.size(); i += 2) {
      const std::size_t pixel = i / reaches.size();
      const double corner =
          ((static_cast<double>(pixel) + p.offsets[axis]) * step) + reaches[i % reaches.size()];
      numbers[i] = p.clip ? std::clamp(corner, 0.0, 1.0) : corner;
    }
    return reshape(table(in.graph(), numbers, in.output_dtype()),
                   Shape{1, 1, std::ssize(reaches)}.with(axis, size));
  };
  const Value corners = along(0) + along(1);
  return reshape(corners, {1, corners.shape().size() / 4, 4});
}

std::vector<double> checked_variances(const std::vector<double>& variances) {
  if (variances.size() != 4) fail("variances needs 4 items");
  return variances;
}

// Hard negative mining: keeps the anchors with the lowest background score, and ignores the others.
void mine_negatives(const MultiBoxTarget& p, const std::vector<double>& best_overlaps,
                    const double* background, std::span<std::int64_t> matches) {
  std::vector<std::pair<double, std::int64_t>> candidates;
  double positives = 0;
  for (std::int64_t anchor = 0; anchor < std::ssize(matches); ++anchor) {
    positives += matches[anchor] >= 0 ? 1 : 0;
    if (matches[anchor] >= 0) continue;
    matches[anchor] = kIgnored;
    if (best_overlaps[anchor] < p.negative_mining_thresh && !std::isnan(background[anchor]))
      candidates.emplace_back(background[anchor], anchor);
  }
  const double wanted = std::max(positives * p.negative_mining_ratio,
                                 static_cast<double>(p.minimum_negative_samples));
  const auto count =
      static_cast<std::int64_t>(std::min(wanted, static_cast<double>(candidates.size())));
  std::ranges::nth_element(candidates, candidates.begin() + count);
  for (const auto& [score, anchor] : std::span(candidates).first(count))
    matches[anchor] = kBackground;
}

// Pairs the label and the anchor that overlap most, until each label has one. Of equal overlaps,
// the first anchor's and then the first label's wins. The overlaps are (labels, anchors).
void give_own_anchors(const double* scores, std::int64_t labels, std::span<std::int64_t> matches) {
  constexpr double kLeastOverlap = 1e-6;
  // The least comes first: the negated overlap, the anchor and the label.
  using Pair = std::tuple<double, std::int64_t, std::int64_t>;
  std::set<Pair> best_pairs;
  const auto add_best_free = [&](std::int64_t label) {
    const double* const row = scores + (label * std::ssize(matches));
    Pair best = {-kLeastOverlap, -1, label};
    for (std::int64_t anchor = 0; anchor < std::ssize(matches); ++anchor) {
      if (-row[anchor] < std::get<0>(best) && matches[anchor] < 0)
        best = {-row[anchor], anchor, label};
    }
    if (std::get<1>(best) >= 0) best_pairs.insert(best);
  };
  for (std::int64_t label = 0; label < labels; ++label) add_best_free(label);
  while (!best_pairs.empty()) {
    const auto [score, anchor, label] = best_pairs.extract(best_pairs.begin()).value();
    if (matches[anchor] < 0) {
      matches[anchor] = label;
    } else {
      add_best_free(label);
    }
  }
}

// Each label first gets an anchor of its own; then each other anchor its best label, if good
// enough. Takes the overlaps as (batch, labels, anchors), the labels' classes, and the background's
// probability.
void match_anchors(const MultiBoxTarget& p, ir::HostArrays in, ir::HostArrays out,
                   std::int64_t item) {
  const std::int64_t width = in[0].shape()[1];
  const std::int64_t anchors = in[0].shape()[2];
  const auto classes = in[1].elements<double>().subspan(item * width, width);
  const double* const scores = in[0].elements<double>().data() + (item * width * anchors);
  const auto matches = out[0].elements<std::int64_t>().subspan(item * anchors, anchors);
  const std::int64_t labels = std::ranges::find(classes, -1) - classes.begin();
  std::ranges::fill(matches, labels == 0 ? kIgnored : kBackground);
  if (labels == 0) return;
  give_own_anchors(scores, labels, matches);
  std::vector<double> best(scores, scores + anchors);
  for (std::int64_t label = 1; label < labels; ++label) {
    for (std::int64_t anchor = 0; anchor < anchors; ++anchor)
      best[anchor] = std::max(best[anchor], scores[(label * anchors) + anchor]);
  }
  for (std::int64_t anchor = 0; anchor < anchors && p.overlap_threshold > 0; ++anchor) {
    if (matches[anchor] >= 0 || !(best[anchor] > p.overlap_threshold)) continue;
    std::int64_t label = 0;
    while (scores[(label * anchors) + anchor] != best[anchor]) ++label;
    matches[anchor] = label;
  }
  if (p.negative_mining_ratio > 0)
    mine_negatives(p, best, in[2].elements<double>().data() + (item * anchors), matches);
}

// A host kernel that works on each item of the batch alone.
template <class P>
ir::HostFunction for_each_item(const P& p, void (*work)(const P&, ir::HostArrays, ir::HostArrays,
                                                        std::int64_t)) {
  return [=](ir::HostArrays in, ir::HostArrays out) {
    parallel_ranges(in[0].shape()[0], 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) work(p, in, out, item);
    });
  };
}

void infer_target(Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  s.unify(0, {1, kUnknownDimension, 4});
  const Shape flags = {s.with_rank(1, 3)[0], s[0][1]};
  if (s[1][2] >= 0 && s[1][2] < 5)
    fail("label is {}, but each row needs a class and four corners", s[1]);
  s.unify(2, flags.with_inserted(1, kUnknownDimension));
  for (const int i : {0, 1}) s.unify(s.output(i), flags.with(1, Shape{flags[1], 4}.size()));
  s.unify(s.output(2), flags);
}

Values lower_target(const MultiBoxTarget& p, Inputs& in) {
  const Value anchors = widened(stop_gradient(in[0]));
  const Value labels = widened(stop_gradient(in[1]));
  const Value boxes = slice_axis(labels, 2, 1, 5);
  const Value classes = index_axis(labels, 2, 0);
  Values inputs = {overlaps(with_axis(anchors, 1), with_axis(boxes, 2)), classes,
                   index_axis(softmax(widened(in[2]), 1), 1, 0)};
  for (Value& input : inputs) input = cast(input, DType::kFloat64);
  const std::string name =
      text("match_anchors {} {} {} {}", p.overlap_threshold, p.negative_mining_ratio,
           p.negative_mining_thresh, p.minimum_negative_samples);
  const Value matches =
      host(name, inputs, {{DType::kInt64, inputs[2].shape()}}, for_each_item(p, match_anchors))[0];
  const Value offsets = encoded_boxes(gather(boxes, with_axis(matches, 2), 1), anchors) /
                        table(in.graph(), checked_variances(p.variances), anchors.dtype());
  const Value mask = broadcast_to(with_axis(matches >= 0, 2), offsets.shape());
  const Value others = where(ir::equal(matches, kBackground), 0,
                             constant(in.graph(), {classes.dtype(), {}}, p.ignore_label));
  return {reshape(where(mask, offsets, 0), in.output_shape()), reshape(mask, in.output_shape()),
          where(matches >= 0, gather(classes, matches, 1) + 1, others)};
}

// Takes each anchor's class, score and corners, and returns those as rows. A suppressed row stays,
// with the class -1.
template <class T>
void select_detections(const MultiBoxDetection& p, ir::HostArrays in, ir::HostArrays out,
                       std::int64_t item) {
  const std::int64_t anchors = in[0].shape()[1];
  const auto classes = in[0].elements<T>().subspan(item * anchors, anchors);
  const auto scores = in[1].elements<T>().subspan(item * anchors, anchors);
  const auto rows = out[0].elements<T>().subspan(6 * item * anchors, 6 * anchors);
  std::ranges::fill(rows, -1);
  std::vector<std::pair<T, std::int64_t>> order;
  for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
    if (classes[anchor] >= 0) order.emplace_back(-scores[anchor], anchor);
  }
  const bool suppresses = p.nms_threshold > 0 && p.nms_threshold <= 1;
  if (suppresses && p.nms_topk > 0 && p.nms_topk < std::ssize(order)) {
    std::ranges::nth_element(order, order.begin() + p.nms_topk);
    order.resize(p.nms_topk);
  }
  if (suppresses) std::ranges::sort(order);
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::int64_t anchor = order[i].second;
    const T* const box = &in[2].elements<T>()[4 * ((item * anchors) + anchor)];
    std::ranges::copy(std::array{suppresses ? -1 : classes[anchor], scores[anchor], box[0], box[1],
                                 box[2], box[3]},
                      &rows[6 * i]);
    if (suppresses)
      candidates.push_back(
          {{box[0], box[1], box[2], box[3]}, p.force_suppress ? 0 : classes[anchor]});
  }
  for (const std::int64_t kept : survivors(candidates, std::nextafter(p.nms_threshold, 0), anchors))
    rows[6 * kept] = classes[order[kept].second];
}

Value lower_detection(const MultiBoxDetection& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() != 3 || p.background_id >= shape[1] ||
      in[1].shape() != Shape{shape.dim(0), 4 * shape.dim(2)} ||
      in[2].shape() != Shape{1, shape.dim(2), 4}) {
    fail(
        "cls_prob {}, loc_pred {} and anchor {} must be (batch, classes, anchors), (batch, 4 * "
        "anchors) and (1, anchors, 4)",
        shape, in[1].shape(), in[2].shape());
  }
  const Value all = widened(in[0]);
  const Value later = slice_axis(all, 1, p.background_id + 1, shape[1]);
  const Value objects = p.background_id == 0
                            ? later
                            : concatenate({slice_axis(all, 1, 0, p.background_id), later}, 1);
  const Value scores = swap_last_axes(reduce(ir::Reduction::kMax, objects, {1}));
  const Value classes =
      where(scores >= p.threshold, cast(swap_last_axes(argmax(objects, 1)), all.dtype()), -1);
  const std::vector<double> units = checked_variances(p.variances);
  const Value boxes =
      decoded_boxes(reshape(widened(in[1]), {shape.dim(0), shape.dim(2), 4}), widened(in[2]),
                    {.std0 = units[0],
                     .std1 = units[1],
                     .std2 = units[2],
                     .std3 = units[3],
                     .clip = -1,
                     .format = op::BoxFormat::kCorner});
  return stop_gradient(
      host(text("detections {} {} {}", p.nms_threshold, p.nms_topk, p.force_suppress),
           {classes, scores, p.clip ? clamp(boxes, 0, 1) : boxes},
           {{all.dtype(), boxes.shape().with(2, 6)}},
           for_each_item(p, all.dtype() == DType::kFloat64 ? select_detections<double>
                                                           : select_detections<float>))[0]);
}

}  // namespace

void add_multibox_ops(Registry& ops) {
  constexpr std::string_view kClipDoc = "Limit the corners to the image.";
  constexpr std::string_view kVariancesDoc = "The units of the offsets of x, y, width and height.";
  using Target = MultiBoxTarget;
  using Detection = MultiBoxDetection;
  ops.add(op::multibox_prior,
          {.aliases = {"_npx_multibox_prior"},
           .doc = "The corners of the anchors around each pixel, as shares of the image's sides.",
           .params = {param(&MultiBoxPrior::sizes, "sizes", "The anchors' sizes."),
                      param(&MultiBoxPrior::ratios, "ratios", "Their ratios of width to height."),
                      param(&MultiBoxPrior::clip, "clip", kClipDoc),
                      param(&MultiBoxPrior::steps, "steps",
                            "The distance between rows and between columns; -1 to span the image."),
                      param(&MultiBoxPrior::offsets, "offsets",
                            "The first centre's y and x, in steps.")},
           .types = floating_types,
           .lower = lower_prior});
  ops.add(
      op::multibox_target,
      {.aliases = {"_npx_multibox_target"},
       .doc =
           "Matches anchors with labels (class, corners); returns their offsets, a mask of those, "
           "and their classes from 1.",
       .inputs = {"anchor", "label", "cls_pred"},
       .outputs = [] { return Outputs{{"loc_target"}, {"loc_mask"}, {"cls_target"}}; },
       .params = {param(&Target::overlap_threshold, "overlap_threshold",
                        "The overlap above which an anchor matches."),
                  param(&Target::ignore_label, "ignore_label", "The class of anchors to ignore."),
                  param(&Target::negative_mining_ratio, "negative_mining_ratio",
                        "If positive, the background anchors to keep for each match."),
                  param(&Target::negative_mining_thresh, "negative_mining_thresh",
                        "Only anchors that overlap less are kept so."),
                  param(&Target::minimum_negative_samples, "minimum_negative_samples",
                        "The fewest to keep so."),
                  param(&Target::variances, "variances", kVariancesDoc)},
       .infer = infer_target,
       .types = floating_types,
       .lower = lower_target});
  ops.add(
      op::multibox_detection,
      {.aliases = {"_npx_multibox_detection"},
       .doc =
           "Rows of (class, score, corners) by descending score; the class of a dropped row is -1.",
       .inputs = {"cls_prob", "loc_pred", "anchor"},
       .params = {param(&Detection::clip, "clip", kClipDoc),
                  param(&Detection::threshold, "threshold", "The least score that counts."),
                  param(&Detection::background_id, "background_id", "The background's class.")
                      .at_least(0),
                  param(&Detection::nms_threshold, "nms_threshold",
                        "The overlap from which a box is dropped."),
                  param(&Detection::force_suppress, "force_suppress",
                        "Let boxes of different classes suppress each other."),
                  param(&Detection::variances, "variances", kVariancesDoc),
                  param(&Detection::nms_topk, "nms_topk",
                        "If positive, only that many best rows count.")},
       .types = floating_types,
       .lower = lower_detection});
}

}  // namespace emmex::ops

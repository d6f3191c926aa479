// The anchors, training targets and detections of single-shot detectors.

#include <algorithm>
#include <array>
#include <cmath>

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
  const Shape grid = {shape[2], shape[3], 1};
  const auto centres = [&](int axis) {
    const double step =
        p.steps[0] > 0 && p.steps[1] > 0 ? p.steps[axis] : 1 / static_cast<double>(grid[axis]);
    return broadcast_to(
        (positions(in.graph(), grid, axis, DType::kFloat64) + p.offsets[axis]) * step, grid);
  };
  const Value corners = tile(concatenate({centres(1), centres(0)}, 2), 2, std::ssize(reaches) / 2) +
                        table(in.graph(), reaches, DType::kFloat64);
  return reshape(p.clip ? clamp(corners, 0, 1) : corners, {1, corners.shape().size() / 4, 4});
}

Value variances_of(const std::vector<double>& variances, Value like) {
  if (variances.size() != 4) fail("variances needs 4 items");
  return table(like.graph(), variances, like.dtype());
}

// Hard negative mining: keeps the anchors with the lowest background score, and ignores the others.
void mine_negatives(const MultiBoxTarget& p, const std::vector<double>& best_overlaps,
                    const double* background, std::span<std::int64_t> matches) {
  std::vector<std::int64_t> candidates;
  double positives = 0;
  for (std::int64_t anchor = 0; anchor < std::ssize(matches); ++anchor) {
    positives += matches[anchor] >= 0 ? 1 : 0;
    if (matches[anchor] >= 0) continue;
    matches[anchor] = kIgnored;
    if (best_overlaps[anchor] < p.negative_mining_thresh && !std::isnan(background[anchor]))
      candidates.push_back(anchor);
  }
  std::ranges::stable_sort(candidates, {}, [&](std::int64_t anchor) { return background[anchor]; });
  const double wanted = std::max(positives * p.negative_mining_ratio,
                                 static_cast<double>(p.minimum_negative_samples));
  candidates.resize(
      static_cast<std::size_t>(std::min(wanted, static_cast<double>(candidates.size()))));
  for (const std::int64_t anchor : candidates) matches[anchor] = kBackground;
}

// Each label first gets an anchor of its own; then each other anchor its best label, if good
// enough. Takes the overlaps as (batch, anchors, labels), the labels' classes, and the background's
// probability.
void match_anchors(const MultiBoxTarget& p, ir::HostArrays in, ir::HostArrays out) {
  constexpr double kLeastOverlap = 1e-6;
  const std::int64_t anchors = in[0].shape()[1];
  const std::int64_t width = in[0].shape()[2];
  for (std::int64_t item = 0; item < in[0].shape()[0]; ++item) {
    const auto classes = in[1].elements<double>().subspan(item * width, width);
    const auto scores = in[0].elements<double>().subspan(item * anchors * width, anchors * width);
    const auto matches = out[0].elements<std::int64_t>().subspan(item * anchors, anchors);
    const std::int64_t labels = std::ranges::find(classes, -1) - classes.begin();
    std::ranges::fill(matches, kIgnored);
    if (labels == 0) continue;
    std::vector<std::int64_t> cells;
    for (std::int64_t cell = 0; cell < std::ssize(scores); ++cell) {
      if (cell % width < labels && scores[cell] > kLeastOverlap) cells.push_back(cell);
    }
    std::ranges::stable_sort(cells, std::greater(),
                             [&](std::int64_t cell) { return scores[cell]; });
    std::ranges::copy(matched_greedily(cells, anchors, width, labels), matches.begin());
    std::vector<double> best_overlaps;
    for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
      const auto row = scores.subspan(anchor * width, labels);
      const auto best = std::ranges::max_element(row);
      best_overlaps.push_back(*best);
      if (matches[anchor] < 0 && p.overlap_threshold > 0 && *best > p.overlap_threshold)
        matches[anchor] = best - row.begin();
    }
    if (p.negative_mining_ratio > 0)
      mine_negatives(p, best_overlaps, in[2].elements<double>().data() + item * anchors, matches);
  }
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
  Values inputs = {overlaps(with_axis(anchors, 2), with_axis(boxes, 1)), classes,
                   index_axis(softmax(widened(in[2]), 1), 1, 0)};
  for (Value& input : inputs) input = cast(input, DType::kFloat64);
  const std::string name =
      text("match_anchors {} {} {} {}", p.overlap_threshold, p.negative_mining_ratio,
           p.negative_mining_thresh, p.minimum_negative_samples);
  const Value matches =
      host(name, inputs, {{DType::kInt64, inputs[2].shape()}},
           [p](ir::HostArrays given, ir::HostArrays out) { match_anchors(p, given, out); })[0];
  const Value offsets = encoded_boxes(gather(boxes, with_axis(matches, 2), 1), anchors) /
                        variances_of(p.variances, anchors);
  const Value mask = broadcast_to(with_axis(matches >= 0, 2), offsets.shape());
  const Value others = where(ir::equal(matches, kBackground), 0,
                             constant(in.graph(), {classes.dtype(), {}}, p.ignore_label));
  return {reshape(where(mask, offsets, 0), in.output_shape()), reshape(mask, in.output_shape()),
          where(matches >= 0, gather(classes, matches, 1) + 1, others)};
}

// Takes a row (class, score, corners) for each anchor. A suppressed row stays, with the class -1.
void select_detections(const MultiBoxDetection& p, ir::HostArrays in, ir::HostArrays out) {
  using DetectionRow = std::array<double, 6>;
  const std::int64_t anchors = in[0].shape()[1];
  std::ranges::fill(out[0].elements<double>(), -1);
  for (std::int64_t first = 0; first < in[0].shape()[0] * anchors; first += anchors) {
    std::vector<DetectionRow> rows;
    for (std::int64_t i = first; i < first + anchors; ++i) {
      const double* const row = &in[0].elements<double>()[6 * i];
      if (row[0] >= 0) std::copy_n(row, 6, rows.emplace_back().begin());
    }
    if (p.nms_threshold > 0 && p.nms_threshold <= 1) {
      std::ranges::stable_sort(rows, std::greater(),
                               [](const DetectionRow& row) { return row[1]; });
      if (p.nms_topk > 0 && p.nms_topk < std::ssize(rows)) rows.resize(p.nms_topk);
      std::vector<Candidate> candidates;
      candidates.reserve(rows.size());
      for (const DetectionRow& row : rows)
        candidates.push_back({{row[2], row[3], row[4], row[5]}, p.force_suppress ? 0 : row[0]});
      const std::vector<std::int64_t> kept =
          survivors(candidates, std::nextafter(p.nms_threshold, 0), anchors);
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        if (!std::ranges::binary_search(kept, i)) rows[i][0] = -1;
      }
    }
    for (std::int64_t i = first; const DetectionRow& row : rows)
      std::ranges::copy(row, &out[0].elements<double>()[6 * i++]);
  }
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
  const Value objects = concatenate(
      {slice_axis(all, 1, 0, p.background_id), slice_axis(all, 1, p.background_id + 1, shape[1])},
      1);
  const Value scores = swap_last_axes(reduce(ir::Reduction::kMax, objects, {1}));
  const Value classes =
      where(scores >= p.threshold, cast(swap_last_axes(argmax(objects, 1)), all.dtype()), -1);
  const Value boxes = decoded_boxes(
      reshape(widened(in[1]), {shape.dim(0), shape.dim(2), 4}) * variances_of(p.variances, all),
      converted_boxes(widened(in[2]), op::BoxFormat::kCorner, op::BoxFormat::kCenter));
  const Value rows =
      cast(concatenate({classes, scores, p.clip ? clamp(boxes, 0, 1) : boxes}, 2), DType::kFloat64);
  return stop_gradient(
      host(text("detections {} {} {}", p.nms_threshold, p.nms_topk, p.force_suppress), {rows},
           {rows.type()},
           [p](ir::HostArrays given, ir::HostArrays out) { select_detections(p, given, out); })[0]);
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

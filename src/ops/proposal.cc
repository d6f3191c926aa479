// The region proposals of Faster R-CNN. Its boxes include their last pixel on each side.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/thread_pool.h"
#include "ops/boxes.h"

namespace emmex::ops {
namespace {

using op::Proposal;

struct Scored {
  Box box;
  double score;
};

struct Image {
  double height;
  double width;
  double scale;
};

Box box_about(double x, double y, double width, double height) {
  return {x - (width - 1) / 2, y - (height - 1) / 2, x + (width - 1) / 2, y + (height - 1) / 2};
}

Box proposed_box(const Proposal& p, std::int64_t anchor, double row, double column,
                 const std::array<double, 4>& offsets) {
  const auto stride = static_cast<double>(p.feature_stride);
  const double ratio = p.ratios[anchor / std::ssize(p.scales)];
  const double scale = p.scales[anchor % std::ssize(p.scales)];
  const double unit = std::round(std::sqrt(std::floor(stride * stride / ratio)));
  const double width = unit * scale;
  const double height = std::round(unit * ratio) * scale;
  const double x = column * stride + (stride - 1) / 2;
  const double y = row * stride + (stride - 1) / 2;
  if (!p.iou_loss)
    return box_about(x + offsets[0] * width, y + offsets[1] * height, std::exp(offsets[2]) * width,
                     std::exp(offsets[3]) * height);
  const Box box = box_about(x, y, width, height);
  return {box.left + offsets[0], box.top + offsets[1], box.right + offsets[2],
          box.bottom + offsets[3]};
}

// A box that is too small grows, and gets the score -1.
Scored fitted(const Proposal& p, const Image& image, const Box& box, double score) {
  const auto within = [](double place, double dimension) {
    return std::max(std::min(place, dimension - 1), 0.0);
  };
  const Box cut = {within(box.left, image.width), within(box.top, image.height),
                   within(box.right, image.width), within(box.bottom, image.height)};
  const double least = static_cast<double>(p.rpn_min_size) * image.scale;
  if (cut.right - cut.left + 1 >= least && cut.bottom - cut.top + 1 >= least)
    return {cut, std::isnan(score) ? -1 : score};
  return {
      {cut.left - least / 2, cut.top - least / 2, cut.right + least / 2, cut.bottom + least / 2},
      -1};
}

std::vector<Scored> ranked_boxes(const Proposal& p, ir::HostArrays in, std::int64_t item) {
  const Shape& shape = in[0].shape();
  const std::int64_t anchors = shape[1] / 2;
  const std::int64_t plane = shape[2] * shape[3];
  const auto facts = in[2].elements<double>().subspan(3 * item, 3);
  const Image image = {facts[0], facts[1], facts[2]};
  const auto stride = static_cast<double>(p.feature_stride);
  std::vector<Scored> boxes;
  for (std::int64_t pixel = 0; pixel < plane; ++pixel) {
    const double row = std::floor(static_cast<double>(pixel) / static_cast<double>(shape[3]));
    const auto column = static_cast<double>(pixel % shape[3]);
    const bool is_padding =
        row >= std::floor(image.height / stride) || column >= std::floor(image.width / stride);
    for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
      const double* const offset =
          &in[1].elements<double>()[(item * anchors + anchor) * 4 * plane + pixel];
      const Box box = proposed_box(
          p, anchor, row, column, {offset[0], offset[plane], offset[2 * plane], offset[3 * plane]});
      boxes.push_back(fitted(
          p, image, box,
          is_padding
              ? -1
              : in[0].elements<double>()[((2 * item + 1) * anchors + anchor) * plane + pixel]));
    }
  }
  std::ranges::stable_sort(boxes, std::greater(), &Scored::score);
  if (p.rpn_pre_nms_top_n > 0 && p.rpn_pre_nms_top_n < std::ssize(boxes))
    boxes.resize(p.rpn_pre_nms_top_n);
  return boxes;
}

// Too few survivors are repeated.
void propose(const Proposal& p, ir::HostArrays in, ir::HostArrays out, std::int64_t item) {
  const std::vector<Scored> boxes = ranked_boxes(p, in, item);
  std::vector<Candidate> candidates;
  candidates.reserve(boxes.size());
  for (const auto& [box, score] : boxes)
    candidates.push_back({{box.left, box.top, box.right + 1, box.bottom + 1}, 0});
  const std::vector<std::int64_t> kept = survivors(candidates, p.threshold, p.rpn_post_nms_top_n);
  for (std::int64_t i = 0; i < p.rpn_post_nms_top_n; ++i) {
    const auto& [box, score] = boxes[kept[i % std::ssize(kept)]];
    const std::int64_t row = item * p.rpn_post_nms_top_n + i;
    std::ranges::copy(
        std::array{static_cast<double>(item), box.left, box.top, box.right, box.bottom},
        &out[0].elements<double>()[5 * row]);
    out[1].elements<double>()[row] = score;
  }
}

void infer_proposal(const Proposal& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const std::int64_t anchors = std::ssize(p.scales) * std::ssize(p.ratios);
  s.unify(0, s.with_rank(0, 4).with(1, 2 * anchors));
  if (s[0].without(0).size() == 0) fail("cls_prob {} has no anchors", s[0]);
  s.unify(1, s[0].with(1, 4 * anchors));
  s.unify(2, {s[0][0], 3});
  const std::int64_t rows = Shape{s[0][0], p.rpn_post_nms_top_n}.size();
  s.unify(s.output(), {rows, 5});
  s.unify(s.output(1), {rows, 1});
}

Values lower_proposal(const Proposal& p, Inputs& in) {
  Values inputs;
  for (const Value x : in.values()) inputs.push_back(cast(stop_gradient(x), DType::kFloat64));
  std::string name = text("proposal {} {} {} {} {} {}", p.rpn_pre_nms_top_n, p.threshold,
                          p.rpn_min_size, p.feature_stride, p.iou_loss, p.scales.size());
  for (const auto& numbers : {p.scales, p.ratios}) {
    for (const double number : numbers) name += text(" {}", number);
  }
  return host(
      name, inputs,
      {{DType::kFloat64, in.output_shape()}, {DType::kFloat64, in.output_shape().with(1, 1)}},
      [p](ir::HostArrays given, ir::HostArrays out) {
        parallel_ranges(given[0].shape()[0], 1, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t item = begin; item < end; ++item) propose(p, given, out, item);
        });
      });
}

}  // namespace

void add_proposal_ops(Registry& ops) {
  for (const op::Function<Proposal> name : {op::proposal, op::multi_proposal}) {
    ops.add(name,
            {.doc = "The best regions (image, corners) from a region proposal network's scores and "
                    "offsets.",
             .inputs = {"cls_prob", "bbox_pred", "im_info"},
             .outputs =
                 [](const Proposal& p) { return Outputs{{"output"}, {"score", !p.output_score}}; },
             .params = {param(&Proposal::rpn_pre_nms_top_n, "rpn_pre_nms_top_n",
                              "If positive, only that many best boxes count."),
                        param(&Proposal::rpn_post_nms_top_n, "rpn_post_nms_top_n",
                              "The regions for each image.")
                            .at_least(1),
                        param(&Proposal::threshold, "threshold",
                              "The overlap above which a box is dropped."),
                        param(&Proposal::rpn_min_size, "rpn_min_size",
                              "The shortest side that counts, before the image was scaled."),
                        param(&Proposal::scales, "scales", "The anchors' sizes, in strides."),
                        param(&Proposal::ratios, "ratios", "Their ratios of height to width."),
                        param(&Proposal::feature_stride, "feature_stride",
                              "The image's pixels for each of the scores'.")
                            .at_least(1),
                        param(&Proposal::output_score, "output_score", "Also return the scores."),
                        param(&Proposal::iou_loss, "iou_loss", "Add the offsets to the corners.")},
             .infer = infer_proposal,
             .types = floating_types,
             .lower = lower_proposal});
  }
}

}  // namespace emmex::ops

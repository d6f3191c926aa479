#pragma once

// Object detection: anchors, box coding, IoU and non-maximum suppression.

#include <cstdint>
#include <vector>

#include "emmex/function.h"

namespace emmex::op {

/// A box is (x, y, width, height) about its centre, or (left, top, right, bottom).
enum class BoxFormat { kCenter, kCorner };

struct BoxIou {
  BoxFormat format = BoxFormat::kCorner;
};
/// The intersection over the union of each box of lhs with each of rhs. Inputs: lhs, rhs.
inline constexpr Function<BoxIou> box_iou{"_contrib_box_iou"};

struct BoxNms {
  double overlap_thresh = 0.5;
  double valid_thresh = 0;
  std::int64_t topk = -1;
  std::int64_t coord_start = 2;
  std::int64_t score_index = 1;
  std::int64_t id_index = -1;
  std::int64_t background_id = -1;
  bool force_suppress = false;
  BoxFormat in_format = BoxFormat::kCorner;
  BoxFormat out_format = BoxFormat::kCorner;
};
/// Sorts rows by score, drops those whose box a better one overlaps, and fills up with -1.
inline constexpr Function<BoxNms> box_nms{"_contrib_box_nms"};

/// Returns each row's column, and each column's row.
struct BipartiteMatching {
  bool is_ascend = false;
  double threshold = 0;
  std::int64_t topk = -1;
};
/// Pairs rows and columns greedily by score; returns each row's column and each column's row, or
/// -1.
inline constexpr Function<BipartiteMatching> bipartite_matching{"_contrib_bipartite_matching"};

/// The standardised offsets from each positive anchor to its matched box, and a mask of those.
/// Inputs: samples, matches, anchors, refs, means, stds.
inline constexpr Function<> box_encode{"_contrib_box_encode"};

/// Takes offsets and anchors.
struct BoxDecode {
  double std0 = 1;
  double std1 = 1;
  double std2 = 1;
  double std3 = 1;
  double clip = -1;
  BoxFormat format = BoxFormat::kCenter;
};
/// The corners of the boxes to which offsets take anchors. Inputs: data, anchors.
inline constexpr Function<BoxDecode> box_decode{"_contrib_box_decode"};

struct MultiBoxPrior {
  std::vector<double> sizes = {1};
  std::vector<double> ratios = {1};
  bool clip = false;
  std::vector<double> steps = {-1, -1};
  std::vector<double> offsets = {0.5, 0.5};
};
/// The corners of the anchors around each pixel, as shares of the image's sides.
inline constexpr Function<MultiBoxPrior> multibox_prior{"_contrib_MultiBoxPrior"};

/// Takes anchors, labels and class scores. Returns the offsets' targets, their mask and the
/// classes.
struct MultiBoxTarget {
  double overlap_threshold = 0.5;
  double ignore_label = -1;
  double negative_mining_ratio = -1;
  double negative_mining_thresh = 0.5;
  std::int64_t minimum_negative_samples = 0;
  std::vector<double> variances = {0.1, 0.1, 0.2, 0.2};
};
/// Matches anchors with labels (class, corners); returns their offsets, a mask of those, and their
/// classes from 1. Inputs: anchor, label, cls_pred.
inline constexpr Function<MultiBoxTarget> multibox_target{"_contrib_MultiBoxTarget"};

/// Takes class probabilities, offsets and anchors.
struct MultiBoxDetection {
  bool clip = true;
  double threshold = 0.01;
  std::int64_t background_id = 0;
  double nms_threshold = 0.5;
  bool force_suppress = false;
  std::vector<double> variances = {0.1, 0.1, 0.2, 0.2};
  std::int64_t nms_topk = -1;
};
/// Rows of (class, score, corners) by descending score; the class of a dropped row is -1. Inputs:
/// cls_prob, loc_pred, anchor.
inline constexpr Function<MultiBoxDetection> multibox_detection{"_contrib_MultiBoxDetection"};

/// Takes probabilities, offsets, and each image's height, width and scale.
struct Proposal {
  std::int64_t rpn_pre_nms_top_n = 6000;
  std::int64_t rpn_post_nms_top_n = 300;
  double threshold = 0.7;
  std::int64_t rpn_min_size = 16;
  std::vector<double> scales = {4, 8, 16, 32};
  std::vector<double> ratios = {0.5, 1, 2};
  std::int64_t feature_stride = 16;
  bool output_score = false;
  bool iou_loss = false;
};
/// The best regions (image, corners) from a region proposal network's scores and offsets. Inputs:
/// cls_prob, bbox_pred, im_info.
inline constexpr Function<Proposal> proposal{"_contrib_Proposal"};
/// The best regions (image, corners) from a region proposal network's scores and offsets. Inputs:
/// cls_prob, bbox_pred, im_info.
inline constexpr Function<Proposal> multi_proposal{"_contrib_MultiProposal"};

}  // namespace emmex::op

#pragma once

// What the detection operators share. A box lies along the last axis.

#include "emmex/ops/detection.h"
#include "ops/registry.h"

namespace emmex::ops {

Value converted_boxes(Value boxes, op::BoxFormat from, op::BoxFormat to);
/// Encodes boxes as offsets from anchors; both are given by their corners.
Value encoded_boxes(Value boxes, Value anchors);
/// Decodes offsets from anchors into the boxes' corners.
Value decoded_boxes(Value offsets, Value anchors, const op::BoxDecode& p);
/// The intersection over the union of boxes that are given by their corners, and broadcast.
Value overlaps(Value first, Value second);

/// For host kernels.
struct Box {
  double left;
  double top;
  double right;
  double bottom;
};

/// The intersection over the union.
double overlap(const Box& a, const Box& b);

struct Candidate {
  Box box;
  /// Only boxes of one class suppress each other.
  double category;
};

/// Greedy NMS: the positions of at most `limit` candidates that no earlier survivor overlaps by
/// more than the threshold.
std::vector<std::int64_t> survivors(const std::vector<Candidate>& candidates, double threshold,
                                    std::int64_t limit);

}  // namespace emmex::ops

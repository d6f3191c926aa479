// Exports MXNet's NMS as ONNX's NonMaxSuppression. That returns a list of any length, with a score
// for each class, where MXNet keeps the rows of each image and pads with -1.

#include <algorithm>
#include <cmath>

#include "emmex/ops/detection.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::onnx {
namespace {

using ir::Value;
constexpr DType kReal = DType::kFloat32;

// Each is (images, rows), and the corners have a third axis.
struct Candidates {
  Value corners;
  Value classes;
  Value is_valid;
  /// The rows by descending score, or only the best.
  Value order;
};

// Falls from the number of columns to 1.
Value countdown(Value like) {
  return size_value(like.graph(), like.shape().dim(1), kReal) -
         positions(like.graph(), like.shape(), 1, kReal);
}

Value best_columns(Value keys, const Dim& count) {
  return ir::apply(ir::Sort{1, true, count}, {keys});
}

// The keys of the boxes that survive, and else zero. A box whose key is zero takes no part.
Value surviving_keys(Builder& out, Value corners, Value classes, Value keys, double threshold) {
  const Shape& shape = keys.shape();
  const std::string labels =
      out.full(with_axis(cast(where(keys > 0, classes, 0), DType::kInt64), 1));
  const std::string one = out.scalar(1, DType::kInt64);
  const std::string all_labels = out.add(
      "Range", {out.add("ReduceMin", {labels}, {{"keepdims", 0}}),
                out.add("Add", {out.add("ReduceMax", {labels}, {{"keepdims", 0}}), one}), one});
  const std::string is_of_class =
      out.add("Equal", {labels, out.add("Unsqueeze", {all_labels, out.integers({1})})});
  const std::string scores =
      out.add("Where", {is_of_class, out.full(with_axis(keys, 1)), out.scalar(0, kReal)});
  // ONNX would flip a box whose corners are swapped; in MXNet it overlaps nothing.
  const Value low = slice_axis(corners, 2, 0, 2);
  const Value boxes = ir::concatenate({low, maximum(low, slice_axis(corners, 2, 2, 4))}, 2);
  const std::string selected = out.add(
      "NonMaxSuppression",
      {out.full(boxes), scores, out.integers({shape.dim(1)}),
       out.constant(NDArray::from({1}, {static_cast<float>(std::clamp(threshold, 0.0, 1.0))})),
       out.constant(NDArray::from({1}, {0.5}))});
  const std::string places = out.add("Gather", {selected, out.integers({0, 2})}, {{"axis", 1}});
  return out.value_for(keys.type(),
                       out.add("ScatterND", {out.filled(shape, 0, kReal), places,
                                             out.add("GatherND", {out.full(keys), places})}));
}

// The best candidates in order, with a key above zero for each that is valid and that is kept.
struct Ranking {
  Value rows;
  Value valid_keys;
  Value kept_keys;
};

Ranking ranked(Builder& out, const Candidates& in, double threshold, std::int64_t topk) {
  const Dim total = in.order.shape().dim(1);
  // Ranks serve as scores, so that ties are broken as in MXNet. A float counts exactly that far.
  if (const CheckingShapes checking; total > (1 << 24))
    fail(ErrorKind::kNotImplemented, "{} boxes are too many for ONNX", total);
  const Value all_keys = where(gather(in.is_valid, in.order, 1), countdown(in.order), 0);
  const Value best = best_columns(all_keys, topk > 0 ? min(topk, total) : total);
  const Value rows = gather(in.order, best, 1);
  const Value keys = gather(all_keys, best, 1);
  return {rows, keys,
          surviving_keys(out, cast(gather(in.corners, with_axis(rows, 2), 1), kReal),
                         gather(in.classes, rows, 1), keys, threshold)};
}

Value filled_up(Value x, const Dim& rows) {
  const Shape none = Shape::filled(x.rank(), 0);
  return pad(x, none, none.with(1, rows - x.shape().dim(1)), -1);
}

// The kernels compute in float64, which few runtimes have every operator for.
Value uncast(Value x) { return x.node().as<ir::Cast>() != nullptr ? x.node().inputs[0] : x; }

Value kept_rows(Builder& out, const op::BoxNms& p, const ir::Values& in) {
  const Ranking best =
      ranked(out, {uncast(in[0]), uncast(in[1]), in[2], in[3]}, p.overlap_thresh, p.topk);
  const Value order = best_columns(best.kept_keys, best.rows.shape().dim(1));
  return filled_up(where(gather(best.kept_keys, order, 1) > 0, gather(best.rows, order, 1), -1),
                   in[2].shape().dim(1));
}

// A row has a class, a score and four corners. One that is suppressed stays, with the class -1.
Value detections(Builder& out, const op::MultiBoxDetection& p, Value rows) {
  const bool suppresses = p.nms_threshold > 0 && p.nms_threshold <= 1;
  const Value classes = index_axis(rows, 2, 0);
  const Value scores = suppresses ? index_axis(rows, 2, 1) : zeros_like(classes);
  const Ranking best =
      ranked(out,
             {slice_axis(rows, 2, 2, 6), p.force_suppress ? zeros_like(classes) : classes,
              classes >= 0, sort_order(scores, 1, true)},
             suppresses ? std::nextafter(static_cast<float>(p.nms_threshold), 0.0F) : 1,
             suppresses ? p.nms_topk : 0);
  const Value is_class_column = equal(iota(rows.graph(), 6), 0);
  const Value is_blank = equal(with_axis(best.valid_keys, 2), 0) |
                         (equal(with_axis(best.kept_keys, 2), 0) & is_class_column);
  return filled_up(where(is_blank, -1, gather(rows, with_axis(best.rows, 2), 1)),
                   rows.shape().dim(1));
}

}  // namespace

bool write_suppression(Builder& out, const ir::Node& node) {
  Value result;
  if (out.call->op->name == op::box_nms.op())
    result = kept_rows(out, options_of<op::BoxNms>(out), node.inputs);
  if (out.call->op->name == op::multibox_detection.op())
    result =
        detections(out, options_of<op::MultiBoxDetection>(out), ir::concatenate(node.inputs, 2));
  if (result) out.bind(node.output(), out.full(cast(result, node.output().dtype())));
  return static_cast<bool>(result);
}

}  // namespace emmex::onnx

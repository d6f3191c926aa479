#include "ops/boxes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/thread_pool.h"
#include "nn/precision.h"

namespace emmex::ops {
namespace {

using op::BipartiteMatching;
using op::BoxDecode;
using op::BoxFormat;
using op::BoxNms;

// Each number of the boxes stands alone, so that loops run over the boxes and not over four
// numbers.
using BoxNumbers = std::array<Value, 4>;

BoxNumbers numbers_of_boxes(Value boxes) {
  const auto at = [&](int i) { return index_axis(boxes, boxes.rank() - 1, i); };
  return {at(0), at(1), at(2), at(3)};
}

Value boxes_of(const BoxNumbers& all) { return stack({all.begin(), all.end()}, all[0].rank()); }

BoxNumbers converted(const BoxNumbers& box, BoxFormat from, BoxFormat to) {
  const auto [a, b, c, d] = box;
  if (from == to) return box;
  if (to == BoxFormat::kCorner) return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return {(a + c) / 2, (b + d) / 2, c - a, d - b};
}

BoxNumbers encoded(const BoxNumbers& corners, const BoxNumbers& anchor_corners) {
  const BoxNumbers box = converted(corners, BoxFormat::kCorner, BoxFormat::kCenter);
  const BoxNumbers anchor = converted(anchor_corners, BoxFormat::kCorner, BoxFormat::kCenter);
  return {(box[0] - anchor[0]) / anchor[2], (box[1] - anchor[1]) / anchor[3],
          log(box[2] / anchor[2]), log(box[3] / anchor[3])};
}

Value checked_boxes(Value boxes, std::string_view name) {
  if (boxes.rank() == 0 || boxes.shape().back() != 4)
    fail("{} is {}, but its last axis must have size 4", name, boxes.shape());
  return widened(stop_gradient(boxes));
}

Value lower_iou(const op::BoxIou& p, Inputs& in) {
  const auto corners = [&](int input, std::string_view name) {
    return converted_boxes(checked_boxes(in[input], name), p.format, BoxFormat::kCorner);
  };
  const Value a = corners(0, "lhs");
  const Value b = corners(1, "rhs");
  const Shape rows = a.shape().without(a.rank() - 1);
  const Shape columns = b.shape().without(b.rank() - 1);
  const auto table_of = [](Value down, Value across) {
    return overlaps(reshape(down, {down.shape().count() / 4, 1, 4}),
                    reshape(across, {across.shape().count() / 4, 4}));
  };
  // Loops over a few columns would be short. Either way is right, so it needs no guard.
  const bool is_narrow = columns.count().hint() < std::min<std::int64_t>(rows.count().hint(), 16);
  return reshape(is_narrow ? swap_last_axes(table_of(b, a)) : table_of(a, b),
                 at_least_vector(rows.followed_by(columns)));
}

// Takes each row's corners, its class, whether it is valid, and the best rows by descending score.
void find_kept_rows(const BoxNms& p, ir::HostArrays in, ir::HostArrays out) {
  const std::int64_t count = in[2].shape()[1];
  const std::int64_t ranked = in[3].shape()[1];
  std::ranges::fill(out[0].elements<std::int64_t>(), -1);
  parallel_ranges(in[3].shape()[0], 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin * count; first < end * count; first += count) {
      std::vector<std::int64_t> rows;
      std::vector<Candidate> candidates;
      for (const std::int64_t row :
           in[3].elements<std::int64_t>().subspan(first / count * ranked, ranked)) {
        if (!in[2].elements<bool>()[first + row]) continue;
        const double* const box = &in[0].elements<double>()[4 * (first + row)];
        rows.push_back(row);
        candidates.push_back(
            {{box[0], box[1], box[2], box[3]}, in[1].elements<double>()[first + row]});
      }
      std::ranges::transform(survivors(candidates, p.overlap_thresh, count),
                             &out[0].elements<std::int64_t>()[first],
                             [&](std::int64_t kept) { return rows[kept]; });
    }
  });
}

Value lower_nms(const BoxNms& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const int rank = shape.rank();
  if (rank < 2 || p.coord_start > shape.back() - 4 ||
      std::max(p.score_index, p.id_index) >= shape.back())
    fail("the rows of data {} lack a column that the parameters name", shape);
  const Value x =
      reshape(widened(in[0]), {shape.axes(0, rank - 2).count(), in[0].dim(-2), shape.back()});
  const Value boxes = slice_axis(x, 2, p.coord_start, p.coord_start + 4);
  const Value scores = index_axis(x, 2, p.score_index);
  const Value classes = p.id_index >= 0 ? trunc(index_axis(x, 2, p.id_index)) : zeros_like(scores);
  Value is_valid = scores > p.valid_thresh;
  if (p.id_index >= 0)
    is_valid = is_valid & not_equal(classes, static_cast<double>(p.background_id));
  // A valid score is above -inf.
  const Value best = ir::apply(ir::Sort{1, true, p.topk > 0 ? min(x.dim(1), p.topk) : x.dim(1)},
                               {where(is_valid, scores, -INFINITY)});
  const Values inputs = {
      cast(converted_boxes(boxes, p.in_format, BoxFormat::kCorner), DType::kFloat64),
      cast(p.force_suppress ? zeros_like(classes) : classes, DType::kFloat64), is_valid, best};
  const Value rows = with_axis(
      host(text("nms {} {}", p.overlap_thresh, p.topk), inputs, {{DType::kInt64, scores.shape()}},
           [p](ir::HostArrays given, ir::HostArrays out) { find_kept_rows(p, given, out); })[0],
      2);
  const Value formatted = ir::apply(ir::SliceUpdate{{0, 0, p.coord_start}, {1, 1, 1}},
                                    {x, converted_boxes(boxes, p.in_format, p.out_format)});
  return reshape(where(rows >= 0, gather(formatted, rows, 1), -1), shape);
}

// Pairs rows with columns, in the order of the cells given, and returns each row's column or -1.
std::vector<std::int64_t> matched_greedily(std::span<const std::int64_t> cells, std::int64_t rows,
                                           std::int64_t columns, std::int64_t limit) {
  std::vector<std::int64_t> matches(rows, -1);
  std::vector<bool> is_taken(columns);
  for (const std::int64_t cell : cells) {
    if (limit == 0 || matches[cell / columns] >= 0 || is_taken[cell % columns]) continue;
    matches[cell / columns] = cell % columns;
    is_taken[cell % columns] = true;
    --limit;
  }
  return matches;
}

Values lower_matching(const BipartiteMatching& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const int rank = shape.rank();
  if (rank < 2) fail("data is {}, but must have at least 2 axes", shape);
  const std::int64_t rows = shape[rank - 2];
  const std::int64_t columns = shape.back();
  if (std::max(rows, columns) > nn::position_capacity(in[0].dtype()))
    fail("{} can't hold the positions of scores {}; cast them to a wider dtype", in[0].dtype(),
         shape);
  const Value scores = reshape(in[0], {shape.axes(0, rank - 2).count(), rows * columns});
  const auto kernel = [=](ir::HostArrays given, ir::HostArrays out) {
    std::ranges::fill(out[1].elements<std::int64_t>(), -1);
    for (std::int64_t item = 0; item < given[0].shape()[0]; ++item) {
      std::vector<std::int64_t> cells;
      for (const std::int64_t cell :
           given[0].elements<std::int64_t>().subspan(item * rows * columns, rows * columns)) {
        if (given[1].elements<bool>()[item * rows * columns + cell]) cells.push_back(cell);
      }
      for (std::int64_t row = 0; const std::int64_t column : matched_greedily(
                                     cells, rows, columns, p.topk > 0 ? p.topk : rows)) {
        if (column >= 0) out[1].elements<std::int64_t>()[item * columns + column] = row;
        out[0].elements<std::int64_t>()[item * rows + row++] = column;
      }
    }
  };
  return host(text("matching {}", p.topk),
              {sort_order(scores, 1, !p.is_ascend),
               p.is_ascend ? scores < p.threshold : scores > p.threshold},
              {{DType::kInt64, shape.without(rank - 1)}, {DType::kInt64, shape.without(rank - 2)}},
              kernel);
}

Values lower_encode(Inputs& in) {
  check_rank(in[3], 3, "refs");
  const Value anchors = checked_boxes(in[2], "anchors");
  if (in[0].rank() != 2 || in[1].shape() != in[0].shape() ||
      anchors.shape() != in[0].shape().followed_by({4})) {
    fail("samples {} and matches {} need an item for each of anchors {}", in[0].shape(),
         in[1].shape(), anchors.shape());
  }
  BoxNumbers matched = numbers_of_boxes(checked_boxes(in[3], "refs"));
  for (Value& number : matched) number = gather(number, in[1], 1);
  BoxNumbers offsets = encoded(matched, numbers_of_boxes(anchors));
  const BoxNumbers means = numbers_of_boxes(checked_boxes(in[4], "means"));
  const BoxNumbers deviations = numbers_of_boxes(checked_boxes(in[5], "stds"));
  const Value is_positive = in[0] > 0.5;
  for (int i = 0; i < 4; ++i)
    offsets[i] = where(is_positive, (offsets[i] - means[i]) / deviations[i], 0);
  return {boxes_of(offsets),
          broadcast_to(with_axis(cast(is_positive, anchors.dtype()), 2), anchors.shape())};
}

Value lower_decode(const BoxDecode& p, Inputs& in) {
  if (ir::broadcast_shapes(in[0].shape(), in[1].shape()) != in[0].shape())
    fail("anchors {} don't broadcast to data {}", in[1].shape(), in[0].shape());
  return decoded_boxes(checked_boxes(in[0], "data"), checked_boxes(in[1], "anchors"), p);
}

Param format_param(Param declared) { return std::move(declared).one_of({"center", "corner"}); }

}  // namespace

Value converted_boxes(Value boxes, op::BoxFormat from, op::BoxFormat to) {
  if (from == to) return boxes;
  return boxes_of(converted(numbers_of_boxes(boxes), from, to));
}

Value encoded_boxes(Value boxes, Value anchors) {
  return boxes_of(encoded(numbers_of_boxes(boxes), numbers_of_boxes(anchors)));
}

Value decoded_boxes(Value offsets, Value anchors, const op::BoxDecode& p) {
  const BoxNumbers anchor = converted(numbers_of_boxes(anchors), p.format, BoxFormat::kCenter);
  const auto [x, y, width, height] = numbers_of_boxes(offsets);
  const auto growth = [&](Value logarithm) {
    return exp(p.clip > 0 ? minimum(logarithm, p.clip) : logarithm);
  };
  return boxes_of(
      converted({x * p.std0 * anchor[2] + anchor[0], y * p.std1 * anchor[3] + anchor[1],
                 growth(width * p.std2) * anchor[2], growth(height * p.std3) * anchor[3]},
                BoxFormat::kCenter, BoxFormat::kCorner));
}

Value overlaps(Value first, Value second) {
  const BoxNumbers a = numbers_of_boxes(first);
  const BoxNumbers b = numbers_of_boxes(second);
  const auto area = [](const BoxNumbers& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto shared = [&](int i) {
    return relu(minimum(a[i + 2], b[i + 2]) - maximum(a[i], b[i]));
  };
  const Value common = shared(0) * shared(1);
  return where(common > 0, common / (area(a) + area(b) - common), 0);
}

double overlap(const Box& a, const Box& b) {
  const double width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const double height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  return width * height /
         ((a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top) -
          width * height);
}

std::vector<std::int64_t> survivors(const std::vector<Candidate>& candidates, double threshold,
                                    std::int64_t limit) {
  std::vector<std::int64_t> kept;
  std::unordered_map<double, std::vector<Box>> kept_by_category;
  for (std::int64_t i = 0; i < std::ssize(candidates) && std::ssize(kept) < limit; ++i) {
    const Box& box = candidates[i].box;
    // NaN equals no category, and would only fill one bucket of the map.
    if (!std::isnan(candidates[i].category)) {
      std::vector<Box>& rivals = kept_by_category[candidates[i].category];
      if (std::ranges::any_of(rivals,
                              [&](const Box& other) { return overlap(other, box) > threshold; }))
        continue;
      rivals.push_back(box);
    }
    kept.push_back(i);
  }
  return kept;
}

void add_boxes_ops(Registry& ops) {
  constexpr std::string_view kFormatDoc =
      "Whether a box is given by its centre and size, or by two corners.";
  ops.add(op::box_iou,
          {.doc = "The intersection over the union of each box of lhs with each of rhs.",
           .inputs = {"lhs", "rhs"},
           .params = {format_param(param(&op::BoxIou::format, "format", kFormatDoc))},
           .types = floating_types,
           .lower = lower_iou});
  ops.add(
      op::box_nms,
      {.aliases = {"_contrib_box_non_maximum_suppression"},
       .doc = "Sorts rows by score, drops those whose box a better one overlaps, and fills up with "
              "-1.",
       .outputs = [] { return first_of_outputs(2); },
       .params =
           {param(&BoxNms::overlap_thresh, "overlap_thresh",
                  "The overlap above which a box is dropped."),
            param(&BoxNms::valid_thresh, "valid_thresh", "Only rows with a higher score count."),
            param(&BoxNms::topk, "topk", "If positive, only that many best rows count."),
            param(&BoxNms::coord_start, "coord_start", "The first of the box's four columns.")
                .at_least(0),
            param(&BoxNms::score_index, "score_index", "The score's column.").at_least(0),
            param(&BoxNms::id_index, "id_index", "The class's column, or -1."),
            param(&BoxNms::background_id, "background_id", "A class whose rows are dropped."),
            param(&BoxNms::force_suppress, "force_suppress",
                  "Let boxes of different classes suppress each other."),
            format_param(param(&BoxNms::in_format, "in_format", kFormatDoc)),
            format_param(param(&BoxNms::out_format, "out_format", "The same for the result."))},
       .infer = shape_of_data,
       .types = floating_types,
       .lower = lower_nms});
  ops.add(op::bipartite_matching,
          {.doc = "Pairs rows and columns greedily by score; returns each row's column and each "
                  "column's row, or -1.",
           .outputs = [] { return numbered_outputs(2); },
           .params = {param(&BipartiteMatching::is_ascend, "is_ascend", "Lower scores are better."),
                      required(&BipartiteMatching::threshold, "threshold",
                               "Only better scores make a pair."),
                      param(&BipartiteMatching::topk, "topk", "If positive, the most pairs.")},
           .lower = lower_matching});
  ops.add(op::box_encode, {.doc = "The standardised offsets from each positive anchor to its "
                                  "matched box, and a mask of those.",
                           .inputs = {"samples", "matches", "anchors", "refs", "means", "stds"},
                           .outputs = [] { return numbered_outputs(2); },
                           .types = floating_types,
                           .lower = lower_encode});
  ops.add(
      op::box_decode,
      {.doc = "The corners of the boxes to which offsets take anchors.",
       .inputs = {"data", "anchors"},
       .params = {param(&BoxDecode::std0, "std0", "Scales the offset of x."),
                  param(&BoxDecode::std1, "std1", "Scales the offset of y."),
                  param(&BoxDecode::std2, "std2", "Scales the offset of the width."),
                  param(&BoxDecode::std3, "std3", "Scales the offset of the height."),
                  param(&BoxDecode::clip, "clip", "If positive, limits the offsets of the sides."),
                  format_param(param(&BoxDecode::format, "format", kFormatDoc))},
       .infer = shape_of_data,
       .types = floating_types,
       .lower = lower_decode});
}

}  // namespace emmex::ops

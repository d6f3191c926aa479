// Operators whose result has a shape that depends on the data. They look at it now.

#include "emmex/ops/selection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "array/state.h"
#include "emmex/ops/layout.h"
#include "interop/onnx/import/node_call.h"
#include "ops/boxes.h"

namespace emmex::onnx {
namespace {

Integers true_positions(NodeCall& s, Value x) {
  const NDArray flags = s.evaluate({x.dtype() == DType::kBool ? x : not_equal(x, 0)})[0];
  const Bytes bytes = bytes_of(flags);
  Integers found;
  for (std::int64_t i = 0; i < std::ssize(bytes); ++i) {
    if (bytes[i] != std::byte{0}) found.push_back(i);
  }
  return found;
}

Value non_zero(NodeCall& s) {
  const Shape shape = s[0].shape();
  Integers rest = true_positions(s, s[0]);
  Integers coordinates(shape.rank() * rest.size());
  for (int axis = shape.rank(); axis-- > 0;) {
    for (std::size_t i = axis * rest.size(); std::int64_t& position : rest) {
      coordinates[i++] = axis == 0 ? position : position % shape[axis];
      if (axis > 0) position /= shape[axis];
    }
  }
  return s.result(NDArray::from({shape.rank(), std::ssize(rest)}, coordinates));
}

Value compress(NodeCall& s) {
  const Value x = s.has("axis") ? s[0] : s.apply(op::reshape, {s[0]}, {.shape = {-1}});
  const int axis = s.axis(x, 0);
  const Integers kept = true_positions(s, s[1]);
  if (!kept.empty() && kept.back() >= x.dim(axis))
    fail(ErrorKind::kIndex, "an index is out of range for an axis of size {}", x.dim(axis));
  return s.apply(op::take, {x, s.result(NDArray::from({std::ssize(kept)}, kept))}, {.axis = axis});
}

ops::Box box_at(const double* numbers, bool is_centered) {
  const auto [a, b, c, d] = std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
  if (is_centered) return {a - (c / 2), b - (d / 2), a + (c / 2), b + (d / 2)};
  return {std::min(a, c), std::min(b, d), std::max(a, c), std::max(b, d)};
}

Value suppression(NodeCall& s) {
  const Shape shape = s.with_rank(1, 3).shape();
  const std::int64_t count = shape[2];
  if (s[0].shape() != Shape{shape[0], count, 4})
    fail("boxes {} don't suit scores {}", s[0].shape(), shape);
  const std::vector<NDArray> given = s.evaluate({s[0], s[1]});
  const std::vector<double> boxes = given[0].to_vector<double>();
  const std::vector<float> scores = given[1].to_vector();
  const auto number = [&](int input, double fallback) {
    return s.optional(input) ? s.known_reals(as_scalar(s[input]))[0] : fallback;
  };
  const std::int64_t limit = s.optional(2) ? s.known_integer(s[2]).pinned() : 0;
  const double overlap = number(3, 0);
  const double least_score = number(4, -std::numeric_limits<double>::infinity());
  const bool is_centered = s.flag("center_point_box");
  Integers selected;
  for (std::int64_t list = 0; count > 0 && list < shape[0] * shape[1]; ++list) {
    const std::int64_t image = list / shape[1];
    const auto score_of = [&](std::int64_t box) { return scores[(list * count) + box]; };
    Integers order(count);
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](std::int64_t box) { return !(score_of(box) > least_score); });
    std::ranges::stable_sort(order, std::greater(), score_of);
    std::vector<ops::Candidate> candidates;
    for (const std::int64_t box : order)
      candidates.push_back({box_at(&boxes[4 * ((image * count) + box)], is_centered), 0});
    // The threshold is a float, and an overlap that rounds to it doesn't exceed it.
    const double threshold = (overlap + std::nextafter(static_cast<float>(overlap), 2.0F)) / 2;
    for (const std::int64_t kept : ops::survivors(candidates, threshold, limit))
      selected.insert(selected.end(), {image, list % shape[1], order[kept]});
  }
  return s.result(NDArray::from({std::ssize(selected) / 3, 3}, selected));
}

}  // namespace

void add_selection(Lowerings& table) {
  table.insert({{"Compress", compress}, {"NonMaxSuppression", suppression}, {"NonZero", non_zero}});
}

}  // namespace emmex::onnx

// Operators whose result has a shape that depends on the data. They look at it now.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "interop/onnx/import/node_call.h"
#include "ops/boxes.h"

namespace emmex::onnx {
namespace {

Integers true_positions(NodeCall& s, Value x) {
  Integers found;
  for (std::int64_t i = 0;
       const bool is_true : s.evaluate({not_equal(x, 0)})[0].to_vector<bool>()) {
    if (is_true) found.push_back(i);
    ++i;
  }
  return found;
}

Value non_zero(NodeCall& s) {
  const Shape shape = s[0].shape();
  Value rest = s.constant(true_positions(s, s[0]));
  if (shape.rank() == 0)
    return reshape(slice_axis(with_axis(rest, 0), 0, 0, 0), {0, rest.shape()[0]});
  Values coordinates(shape.rank());
  for (int axis = shape.rank(); axis-- > 0;) {
    coordinates[axis] = modulo(rest, static_cast<double>(shape[axis]));
    rest = rest / static_cast<double>(shape[axis]);
  }
  return stack(coordinates, 0);
}

Value compress(NodeCall& s) {
  const Value x = s.has("axis") ? s[0] : flat(s[0]);
  const int axis = s.axis(x, 0);
  return take(x, s.checked_indices(s.constant(true_positions(s, s[1])), x.shape()[axis]), axis);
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
  const std::int64_t limit = s.optional(2) ? s.known_integer(s[2]) : 0;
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
  return reshape(s.constant(selected), {std::ssize(selected) / 3, 3});
}

}  // namespace

void add_selection(Lowerings& table) {
  table.insert({{"Compress", compress}, {"NonMaxSuppression", suppression}, {"NonZero", non_zero}});
}

}  // namespace emmex::onnx

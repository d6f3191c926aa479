// Operators that make a tensor from numbers or from a shape.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

using Kind = Attribute::Kind;

Value constant_tensor(NodeCall& s) {
  if (s.has("value_float")) return s.scalar(s.real("value_float"), DType::kFloat32);
  if (s.has("value_int")) return as_scalar(s.sizes({s.integer("value_int")}));
  if (s.has("value_ints")) return s.sizes(s.integers("value_ints"));
  if (s.has("value_floats"))
    return table(s.graph(), s.attribute("value_floats", Kind::kReals).reals, DType::kFloat32);
  if (!s.has("value")) unsupported("a constant of strings or a sparse one");
  return s.constant(s.attribute("value", Kind::kTensor).tensor);
}

Value constant_of_shape(NodeCall& s) {
  const Value filler = s.has("value")
                           ? as_scalar(s.constant(s.attribute("value", Kind::kTensor).tensor))
                           : s.scalar(0, DType::kFloat32);
  return broadcast_to(filler, checked_shape(s.known_integers(s[0])));
}

Value dimensions(NodeCall& s) {
  const Shape shape = s[0].shape();
  const ops::Range axes =
      ops::python_range(shape.rank(), s.integer("start", 0), s.integer("end", shape.rank()), 1);
  return s.sizes(shape.axes(static_cast<int>(axes.begin.pinned()),
                            static_cast<int>((axes.begin + axes.count).pinned())));
}

Dim range_count(NodeCall& s) {
  const DType dtype = s[0].dtype();
  if (s[1].dtype() != dtype || s[2].dtype() != dtype) fail("its inputs must have one dtype");
  Dims numbers;
  for (const Proxy& x : s.proxies_of({as_scalar(s[0]), as_scalar(s[1]), as_scalar(s[2])}))
    numbers.push_back(s.interpreter().elements(x)[0]);
  const auto count_of = [dtype](std::span<const std::int64_t> elements) {
    const auto number = [&](int i) { return real_of(dtype, elements[i]); };
    const double count = std::ceil((number(1) - number(0)) / number(2));
    return count < 0x1p48 ? static_cast<std::int64_t>(std::max(count, 0.0)) : -1;
  };
  const bool is_exact =
      !is_floating(dtype) && std::ranges::any_of(numbers, &Dim::is_symbolic) && numbers[2] > 0;
  const Dim count = is_exact ? divided_up(max(numbers[1] - numbers[0], 0), numbers[2])
                             : function_of(text("range {}", dtype), numbers, count_of);
  if (count < 0)
    fail("no range goes from {} to {} in steps of {}", real_of(dtype, numbers[0].pinned()),
         real_of(dtype, numbers[1].pinned()), real_of(dtype, numbers[2].pinned()));
  return count;
}

Value range(NodeCall& s) {
  s.pass_over("stash_type");  // 16-bit floats are always widened.
  const Value start = widened(as_scalar(s[0]));
  const Value steps = iota(s.graph(), range_count(s), start.dtype());
  return cast(start + steps * widened(as_scalar(s[2])), s[0].dtype());
}

Value eye_like(NodeCall& s) {
  const Value x = s.with_rank(0, 2);
  const Value offsets = diagonal_offsets(s.graph(), x.dim(0), x.dim(1));
  return cast(equal(offsets, static_cast<double>(s.integer("k", 0))),
              dtype_of_code(s.integer("dtype", code_of(x.dtype()))));
}

Value one_hot(NodeCall& s) {
  const Dim depth = s.known_integer(s[1]);
  const Value given = cast(s[0], DType::kInt64);
  const int axis = checked_axis(s.integer("axis", -1), given.shape().followed_by({depth}));
  const Value indices = where(given < 0, given + depth, given);
  const Value values = reshape(s[2], {2});
  return where(nn::one_hot(indices, depth, axis), index_axis(values, 0, 1),
               index_axis(values, 0, 0));
}

// A sum of cosines, with that weight for each multiple of the frequency.
Value window(NodeCall& s, const std::vector<double>& weights) {
  const std::int64_t size = s.known_integer(s[0]).pinned();
  const auto period = static_cast<double>(s.flag("periodic", true) ? size : size - 1);
  const Value angle = iota(s.graph(), size, DType::kFloat64) * (2 * std::numbers::pi / period);
  Value total = zeros_like(angle);
  for (double multiple = 0; const double weight : weights)
    total = total + weight * cos(angle * multiple++);
  return cast(total, dtype_of_code(s.integer("output_datatype", 1)));
}

Value hamming_window(NodeCall& s) {
  if (s.opset() < 29) return window(s, {25.0 / 46, -21.0 / 46});
  return window(s, {s.real("alpha", 0.54), -s.real("beta", 0.46)});
}

}  // namespace

void add_creation(Lowerings& table) {
  table.insert({
      {"BlackmanWindow", [](NodeCall& s) { return window(s, {0.42, -0.5, 0.08}); }},
      {"Constant", constant_tensor},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](NodeCall& s) { return window(s, {0.5, -0.5}); }},
      {"OneHot", one_hot},
      {"Range", range},
      {"Shape", dimensions},
      {"Size", [](NodeCall& s) { return as_scalar(s.sizes({s[0].shape().count()})); }},
  });
}

}  // namespace emmex::onnx

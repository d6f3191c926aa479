#include "ops/inference.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/generation.h"
#include "base/numpy_mode.h"
#include "ir/build.h"
#include "nn/precision.h"
#include "ops/limits.h"
#include "ops/lowering.h"

namespace emmex::ops {
namespace {

// Explains a conflict at one port by the first other port that is known, and by the options.
std::string grounds(const Shapes& s, int port) {
  std::string list;
  for (int other = 0; other < s.port_count() && list.empty(); ++other) {
    if (other != port && s[other].has_rank()) list = text("{} {}", s.name_of(other), s[other]);
  }
  for (const auto& [key, value] : attrs_of(s.call())) {
    list += text("{}{}={}", list.empty() ? "" : " and ", key, value);
  }
  return list.empty() ? "the operator" : list;
}

// The outputs' shapes if each unknown first dimension has that size; none if that is invalid.
std::vector<Shape> shapes_for_batch(const Shapes& s, std::int64_t batch) {
  std::vector<Shape> shapes;
  shapes.reserve(s.port_count());
  for (int port = 0; port < s.input_count(); ++port)
    shapes.push_back(s[port].rank() > 0 && s[port][0] < 0 ? s[port].with(0, batch) : s[port]);
  Shapes trial(s.call(), shapes, std::vector(s.port_count() - s.input_count(), Shape::unknown()));
  try {
    shapes_by_lowering(trial);
  } catch (const Error&) {
    return {};
  }
  shapes.clear();
  for (int port = s.output(); port < s.port_count(); ++port) shapes.push_back(trial[port]);
  return shapes;
}

// A dimension grows or shrinks with the batch if it depends on it at all, so one that is the same
// for the smallest batch and a large one is known.
void infer_without_batch(Shapes& s) {
  constexpr std::int64_t kLargeBatch = 5040;
  if (std::ranges::all_of(ir::all_axes(s.input_count()),
                          [&](int port) { return s[port].is_known(); }))
    return;
  const std::vector<Shape> small = shapes_for_batch(s, 1);
  const std::vector<Shape> large = shapes_for_batch(s, kLargeBatch);
  for (int i = 0; i < std::min(std::ssize(small), std::ssize(large)); ++i) {
    if (small[i].rank() != large[i].rank()) continue;
    Shape shape = small[i];
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != large[i][axis]) shape[axis] = kUnknownDimension;
    }
    s.unify(s.output(i), shape);
  }
}

}  // namespace

template <class T>
std::string Ports<T>::name_of(int port) const {
  return port < input_count_ ? call_.inputs()[port].name
                             : call_.outputs()[port - input_count_].name;
}

template <class T>
int Ports<T>::port_named(std::string_view name) const {
  int port = 0;
  while (port < port_count() && name_of(port) != name) ++port;
  expect(port < port_count(), "a rule names a port of its operator");
  return port;
}

template class Ports<Shape>;
template class Ports<DType>;

std::optional<Shape> merged(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return a.has_rank() ? a : b;
  if (a.rank() != b.rank()) return std::nullopt;
  Shape result = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] < 0) result[axis] = b[axis];
    if (b[axis] >= 0 && b[axis] != result[axis]) return std::nullopt;
  }
  return result;
}

void Shapes::unify(int port, const Shape& shape) {
  const std::optional<Shape> both = merged(values_[port], shape);
  if (!both) {
    const std::string reason = grounds(*this, port);
    fail("{} is {}, but {} need{} {}", name_of(port), values_[port], reason,
         reason.find(" and ") == std::string::npos ? "s" : "", shape);
  }
  check_limits(*both);
  values_[port] = *both;
}

Shape Shapes::with_rank(int port, int rank) {
  if (values_[port].has_rank() && values_[port].rank() != rank) {
    fail("{} is {}, but must have {} axes", name_of(port), values_[port], rank);
  }
  unify(port, Shape::filled(rank, kUnknownDimension));
  return values_[port];
}

void Shapes::equate(int a, int b) {
  unify(b, values_[a]);
  unify(a, values_[b]);
}

void Shapes::equate_axis(int a, int b, int axis) {
  if (values_[a].rank() <= axis || values_[b].rank() <= axis) return;
  unify(b, values_[b].with(axis, values_[a][axis]));
  unify(a, values_[a].with(axis, values_[b][axis]));
}

void Types::unify(int port, DType dtype) {
  if (dtype == DType::kUnknown) return;
  if (values_[port] != DType::kUnknown && values_[port] != dtype) {
    fail("{} is {}, but must be {}", name_of(port), values_[port], dtype);
  }
  values_[port] = dtype;
}

void Types::equate(const std::vector<int>& ports) {
  const auto known =
      std::ranges::find_if(ports, [&](int port) { return values_[port] != DType::kUnknown; });
  if (known == ports.end()) return;
  for (const int port : ports) {
    if (values_[port] != DType::kUnknown && values_[port] != values_[*known]) {
      fail("{} is {}, but {} is {}; cast one of them", name_of(port), values_[port],
           name_of(*known), values_[*known]);
    }
    values_[port] = values_[*known];
  }
}

void same_shapes(Shapes& s) {
  for (int port = 1; port < s.port_count(); ++port) s.equate(0, port);
  for (int port = 1; port < s.port_count(); ++port) s.unify(port, s[0]);
}

void shape_of_data(Shapes& s) { s.equate(0, s.output()); }

void broadcast_inputs(Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  const int rank = std::max(s[0].rank(), s[1].rank());
  const Shape a = Shape::filled(rank - s[0].rank(), 1).followed_by(s[0]);
  const Shape b = Shape::filled(rank - s[1].rank(), 1).followed_by(s[1]);
  Shape result = a;
  for (int axis = 0; axis < rank; ++axis) {
    if (a[axis] == 1 || (a[axis] < 0 && b[axis] != 1)) result[axis] = b[axis];
    if (b[axis] >= 0 && b[axis] != 1 && b[axis] != result[axis]) {
      fail("shapes {} and {} don't broadcast together", s[0], s[1]);
    }
  }
  s.unify(s.output(), result);
}

void same_types(Types& t) { t.equate(ir::all_axes(t.port_count())); }

void free_second_type(Types& t) {
  t.equate(t.input_count() > 1 ? ir::other_axes(t.port_count(), {1})
                               : ir::all_axes(t.port_count()));
}

void check_floating(const Types& t, int port) {
  if (t[port] == DType::kUnknown || is_floating(t[port])) return;
  fail("{} is {}, but must have a floating-point dtype", t.name_of(port), t[port]);
}

void floating_types(Types& t) {
  same_types(t);
  check_floating(t, 0);
}

void label_types(Types& t) {
  free_second_type(t);
  check_floating(t, 0);
  if (t[1] == DType::kUnknown) t.unify(1, t[0]);
}

void type_of_data(Types& t) {
  t.equate(ir::other_axes(t.port_count(), ir::axis_range(1, t.input_count())));
}

void floating_result(Types& t) {
  for (int port = t.output(); port < t.port_count(); ++port) t.unify(port, as_floating(t[0]));
}

void promoted_type(Types& t) {
  DType result = t[0];
  for (int port = 0; port < t.input_count(); ++port) {
    if (t[port] == DType::kUnknown) return;
    result = promoted(result, t[port]);
  }
  for (int port = t.output(); port < t.port_count(); ++port) t.unify(port, result);
}

bool is_fraction(double number) { return std::trunc(number) != number; }

DType with_fraction(const Types& t, int port) {
  if (is_floating(t[port])) return t[port];
  const DType output = t[t.output()];
  if (output != DType::kUnknown && !is_floating(output)) {
    fail(ErrorKind::kType,
         "{} with a floating-point number gives float64, which can't be written to {}; assign the "
         "result to a new array",
         t[port], output);
  }
  return DType::kFloat64;
}

DType promoted(DType a, DType b) {
  const DType result = nn::promoted(a, b);
  // Before 2.0, frontends had no int16.
  const bool is_new = result == DType::kInt16 && a != result && b != result;
  return is_new && !follows_mxnet_2() ? DType::kInt32 : result;
}

DType as_floating(DType dtype) {
  return dtype == DType::kUnknown || is_floating(dtype) ? dtype : default_dtype();
}

void infer(Shapes& shapes) {
  const Call& call = shapes.call();
  for (int port = 0; port < shapes.port_count(); ++port) check_limits(shapes[port]);
  if (call.op->infer_shapes) return call.op->infer_shapes(call.options.get(), shapes);
  if (call.op->is_opaque()) return;
  shapes_by_lowering(shapes);
  infer_without_batch(shapes);
}

void shapes_by_lowering(Shapes& shapes) {
  const Call& call = shapes.call();
  ir::Graph graph;
  ir::Values values;
  for (int port = 0; port < shapes.input_count(); ++port) {
    if (!shapes[port].is_known()) return;
    values.push_back(graph.add_input({DType::kFloat32, shapes[port]}));
  }
  Environment environment(graph, false, false);
  Inputs inputs(call, environment, values, {DType::kFloat32, shapes[shapes.output()]});
  const ir::Values outputs = call.op->lower(call.options.get(), inputs);
  for (int i = 0; i < std::ssize(outputs); ++i) shapes.unify(shapes.output(i), outputs[i].shape());
}

int checked_axis(std::int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail("axis {} is out of range for shape {}", axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

ir::Axes distinct_axes(const Shape& axes, const Shape& shape) {
  ir::Axes result;
  for (const std::int64_t given : axes) {
    const int axis = checked_axis(given, shape);
    if (std::ranges::count(result, axis) > 0) fail("axes {} name axis {} twice", axes, axis);
    result.push_back(axis);
  }
  return result;
}

void check_rank(ir::Value x, int rank, std::string_view name) {
  if (x.rank() != rank) fail("{} is {}, but must have {} axes", name, x.shape(), rank);
}

Shape at_least_vector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

Range python_range(std::int64_t dimension, std::optional<std::int64_t> begin,
                   std::optional<std::int64_t> end, std::optional<std::int64_t> step) {
  const std::int64_t stride = std::clamp(step.value_or(1), -dimension - 1, dimension + 1);
  if (stride == 0) fail("a slice's step must not be 0");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const auto resolved = [&](std::optional<std::int64_t> bound, bool is_upper) {
    if (!bound) return is_upper ? lowest + dimension : lowest;
    return std::clamp(*bound < 0 ? *bound + dimension : *bound, lowest, lowest + dimension);
  };
  const std::int64_t first = resolved(begin, stride < 0);
  const std::int64_t distance = resolved(end, stride > 0) - first;
  return {first, stride,
          std::max<std::int64_t>((distance + stride + (stride > 0 ? -1 : 1)) / stride, 0)};
}

Shape reversed(const Shape& shape) {
  return Shape(
      std::vector(std::reverse_iterator(shape.end()), std::reverse_iterator(shape.begin())));
}

Shape completed(const Shape& shape, std::int64_t size) {
  if (size < 0 || std::ranges::count(shape, kUnknownDimension) != 1) return shape;
  const auto axis = static_cast<int>(std::ranges::find(shape, kUnknownDimension) - shape.begin());
  const std::int64_t others = shape.without(axis).size();
  if (others == 0 && size == 0) return shape.with(axis, 0);
  if (others == 0 || size % others != 0) fail("{} elements don't fit shape {}", size, shape);
  return shape.with(axis, size / others);
}

Shape flattened(const Shape& shape) {
  if (shape.rank() == 0) return {1, 1};
  return {shape[0], shape.axes(1, shape.rank()).size()};
}

}  // namespace emmex::ops

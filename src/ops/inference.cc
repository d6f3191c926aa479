#include "ops/inference.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/generation.h"
#include "base/numpy_mode.h"
#include "base/shape_env.h"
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

// Lowers the operator with a symbol for each unknown dimension. What has no symbol in it is known,
// unless the lowering has assumed more of the symbols than that its inputs agree.
void infer_partial_shapes(Shapes& s) {
  // Most lowerings accept it, as it has many divisors.
  constexpr std::int64_t kHint = 5040;
  const auto env = std::make_shared<ShapeEnv>();
  Dims symbols;
  std::vector<Shape> inputs;
  for (int port = 0; port < s.input_count(); ++port) {
    Shape& shape = inputs.emplace_back(s[port]);
    if (!shape.has_rank() || shape.is_symbolic()) return;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape.dim(axis) >= 0) continue;
      // A symbol is at least 2, but the dimension may be 1.
      symbols.push_back(env->symbol(static_cast<int>(symbols.size()), kHint + 1) - 1);
      shape.set(axis, symbols.back());
    }
  }
  if (symbols.empty()) return;
  env->keep_open(std::vector<std::string>(symbols.size()));
  Shapes trial(s.call(), inputs, std::vector(s.port_count() - s.input_count(), Shape::unknown()));
  try {
    shapes_by_lowering(trial);
  } catch (const Error&) {
    return;
  }
  if (!std::ranges::all_of(symbols, &Dim::is_symbolic)) return;
  for (int port = s.output(); port < s.port_count(); ++port) {
    if (!trial[port].has_rank()) continue;
    Shape known;
    for (const Dim& dim : dims_of(trial[port]))
      known.push_back(dim.is_symbolic() ? kUnknownDimension : dim.hint());
    s.unify(port, known);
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
  const CheckingShapes checking;
  if (!a.has_rank() || !b.has_rank()) return a.has_rank() ? a : b;
  if (a.rank() != b.rank()) return std::nullopt;

  Shape result = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (b.dim(axis) < 0) continue;
    if (a.dim(axis) < 0) result.set(axis, b.dim(axis));
    if (b.dim(axis) != result.dim(axis)) return std::nullopt;
  }
  return result;
}

void Shapes::unify(int port, const Shape& shape) {
  if (!shape.has_rank() || surely_equal(values_[port], shape)) return;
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
  unify(b, values_[b].with(axis, values_[a].dim(axis)));
  unify(a, values_[a].with(axis, values_[b].dim(axis)));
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
    if (a.dim(axis) == 1 || (a.dim(axis) < 0 && b.dim(axis) != 1)) result.set(axis, b.dim(axis));
    if (b.dim(axis) >= 0 && b.dim(axis) != 1 && b.dim(axis) != result.dim(axis)) {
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
  if (call.op->infer_shapes) {
    const CheckingShapes checking;
    return call.op->infer_shapes(call.options.get(), shapes);
  }
  if (call.op->is_opaque()) return;
  shapes_by_lowering(shapes);
  infer_partial_shapes(shapes);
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

Range python_range(const Dim& dimension, const std::optional<Dim>& begin,
                   const std::optional<Dim>& end, std::optional<std::int64_t> step) {
  // A longer step takes one element too, and could overflow.
  const std::int64_t longest =
      dimension.is_symbolic() ? std::int64_t{1} << 56 : dimension.hint() + 1;
  const std::int64_t stride = std::clamp(step.value_or(1), -longest, longest);
  if (stride == 0) fail("a slice's step must not be 0");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const auto resolved = [&](const std::optional<Dim>& bound, bool is_upper) -> Dim {
    if (!bound) return is_upper ? lowest + dimension : lowest;
    return clamp(*bound < 0 ? max(*bound, -dimension - 1) + dimension : *bound, lowest,
                 lowest + dimension);
  };
  const Dim first = resolved(begin, stride < 0);
  const Dim distance = resolved(end, stride > 0) - first;
  return {first, stride, max((distance + stride + (stride > 0 ? -1 : 1)) / stride, 0)};
}

Shape reversed(const Shape& shape) {
  const Dims dims = dims_of(shape);
  return shape_of({dims.rbegin(), dims.rend()});
}

Shape completed(const Shape& shape, const Dim& size) {
  const Dims dims = dims_of(shape);
  if (size < 0 || std::ranges::count(dims, Dim(kUnknownDimension)) != 1) return shape;
  const auto axis =
      static_cast<int>(std::ranges::find(dims, Dim(kUnknownDimension)) - dims.begin());
  const Dim others = shape.without(axis).count();
  if (others == 0 && size == 0) return shape.with(axis, 0);
  if (others == 0 || size % others != 0) fail("{} elements don't fit shape {}", size, shape);
  return shape.with(axis, size / others);
}

Shape flattened(const Shape& shape) {
  if (shape.rank() == 0) return {1, 1};
  return {shape.dim(0), shape.axes(1, shape.rank()).count()};
}

}  // namespace emmex::ops

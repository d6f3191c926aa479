#include "interop/onnx/export/batch_axis.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "interop/onnx/export/builder.h"

namespace emmex::onnx {
namespace {

using BatchSizes = std::array<std::int64_t, 3>;

// The large size tells a slice of the whole batch from one of a fixed length. A small one may equal
// some other dimension by chance, and so change how an operator is lowered: hence a second set.
constexpr std::array<BatchSizes, 2> kProbes = {{{2, 3, 10007}, {23, 29, 10007}}};

template <class T>
struct Line {
  T slope;
  T offset;
};

// Fits a line through the first two numbers; none if the third is off it.
template <class T>
std::optional<Line<T>> line_through(const std::array<T, 3>& y, const BatchSizes& sizes) {
  if (y[0] == y[1] && y[1] == y[2]) return Line<T>{0, y[0]};
  // No dimension is this large, and the arithmetic below can't overflow.
  const auto is_huge = [](T number) { return !(std::abs(static_cast<double>(number)) < 0x1p48); };
  if (std::ranges::any_of(y, is_huge)) return std::nullopt;
  const T slope = (y[1] - y[0]) / static_cast<T>(sizes[1] - sizes[0]);
  const T offset = y[0] - (slope * static_cast<T>(sizes[0]));
  const double tolerance = std::integral<T> ? 0 : 1e-6;
  for (const int i : {1, 2}) {
    const T error = (slope * static_cast<T>(sizes[i])) + offset - y[i];
    if (std::abs(static_cast<double>(error)) > tolerance * std::abs(static_cast<double>(y[i])))
      return std::nullopt;
  }
  return Line<T>{slope, offset};
}

[[noreturn]] void refuse(const std::string& name) {
  fail("'{}' depends on the batch size in a way that ONNX can't be given", name);
}

bool is_same(const Node& a, const Node& b) {
  const auto same_attribute = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.integers == y.second.integers &&
           x.second.reals == y.second.reals;
  };
  return a.op == b.op && a.inputs == b.inputs && a.outputs == b.outputs &&
         std::ranges::equal(a.attributes, b.attributes, same_attribute);
}

bool is_same(const NDArray& a, const NDArray& b) {
  if (&a.state() == &b.state()) return true;
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) return false;
  Bytes first(a.size_bytes());
  Bytes second(first.size());
  a.read_bytes(first);
  b.read_bytes(second);
  return first == second;
}

// Adds the nodes that compute a constant from the batch size.
template <class T>
void add_varying(Builder& out, const std::string& name, const std::array<NDArray, 3>& arrays,
                 const BatchSizes& sizes, const std::string& batch) {
  const Shape& shape = arrays[0].shape();
  if (arrays[1].shape() != shape || arrays[2].shape() != shape) refuse(name);
  const std::array numbers = {arrays[0].to_vector<T>(), arrays[1].to_vector<T>(),
                              arrays[2].to_vector<T>()};
  std::vector<T> slopes;
  std::vector<T> offsets;
  for (std::size_t i = 0; i < numbers[0].size(); ++i) {
    const auto line = line_through<T>({numbers[0][i], numbers[1][i], numbers[2][i]}, sizes);
    if (!line) refuse(name);
    slopes.push_back(line->slope);
    offsets.push_back(line->offset);
  }
  const std::string scaled =
      out.add("Mul", {std::integral<T> ? batch : out.cast(batch, dtype_of<T>()),
                      out.constant(NDArray::from(shape, slopes))});
  const std::string result = out.add("Add", {scaled, out.constant(NDArray::from(shape, offsets))});
  if (arrays[0].dtype() != dtype_of<T>()) out.cast(result, arrays[0].dtype());
  out.graph.nodes.back().outputs = {name};
}

Port varying_port(const std::array<const Port*, 3>& ports, const BatchSizes& sizes) {
  Port port = *ports[0];
  port.axis_names.resize(port.shape.rank());
  if (ports[1]->shape.rank() != port.shape.rank() || ports[2]->shape.rank() != port.shape.rank())
    refuse(port.name);
  for (int axis = 0; axis < port.shape.rank(); ++axis) {
    const BatchSizes dimensions = {ports[0]->shape[axis], ports[1]->shape[axis],
                                   ports[2]->shape[axis]};
    if (dimensions[0] != dimensions[1] || dimensions[1] != dimensions[2])
      port.shape[axis] = kUnknownDimension;
    if (dimensions == sizes) port.axis_names[axis] = "batch";
  }
  return port;
}

// Where a shape has one varying dimension, Reshape finds it itself, and runtimes see a constant.
std::optional<NDArray> with_open_dimension(const std::array<NDArray, 3>& shapes) {
  Integers open = shapes[0].to_vector<std::int64_t>();
  for (const NDArray& shape : shapes) {
    const Integers dimensions = shape.to_vector<std::int64_t>();
    if (dimensions.size() != open.size() || std::ranges::count(dimensions, 0) > 0)
      return std::nullopt;
    for (std::size_t i = 0; i < open.size(); ++i) open[i] = open[i] == dimensions[i] ? open[i] : -1;
  }
  if (std::ranges::count(open, -1) > 1) return std::nullopt;
  return NDArray::from({std::ssize(open)}, open);
}

void require_same_nodes(const Graph& a, const Graph& b) {
  const auto [first, second] = std::ranges::mismatch(
      a.nodes, b.nodes, [](const Node& x, const Node& y) { return is_same(x, y); });
  if (first != a.nodes.end()) refuse(first->name);
  if (second != b.nodes.end()) refuse(second->name);
  expect(a.initializers.size() == b.initializers.size(), "equal nodes read equally many constants");
}

// Adds the nodes that read the batch size, as an int64 of rank 0.
std::string add_batch_size(Builder& out) {
  for (const Port& input : out.graph.inputs) {
    const auto axis = std::ranges::find(input.axis_names, "batch");
    if (axis == input.axis_names.end()) continue;
    return out.add("Gather", {out.add("Shape", {input.name}),
                              out.scalar(static_cast<double>(axis - input.axis_names.begin()),
                                         DType::kInt64)});
  }
  fail("no input has a batch axis");
}

Graph generalized(FunctionRef<Graph(std::int64_t)> graph_for, const BatchSizes& sizes) {
  const Graph first = graph_for(sizes[0]);
  const Graph second = graph_for(sizes[1]);
  require_same_nodes(first, second);
  const Graph third = graph_for(sizes[2]);
  require_same_nodes(first, third);
  Builder out;
  out.scope = "batch";
  for (std::size_t i = 0; i < first.inputs.size(); ++i)
    out.graph.inputs.push_back(
        varying_port({&first.inputs[i], &second.inputs[i], &third.inputs[i]}, sizes));
  for (std::size_t i = 0; i < first.outputs.size(); ++i)
    out.graph.outputs.push_back(
        varying_port({&first.outputs[i], &second.outputs[i], &third.outputs[i]}, sizes));
  std::set<std::string_view> reshape_targets;
  for (const Node& node : first.nodes) {
    for (const std::string& name : node.inputs) out.unique(name);
    for (const std::string& name : node.outputs) out.unique(name);
    if (node.op == "Reshape") reshape_targets.insert(node.inputs[1]);
  }

  std::string batch;
  for (std::size_t i = 0; i < first.initializers.size(); ++i) {
    const std::string& name = first.initializers[i].name;
    const std::array arrays = {first.initializers[i].array, second.initializers[i].array,
                               third.initializers[i].array};
    std::optional<NDArray> fixed;
    if (reshape_targets.contains(name)) fixed = with_open_dimension(arrays);
    if (is_same(arrays[0], arrays[1]) && is_same(arrays[0], arrays[2])) fixed = arrays[0];
    if (fixed) {
      out.graph.initializers.push_back({name, *fixed});
      continue;
    }
    if (batch.empty()) batch = add_batch_size(out);
    (is_floating(arrays[0].dtype()) ? add_varying<double>
                                    : add_varying<std::int64_t>)(out, name, arrays, sizes, batch);
  }
  out.graph.nodes.insert(out.graph.nodes.end(), first.nodes.begin(), first.nodes.end());
  return std::move(out.graph);
}

}  // namespace

Graph with_dynamic_batch(FunctionRef<Graph(std::int64_t)> graph_for) {
  std::string cause;
  for (const BatchSizes& sizes : kProbes) {
    try {
      return generalized(graph_for, sizes);
    } catch (const Error& error) {
      cause = error.what();
    }
  }
  fail("the graph doesn't serve every batch size: {}", cause);
}

}  // namespace emmex::onnx

#include "unit/ops/odd/trial.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "array/invoke.h"
#include "array/sparse/entries.h"
#include "base/element.h"
#include "base/error.h"
#include "base/numpy_mode.h"
#include "emmex/autograd.h"
#include "graph/inference.h"
#include "ops/lowering.h"
#include "support/draws.h"
#include "unit/io/data/samples.h"

namespace emmex::odd {
namespace {

using Arrays = std::vector<NDArray>;
using testing::Draws;

constexpr std::int64_t kMostQuickElements = 1 << 14;
// More bytes than a process has addresses, so that no system grants them.
constexpr std::int64_t kFewestRefusedElements = std::int64_t{1} << 47;

// The elements may decide the size of an opaque operator's result, and 2^31 of them would fit.
double extreme(DType dtype, bool is_opaque, Draws& draws) {
  if (is_opaque && !is_floating(dtype) && size_of(dtype) == 4) return lowest_of(dtype);
  const double large = is_opaque ? 0x1p50 : draws.one_of({0x1p31, 0x1p32, 0x1p50, 0x1p62, 0x1p63});
  return draws.one_of({lowest_of(dtype), highest_of(dtype), large, -large, 1e-40});
}

double element(Filling filling, DType dtype, std::int64_t index, bool is_opaque, Draws& draws) {
  using enum Filling;
  if (filling == kMixed)
    filling = draws.one_of({kFractions, kZeros, kOnes, kSigned, kStray, kNaN, kInfinite, kExtreme});
  switch (filling) {
    case kZeros:
      return 0;
    case kOnes:
      return 1;
    case kBits:
      return draws.integer(0, 1);
    case kRising:
      return static_cast<double>(index);
    case kSigned:
      return draws.real(-3, 3);
    case kStray:
      return draws.one_of({-1000, -7, -2, -1, 2, 3, 4, 5, 7, 1000});
    case kNaN:
      return NAN;
    case kInfinite:
      return draws.one_of({INFINITY, -INFINITY});
    case kExtreme:
      return extreme(dtype, is_opaque, draws);
    default:
      return draws.real(0.05, 0.95);
  }
}

NDArray array_of(const Operand& operand, bool is_opaque, Draws& draws) {
  const auto& [shape, dtype, filling, storage] = operand;
  if (shape.size() > kMostQuickElements) return sparse::zeros(storage, shape, dtype);
  Bytes bytes(shape.size() * size_of(dtype));
  for (std::int64_t i = 0; i < shape.size(); ++i)
    store_real(dtype, element(filling, dtype, i, is_opaque, draws), &bytes[i * size_of(dtype)]);
  for (std::int64_t row = 0;
       filling == Filling::kDominant && shape.rank() > 1 && row < shape.size(); row += shape.back())
    store_real(dtype, 20, &bytes[(row + row / shape.back() % shape.back()) * size_of(dtype)]);
  if (filling == Filling::kImage)
    image_file().copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  return sparse::converted(NDArray::from_bytes(shape, dtype, bytes), storage);
}

void read_all(const Arrays& arrays) {
  for (const NDArray& array : arrays) {
    array.wait();
    if (array.size() > kMostQuickElements) continue;
    if (storage_of(array) != Storage::kDense) sparse::check_format(array);
    Bytes bytes(array.size_bytes());
    array.read_bytes(bytes);
  }
}

bool has_target(const Trial& trial) { return trial.overwrites && trial.inputs.empty(); }
ir::Type target_type() { return {DType::kFloat32, {2, 3}}; }

bool is_refused(const Shape& shape) { return shape.size() >= kFewestRefusedElements; }

// An empty array's long axis may be a full one's after a reduction, or have an index on the host.
bool is_small(const Shape& shape) {
  const auto is_middling = [](std::int64_t dimension) {
    return dimension > kMostQuickElements && dimension < kFewestRefusedElements;
  };
  return shape.size() <= kMostQuickElements && std::ranges::none_of(shape, is_middling);
}

// An opaque operator's parameter may be the size of its result, which no rule tells before it runs.
bool has_middling_number(const Attrs& attrs) {
  return std::ranges::any_of(attrs, [](const auto& attr) {
    const double number = std::strtod(attr.second.c_str() + attr.second.starts_with('('), nullptr);
    return number > kMostQuickElements && number < kFewestRefusedElements;
  });
}

}  // namespace

std::string_view image_file() {
  static const auto* const file =
      new std::string(samples::png_file({.height = 1, .width = 2, .samples = {16, 240}}));
  return *file;
}

std::string to_string(const Trial& trial) {
  constexpr std::array kFillings = {"fractions", "zeros",  "ones",  "bits", "rising",
                                    "dominant",  "signed", "stray", "NaN",  "infinite",
                                    "extreme",   "mixed",  "image"};
  std::string line = trial.op->name;
  for (const auto& [key, value] : trial.attrs) line += text(" {}={}", key, value);
  for (const Operand& x : trial.inputs) {
    line += text(" [{} {} {}{}]", x.dtype, x.shape, kFillings.at(static_cast<int>(x.filling)),
                 x.storage == Storage::kDense ? "" : text(" {}", name_of(x.storage)));
  }
  return text("{}{}{}{}, order {}", line, trial.numpy_shapes ? ", NumPy's shapes" : "",
              trial.training ? ", training" : "", trial.overwrites ? ", in place" : "",
              trial.order);
}

ops::Call call_of(const Trial& trial) {
  return ops::parse_call(*trial.op, trial.attrs, static_cast<int>(trial.inputs.size()),
                         trial.subgraphs);
}

bool is_quick(const Trial& trial) {
  const NumpyShapeScope mode(trial.numpy_shapes);
  const ops::Call call = call_of(trial);
  ir::Graph graph;
  std::vector<ir::Type> ports;
  ports.reserve(trial.inputs.size());
  for (const Operand& x : trial.inputs) ports.push_back(graph.add_input({x.dtype, x.shape}).type());
  const auto is_sparse = [](const Operand& x) { return x.storage != Storage::kDense; };
  const ir::Type target = has_target(trial) ? target_type() : ops::unknown_type();
  std::ranges::copy(ops::output_types(call, ports, target), std::back_inserter(ports));
  try {
    ops::Environment environment(graph, trial.training, false);
    const ir::Values inputs = graph.inputs();
    for (const ir::Value output :
         ops::lower(call, call.op->name, environment, inputs, target).outputs)
      ports.push_back(output.type());
  } catch (const Error&) {
    if (!call.op->is_opaque() && std::ranges::none_of(trial.inputs, is_sparse)) throw;
  }
  if (call.op->is_opaque() && has_middling_number(trial.attrs)) return false;
  const bool needs_too_much = std::ranges::any_of(ports, is_refused, &ir::Type::shape);
  const auto is_bearable = [&](const ir::Type& type) {
    return is_small(type.shape) || (needs_too_much && is_refused(type.shape));
  };
  return std::ranges::all_of(ports, is_bearable) &&
         std::ranges::all_of(graph.nodes(), [&](const ir::Node& node) {
           return std::ranges::all_of(node.types, is_bearable);
         });
}

void run_eagerly(const Trial& trial, bool& has_result) {
  const NumpyShapeScope mode(trial.numpy_shapes);
  const bool is_opaque = trial.op->is_opaque();
  Draws draws(trial.seed);
  Arrays inputs;
  Arrays variables;
  for (const Operand& operand : trial.inputs) {
    const NDArray& input = inputs.emplace_back(array_of(operand, is_opaque, draws));
    if (trial.order == 0 || (!variables.empty() && draws.chance(0.2))) continue;
    input.attach_grad();
    variables.push_back(input);
  }
  const autograd::Scope recording(!variables.empty(), trial.training);
  Arrays results;
  if (has_target(trial)) results = {NDArray::empty(target_type().shape, target_type().dtype)};
  results = run_parsed(*trial.op, inputs, trial.attrs, results, trial.subgraphs);
  {
    const autograd::Scope paused = autograd::pause(trial.training);
    read_all(results);
    read_all(inputs);
    has_result = true;
    if (trial.overwrites && !inputs.empty() && !results.empty()) {
      results[0] = inputs[0];
      return read_all(run_parsed(*trial.op, inputs, trial.attrs, results, trial.subgraphs));
    }
  }
  if (variables.empty()) return;
  if (trial.order > 1) results = autograd::gradients(results, variables, {.create_graph = true});
  autograd::backward(results);
  const autograd::Scope paused = autograd::pause();
  for (const NDArray& variable : variables) read_all({variable.grad()});
}

std::vector<Shape> infer_symbolically(const Trial& trial, const Shape& output) {
  const NumpyShapeScope mode(trial.numpy_shapes);
  std::vector<graph::Entry> variables;
  ByName<DType> dtypes;
  std::vector<Shape> shapes;
  for (const Operand& operand : trial.inputs) {
    const std::string name = text("input{}", variables.size());
    variables.push_back({graph::make_variable(name, {})});
    dtypes[name] = operand.dtype;
    shapes.push_back(operand.shape);
  }
  const Symbol symbol(graph::outputs_of(
      graph::make_node(*trial.op, "node", trial.attrs, variables, {}, trial.subgraphs)));
  const graph::NodeOrder order(symbol);
  shapes.resize(order.variables().size(), Shape::unknown());
  std::vector<Shape> outputs(symbol.output_count(), Shape::unknown());
  if (!outputs.empty()) outputs[0] = output;
  const std::vector<Shape> entries = graph::infer_entry_shapes(symbol, order, shapes, outputs);
  for (const Shape& shape : entries) {
    if (std::ranges::any_of(shape,
                            [](std::int64_t dimension) { return dimension < kUnknownDimension; }))
      throw std::logic_error("inference gave the shape " + to_string(shape));
  }
  symbol.infer_types(dtypes);
  return by_role(symbol, order, entries).outputs;
}

}  // namespace emmex::odd

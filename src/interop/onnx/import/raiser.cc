#include "interop/onnx/import/raiser.h"

#include <algorithm>

#include "emmex/function.h"
#include "interop/onnx/import/imported_model.h"
#include "interop/onnx/special_nodes.h"
#include "ops/inference.h"

namespace emmex::onnx {
namespace {

using ir::Value;

// Neither is likely to equal another dimension by chance.
constexpr std::int64_t kFirstBatch = 23;
constexpr std::int64_t kSecondBatch = 29;

std::vector<NDArray> with_batch(std::vector<NDArray> arrays, int input_count, std::int64_t size) {
  const std::int64_t given = arrays[0].shape()[0];
  for (int i = 0; i < input_count; ++i) {
    const Shape shape = arrays[i].shape();
    if (shape.rank() > 0 && shape[0] == given)
      arrays[i] = NDArray::zeros(shape.with(0, size), arrays[i].dtype());
  }
  return arrays;
}

bool is_repetition(const ir::Node& node) {
  return node.as<ir::Constant>() != nullptr || node.as<ir::Broadcast>() != nullptr;
}

void require_in_step(const ir::Graph& a, const ir::Graph& b) {
  const auto is_alike = [](const ir::Node& x, const ir::Node& y) {
    return x.primitive.index() == y.primitive.index() &&
           x.types[0].shape.rank() == y.types[0].shape.rank() &&
           std::ranges::equal(x.inputs, y.inputs, {}, &Value::id, &Value::id);
  };
  if (!std::ranges::equal(a.nodes(), b.nodes(), is_alike)) refuse_dynamic_batch();
}

}  // namespace

DType stored_dtype(DType dtype) { return dtype == DType::kBool ? DType::kFloat32 : dtype; }

void refuse_dynamic_batch() {
  fail("it depends on the batch size in a way that MXNet's graph can't");
}

Raiser::Raiser(Translation& first, Translation& second, const Names& names, int input_count)
    : first_(first), second_(second), names_(names), input_count_(input_count) {
  if (!first.inspected().empty() && *first.inspected().begin() < input_count) {
    fail(ErrorKind::kNotImplemented,
         "a shape or a branch depends on the elements of '{}', which a fixed graph can't express",
         names[*first.inspected().begin()]);
  }
  require_in_step(first.graph(), second.graph());
}

Value Raiser::twin_of(Value value) const {
  return second_.graph().nodes()[value.node().id].output(value.index());
}

Symbol Raiser::apply(const std::string& op, const std::vector<Symbol>& inputs, const Attrs& attrs) {
  return compose(op, inputs, attrs,
                 text("{}{}", op.substr(op.starts_with('_') ? 1 : 0), node_count_++));
}

bool Raiser::is_constant(Value value) {
  const ir::Graph& graph = first_.graph();
  while (std::ssize(is_constant_) <= value.node().id) {
    const ir::Node& node = graph.nodes()[is_constant_.size()];
    // The model's own arrays are the first nodes.
    is_constant_.push_back(
        node.id >= std::ssize(names_) &&
        (is_repetition(node) || node.types[0] == twin_of(node.output()).type()) &&
        std::ranges::all_of(node.inputs,
                            [&](Value input) { return is_constant_[input.node().id]; }));
  }
  return is_constant_[value.node().id] && !is_repetition(value.node());
}

Raiser::Compact Raiser::saved(const std::string& name, const NDArray& array) {
  const Shape shape = ops::at_least_vector(array.shape());
  const DType dtype = stored_dtype(array.dtype());
  result_.arrays[name] = array.as_type(dtype).view(shape);
  return {Symbol::variable(name, {{"__shape__", to_string(shape)},
                                  {"__dtype__", std::to_string(static_cast<int>(dtype))}}),
          array.shape()};
}

Raiser::Compact Raiser::raise(Value value) {
  const int id = value.node().id;
  if (value.shape().size() == 0)
    fail(ErrorKind::kNotImplemented, "MXNet's graphs have no empty arrays");
  if (id < input_count_) {
    Shape stated = ops::at_least_vector(value.shape());
    if (value.rank() > 0 && varies(value, 0)) stated[0] = 0;
    const Symbol input = Symbol::variable(
        names_[id], {{"__shape__", to_string(stated)},
                     {"__dtype__", std::to_string(static_cast<int>(value.dtype()))}});
    return {value.dtype() == DType::kBool ? apply("Cast", {input}, {{"dtype", "float32"}}) : input,
            value.shape()};
  }
  if (id < std::ssize(names_)) return saved(names_[id], first_.arrays()[id]);
  if (is_constant(value)) {
    const NDArray array = first_.evaluate({value})[0];
    const auto is_equal = [](double x, double y) { return x == y || (x != x && y != y); };
    if (!std::ranges::equal(array.to_vector<double>(),
                            second_.evaluate({twin_of(value)})[0].to_vector<double>(), is_equal))
      refuse_dynamic_batch();
    std::string name = text("constant{}", node_count_++);
    while (std::ranges::count(names_, name) > 0) name += '_';
    return saved(name, array);
  }
  const Layer* const layer = first_.layer_of(value);
  if (layer == nullptr) return raise_primitive(*this, value);
  const Layer* const twin = second_.layer_of(twin_of(value));
  if (twin == nullptr || twin->attrs != layer->attrs) refuse_dynamic_batch();
  std::vector<Symbol> inputs;
  for (const Value input : layer->inputs) inputs.push_back(full(input));
  return {apply(layer->op, inputs, layer->attrs), value.shape()};
}

// Values wait on a stack of our own, since a graph may be deeper than the thread's.
Raiser::Compact Raiser::compact(Value value) {
  for (ir::Values path = {value}; !path.empty();) {
    const Value last = path.back();
    if (raised_.contains(last.id())) {
      path.pop_back();
      continue;
    }
    const ir::Node& node = last.node();
    const Layer* const layer = first_.layer_of(last);
    ir::Values needed = layer != nullptr ? layer->inputs : node.inputs;
    if (layer == nullptr && passes_through(node)) needed.resize(1);
    if (const auto* kernel = node.as<ir::Host>(); kernel != nullptr && is_check(*kernel))
      needed = {node.inputs[1]};
    std::erase_if(needed,
                  [&](Value input) { return is_constant(last) || raised_.contains(input.id()); });
    path.insert(path.end(), needed.rbegin(), needed.rend());
    if (!needed.empty()) continue;
    try {
      raised_.emplace(last.id(), raise(last));
    } catch (const Error& error) {
      if (!node.origin || std::string_view(error.what()).starts_with(*node.origin)) throw;
      rethrow_at(*node.origin, error);
    }
  }
  return raised_.at(value.id());
}

Symbol Raiser::full(Value value) {
  auto [symbol, shape] = compact(value);
  Shape target = Shape::filled(value.rank(), 0);
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (shape[axis] == value.shape()[axis]) continue;
    if (!varies(value, axis)) {
      target[axis] = value.shape()[axis];
      continue;
    }
    if (value.shape()[axis] != kFirstBatch || twin_of(value).shape()[axis] != kSecondBatch)
      refuse_dynamic_batch();
    const Symbol like = apply("Cast", {compact(first_.graph().inputs()[0]).symbol},
                              {{"dtype", std::string(name_of(stored_dtype(value.dtype())))}});
    symbol = apply("broadcast_like", {symbol, like},
                   {{"lhs_axes", to_string(Shape{axis})}, {"rhs_axes", "(0,)"}});
  }
  return target == Shape::filled(value.rank(), 0)
             ? symbol
             : apply("broadcast_to", {symbol}, {{"shape", to_string(target)}});
}

Raiser::Compact Raiser::instead(Value value, const std::function<Value(const ir::Node&)>& formula) {
  first_.graph().origin = value.node().origin;
  const Value replacement = formula(value.node());
  if (&first_ != &second_) formula(twin_of(value).node());
  if (first_.graph().nodes().size() != second_.graph().nodes().size()) refuse_dynamic_batch();
  return compact(replacement);
}

Checkpoint Raiser::checkpoint() {
  std::vector<Symbol> outputs;
  for (const Value output : first_.graph().outputs) {
    outputs.push_back(output.dtype() == DType::kBool
                          ? apply("Cast", {full(output)}, {{"dtype", "bool"}})
                          : full(output));
  }
  result_.symbol = Symbol::group(outputs);
  return result_;
}

Checkpoint to_checkpoint(const Model& model, const std::vector<NDArray>& arrays, const Names& names,
                         bool dynamic_batch) {
  const auto count = static_cast<int>(model.graph.inputs.size());
  if (!dynamic_batch || count == 0 || arrays[0].shape().rank() == 0) {
    Translation translation(model, arrays);
    return Raiser(translation, translation, names, count).checkpoint();
  }
  Translation first(model, with_batch(arrays, count, kFirstBatch));
  Translation second(model, with_batch(arrays, count, kSecondBatch));
  return Raiser(first, second, names, count).checkpoint();
}

}  // namespace emmex::onnx

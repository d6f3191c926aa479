#include "interop/onnx/export/builder.h"

#include <algorithm>

#include "base/collections.h"
#include "base/element.h"

namespace emmex::onnx {

std::string Builder::unique(const std::string& name) {
  std::string candidate = name;
  while (candidate.empty() || !names_.insert(candidate).second)
    candidate = text("{}_{}", name, ++repeats_[name]);
  return candidate;
}

Names Builder::add_node(std::string op, Names inputs, Attributes attributes, int output_count) {
  Names outputs(output_count);
  for (std::string& output : outputs) output = unique(scope + "/" + op);
  graph.nodes.push_back(
      {std::move(op), std::move(inputs), outputs, std::move(attributes), outputs[0]});
  return outputs;
}

std::string Builder::add(std::string op, Names inputs, Attributes attributes) {
  return add_node(std::move(op), std::move(inputs), std::move(attributes), 1)[0];
}

std::string Builder::constant(const NDArray& array) {
  return main_graph()
      .initializers.emplace_back(Initializer{unique(scope + "/constant"), array})
      .name;
}

std::string Builder::scalar(double value, DType dtype) {
  Bytes element(size_of(dtype));
  store_real(dtype, value, element.data());
  return constant(NDArray::from_bytes({}, dtype, element));
}

std::string Builder::integers(const Shape& items) {
  if (!items.is_symbolic())
    return constant(NDArray::from({items.rank()}, Integers(items.begin(), items.end())));
  const Names parts = map_to_vector(dims_of(items), [&](const Dim& dim) {
    return dim.is_symbolic() ? expression(*dim.env(), dim.env()->id_of(dim))
                             : integers({dim.pinned()});
  });
  return parts.size() == 1 ? parts[0] : add("Concat", parts, {{"axis", 0}});
}

std::string Builder::integer(const Dim& number) {
  if (number.is_symbolic()) return add("Squeeze", {integers({number})});
  return constant(NDArray::from({}, Integers{number.pinned()}));
}

std::string Builder::expression(const ShapeEnv& env, int id) {
  using Kind = Expression::Kind;
  if (const auto found = expressions_.find(id); found != expressions_.end()) return found->second;
  const Expression& x = env.at(id);
  std::string name;
  if (x.kind == Kind::kFunction) {
    fail(ErrorKind::kNotImplemented,
         "it needs its sizes to be fixed, as ONNX can't round them alike");
  } else if (x.kind == Kind::kSymbol) {
    const auto& [input, axis, is_batch] = symbols[x.position];
    name = add("Gather", {add("Shape", {main_graph().inputs[input].name}), integers({axis})});
  } else if (x.kind == Kind::kPolynomial) {
    name = polynomial(env, x.terms);
  } else {
    const char* const extreme = x.kind == Kind::kMin ? "Min" : "Max";
    name = add(x.kind == Kind::kQuotient ? "Div" : extreme,
               {expression(env, x.operands[0]), expression(env, x.operands[1])});
  }
  return expressions_[id] = name;
}

std::string Builder::polynomial(const ShapeEnv& env, const Expression::Terms& terms) {
  std::string total;
  for (const auto& [atoms, coefficient] : terms) {
    std::string term = coefficient == 1 && !atoms.empty() ? "" : integers({coefficient});
    for (const int atom : atoms)
      term = term.empty() ? expression(env, atom) : add("Mul", {term, expression(env, atom)});
    total = total.empty() ? term : add("Add", {total, term});
  }
  return total.empty() ? integers({0}) : total;
}

std::string Builder::cast(const std::string& x, DType dtype) {
  return add("Cast", {x}, {{"to", code_of(dtype)}});
}

std::string Builder::reshape(const std::string& x, const Shape& shape) {
  const Dims dims = dims_of(shape);
  const auto open = std::ranges::find_if(dims, &Dim::is_symbolic);
  // Reshape finds one dimension itself, and runtimes then see a constant.
  if (std::ranges::count_if(dims, &Dim::is_symbolic) == 1 && least(shape.count()) > 0)
    return add("Reshape", {x, integers(shape.with(static_cast<int>(open - dims.begin()), -1))});
  return add("Reshape", {x, integers(shape)},
             least(shape.count()) <= 0 ? Attributes{{"allowzero", 1}} : Attributes{});
}

std::string Builder::filled(const Shape& shape, double value, DType dtype) {
  return add("Expand", {scalar(value, dtype), integers(shape)});
}

std::string Builder::range(const Dim& size) {
  return add("Range", {integer(0), integer(size), integer(1)});
}

std::shared_ptr<const Graph> Builder::subgraph(FunctionRef<void()> write) {
  const std::size_t bound_count = bound_.size();
  const auto outer_expressions = expressions_;
  outer_graphs_.push_back(std::exchange(graph, {}));
  write();
  auto body = std::make_shared<const Graph>(std::exchange(graph, std::move(outer_graphs_.back())));
  outer_graphs_.pop_back();
  // Its tensors can't be read from outside.
  for (; bound_.size() > bound_count; bound_.pop_back()) tensors_.erase(bound_.back());
  expressions_ = outer_expressions;
  return body;
}

void Builder::add_output(ir::Value value, const std::string& name) {
  graph.nodes.push_back({"Identity", {full(value)}, {name}, {}, name});
  graph.outputs.push_back(port(name, value.type()));
}

Port Builder::port(std::string name, const ir::Type& type) const {
  Port result = {std::move(name), type.dtype, {}};
  for (const Dim& dim : dims_of(type.shape)) {
    result.shape.push_back(dim.is_symbolic() ? kUnknownDimension : dim.pinned());
    std::string& axis_name = result.axis_names.emplace_back();
    if (!dim.is_symbolic()) continue;
    const Expression& x = dim.env()->at(dim.env()->id_of(dim));
    if (x.kind != Expression::Kind::kSymbol) continue;
    const auto& [input, axis, is_batch] = symbols[x.position];
    axis_name = is_batch ? "batch" : text("{}_{}", main_graph().inputs[input].name, axis);
  }
  return result;
}

void Builder::bind(ir::Value value, Compact tensor) {
  if (tensors_.insert_or_assign(value.id(), std::move(tensor)).second) bound_.push_back(value.id());
}

ir::Value Builder::value_for(const ir::Type& type, std::string name) {
  const ir::Value value = primitives.add_input(type);
  bind(value, std::move(name));
  return value;
}

// Uses an explicit stack, since recursion through a long chain could overflow the thread's.
Compact Builder::compact(ir::Value value) {
  for (ir::Values path = {value}; !path.empty();) {
    const ir::Value last = path.back();
    const ir::Node& node = last.node();
    if (tensors_.contains(last.id())) {
      path.pop_back();
      continue;
    }
    if (node.as<ir::RandomBits>() != nullptr)
      fail(ErrorKind::kNotImplemented, "random numbers can't be exported to ONNX");
    const std::size_t waiting = path.size();
    // A custom gradient's other operands serve only the backward pass.
    const std::size_t count = node.as<ir::CustomGradient>() != nullptr ? 1 : node.inputs.size();
    for (std::size_t i = count; i-- > 0;) {
      if (!tensors_.contains(node.inputs[i].id())) path.push_back(node.inputs[i]);
    }
    if (path.size() == waiting) write_primitive(*this, node);
  }
  return tensors_.at(value.id());
}

std::string Builder::full(ir::Value value) {
  const Compact tensor = compact(value);
  return surely_equal(tensor.shape, value.shape())
             ? tensor.name
             : add("Expand", {tensor.name, integers(value.shape())});
}

Names Builder::full(const ir::Values& values) {
  return map_to_vector(values, [&](const ir::Value value) { return full(value); });
}

}  // namespace emmex::onnx

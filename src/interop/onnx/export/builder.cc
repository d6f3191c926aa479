#include "interop/onnx/export/builder.h"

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
  return graph.initializers.emplace_back(Initializer{unique(scope + "/constant"), array}).name;
}

std::string Builder::scalar(double value, DType dtype) {
  Bytes element(size_of(dtype));
  store_real(dtype, value, element.data());
  return constant(NDArray::from_bytes({}, dtype, element));
}

std::string Builder::integers(const Shape& items) {
  return constant(NDArray::from({items.rank()}, Integers(items.begin(), items.end())));
}

std::string Builder::cast(const std::string& x, DType dtype) {
  return add("Cast", {x}, {{"to", code_of(dtype)}});
}

std::string Builder::reshape(const std::string& x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)},
             shape.size() == 0 ? Attributes{{"allowzero", 1}} : Attributes{});
}

std::string Builder::filled(const Shape& shape, double value, DType dtype) {
  return add("Expand", {scalar(value, dtype), integers(shape)});
}

std::string Builder::range(std::int64_t size) {
  return add("Range", {scalar(0, DType::kInt64), scalar(static_cast<double>(size), DType::kInt64),
                       scalar(1, DType::kInt64)});
}

ir::Value Builder::value_like(ir::Value like, std::string name) {
  const ir::Value value = like.graph().add_input(like.type());
  bind(value, std::move(name));
  return value;
}

// Uses an explicit stack, since recursion through an unrolled layer could overflow the thread's.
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
  return tensor.shape == value.shape() ? tensor.name
                                       : add("Expand", {tensor.name, integers(value.shape())});
}

Names Builder::full(const ir::Values& values) {
  return map_to_vector(values, [&](const ir::Value value) { return full(value); });
}

}  // namespace emmex::onnx

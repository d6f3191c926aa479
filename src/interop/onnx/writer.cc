// Writes ONNX files. The field numbers are those of onnx.proto.

#include <limits>

#include "emmex/runtime.h"
#include "interop/onnx/model.h"
#include "interop/onnx/wire.h"
#include "io/formats/binary.h"

namespace emmex::onnx {
namespace {

constexpr int kIrVersion = 8;

MessageWriter message_of(const Initializer& tensor) {
  MessageWriter out;
  for (const std::int64_t dimension : tensor.array.shape()) out.integer(1, dimension);
  out.integer(2, code_of(tensor.array.dtype())).string(8, tensor.name);
  formats::append_elements(out.start_bytes(9, tensor.array.size_bytes()), tensor.array);
  return out;
}

MessageWriter message_of(const Port& port) {
  MessageWriter shape;
  for (int axis = 0; axis < port.shape.rank(); ++axis) {
    MessageWriter dimension;
    if (port.shape[axis] >= 0) dimension.integer(1, port.shape[axis]);
    if (port.shape[axis] < 0 && !port.axis_names[axis].empty())
      dimension.string(2, port.axis_names[axis]);
    shape.message(1, dimension);
  }
  MessageWriter tensor;
  tensor.integer(1, code_of(port.dtype)).message(2, shape);
  MessageWriter out;
  out.string(1, port.name).message(2, MessageWriter().message(1, tensor));
  return out;
}

MessageWriter message_of(const Graph& graph, const std::string& name);

MessageWriter message_of(const std::string& name, const Attribute& value) {
  const bool is_list = value.kind >= Attribute::Kind::kReals;
  MessageWriter out;
  out.string(1, name);
  for (const double real : value.reals) out.real(is_list ? 7 : 2, static_cast<float>(real));
  for (const std::int64_t integer : value.integers) out.integer(is_list ? 8 : 3, integer);
  for (const std::string& item : value.texts) out.string(is_list ? 9 : 4, item);
  if (value.graph) out.message(6, message_of(*value.graph, name));
  out.integer(20, static_cast<int>(value.kind));
  return out;
}

MessageWriter message_of(const Node& node) {
  MessageWriter out;
  for (const std::string& input : node.inputs) out.string(1, input);
  for (const std::string& output : node.outputs) out.string(2, output);
  out.string(3, node.name).string(4, node.op);
  for (const auto& [name, value] : node.attributes) out.message(5, message_of(name, value));
  return out;
}

MessageWriter message_of(const Graph& graph, const std::string& name) {
  MessageWriter out;
  for (const Node& node : graph.nodes) out.message(1, message_of(node));
  out.string(2, name);
  for (const Initializer& tensor : graph.initializers) out.message(5, message_of(tensor));
  for (const Port& input : graph.inputs) out.message(11, message_of(input));
  for (const Port& output : graph.outputs) out.message(12, message_of(output));
  return out;
}

}  // namespace

Bytes write_model(const Model& model) {
  MessageWriter out;
  out.integer(1, kIrVersion).string(2, "Emmex").string(3, version());
  out.message(7, message_of(model.graph, "main"));
  out.message(8, MessageWriter().string(1, "").integer(2, model.opset));
  Bytes bytes = out.take();
  if (bytes.size() > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorKind::kNotImplemented, "the model takes {} bytes, but one ONNX file holds 2 GiB",
         bytes.size());
  }
  return bytes;
}

}  // namespace emmex::onnx

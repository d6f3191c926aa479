#pragma once

// ONNX's messages, with the parts that write_model() has no use for. The numbers are onnx.proto's.

#include "interop/onnx/model.h"
#include "interop/onnx/wire.h"
#include "io/formats/binary.h"

namespace emmex::onnx::messages {

using Message = MessageWriter;
using Messages = std::vector<Message>;

inline Message tensor(std::string_view name, const NDArray& array) {
  Message out;
  for (const std::int64_t dimension : array.shape()) out.integer(1, dimension);
  out.integer(2, code_of(array.dtype())).string(8, name);
  formats::append_elements(out.start_bytes(9, array.size_bytes()), array);
  return out;
}

/// One float32, at the start of another file.
inline Message tensor_in(std::string_view name, std::string_view location) {
  return Message()
      .integer(2, 1)
      .string(8, name)
      .message(13, Message().string(1, "location").string(2, location))
      .message(13, Message().string(1, "length").string(2, "4"));
}

inline Message attribute(std::string_view name, const Attribute& value) {
  Message out;
  out.string(1, name).integer(20, static_cast<int>(value.kind));
  for (const double real : value.reals) out.real(7, static_cast<float>(real));
  for (const std::int64_t integer : value.integers) out.integer(8, integer);
  for (const std::string& item : value.texts) out.string(9, item);
  return out;
}

inline Message tensor_attribute(std::string_view name, const NDArray& array) {
  return Message()
      .string(1, name)
      .integer(20, static_cast<int>(Attribute::Kind::kTensor))
      .message(5, tensor("", array));
}

inline Message body(std::string_view name, const Message& graph) {
  return Message()
      .string(1, name)
      .integer(20, static_cast<int>(Attribute::Kind::kGraph))
      .message(6, graph);
}

inline Message node(std::string_view op, const Names& inputs, const Names& outputs,
                    const Messages& attributes = {}) {
  Message out;
  for (const std::string& name : inputs) out.string(1, name);
  for (const std::string& name : outputs) out.string(2, name);
  for (const Message& each : attributes) out.message(5, each);
  return out.string(4, op);
}

/// Its inputs and outputs state no types.
inline Message graph_with(const Messages& nodes, const Names& inputs, const Names& outputs,
                          const Messages& initializers = {}) {
  Message out;
  for (const Message& each : nodes) out.message(1, each);
  for (const Message& each : initializers) out.message(5, each);
  for (const std::string& name : inputs) out.message(11, Message().string(1, name));
  for (const std::string& name : outputs) out.message(12, Message().string(1, name));
  return out;
}

/// From "p" to "q".
inline Message function(std::string_view name, const Messages& nodes) {
  Message out;
  for (const Message& each : nodes) out.message(7, each);
  return out.string(1, name).string(4, "p").string(5, "q");
}

inline Bytes model(const Message& graph, const Messages& functions = {}, int opset = 21) {
  Message out;
  out.message(7, graph).message(8, Message().integer(2, opset));
  for (const Message& each : functions) out.message(25, each);
  return out.take();
}

}  // namespace emmex::onnx::messages

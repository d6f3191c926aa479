#include "interop/onnx/special_nodes.h"

#include "base/file.h"

namespace emmex::onnx {

bool passes_through(const ir::Node& node) {
  return node.as<ir::Broadcast>() != nullptr || node.as<ir::StopGradient>() != nullptr ||
         node.as<ir::CustomGradient>() != nullptr;
}

bool is_check(const ir::Host& kernel) { return kernel.name.starts_with("check "); }

std::optional<NDArray> table_of(const ir::Node& node) {
  const auto* const kernel = node.as<ir::Host>();
  if (kernel == nullptr || !node.inputs.empty() || node.types.size() != 1) return std::nullopt;
  const ir::Type& type = node.types[0];
  Bytes elements(type.size_bytes());
  const ir::HostArray result = {&type, elements.data()};
  kernel->function({}, {&result, 1});
  return NDArray::from_bytes(type.shape, type.dtype, elements);
}

}  // namespace emmex::onnx

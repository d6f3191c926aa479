#include "ir/build.h"
#include "ir/decomposition.h"
#include "plan/passes.h"

namespace emmex::plan {

GraphPointer decompose(const ir::Graph& graph, const backend::Backend& backend) {
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, ir::Values inputs) {
    switch (backend.support(node)) {
      case backend::Support::kDecompose:
        return ir::decomposition(node.primitive, inputs, ir::Form::kFast);
      case backend::Support::kWiden:
        for (ir::Value& input : inputs) input = ir::widened(input);
        return ir::Values{ir::cast(target.add(node.primitive, inputs), node.output().dtype())};
      default:
        return target.add_node(node.primitive, std::move(inputs));
    }
  });
}

}  // namespace emmex::plan

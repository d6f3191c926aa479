#include "graph/executable_template.h"

#include <utility>

#include "base/collections.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "plan/passes.h"
#include "plan/plan.h"
#include "plan/split.h"

namespace emmex::graph {

ExecutableTemplate::ExecutableTemplate(const Program& program, const Signature& signature)
    : wiring_(std::make_shared<Executable::Wiring>(Executable::Wiring{signature.context})) {
  const backend::Backend& backend = backend::backend_for(wiring_->context);

  ir::Graph graph;
  graph.allows_tf32_matmul = signature.allows_tf32_matmul;
  for (const ir::Type& type : signature.inputs) graph.add_input(type);
  ops::Environment environment(graph, signature.training, program.is_shared(), signature.tuples);
  const ops::Lowered lowered = program.lower(environment, ir::Values(graph.inputs()));
  wiring_->launch_arguments = environment.arguments();
  graph.outputs = lowered.outputs;
  for (const ir::Value output : lowered.outputs) output_types_.push_back(output.type());
  for (const auto& [input, value] : lowered.updates) {
    wiring_->updated_inputs.push_back(input);
    graph.outputs.push_back(value);
  }
  if (!signature.gradients.empty()) {
    const plan::GraphPointer layers = plan::fuse_layers(graph, backend, true);
    compile_with_gradients(layers ? *layers : graph, signature, program.is_shared());
    return;
  }
  plan::PlanOptions options = {.role = {program.is_shared()}};
  if (!signature.training && lowered.updates.empty()) options.fixed_inputs = program.weights();
  for (std::size_t i = 0; !options.fixed_inputs.empty() && i < environment.arguments().size(); ++i)
    options.fixed_inputs.push_back(environment.arguments()[i].constant.buffer != nullptr);
  forward_.emplace(graph, backend, options);
}

void ExecutableTemplate::compile_with_gradients(ir::Graph& graph, const Signature& signature,
                                                bool is_operator) {
  using BackwardInput = Executable::BackwardInput;
  const plan::SplitPoint point = {graph.inputs().size(), graph.outputs.size(),
                                  output_types_.size()};
  std::vector<BackwardInput> sources;
  sources.reserve(std::ssize(graph.inputs()));
  for (int i = 0; i < std::ssize(graph.inputs()); ++i)
    sources.push_back({BackwardInput::Kind::kInput, i});
  ir::Values arriving;
  for (int i = 0; i < std::ssize(output_types_); ++i) {
    arriving.push_back(graph.add_input(output_types_[i]));
    sources.push_back({BackwardInput::Kind::kOutputGradient, i});
  }
  ir::Values wanted;
  std::vector<GradReq> requests;
  for (std::size_t i = 0; i < signature.gradients.size(); ++i) {
    if (signature.gradients[i] == GradReq::kNull) continue;
    wanted.push_back(graph.inputs()[i]);
    requests.push_back(signature.gradients[i]);
  }
  const ir::Values heads(graph.outputs.begin(), graph.outputs.begin() + std::ssize(arriving));
  ir::Values gradients = ir::differentiate(heads, arriving, wanted);
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (requests[i] != GradReq::kAdd) continue;
    gradients[i] = gradients[i] + graph.add_input(gradients[i].type());
    sources.push_back({BackwardInput::Kind::kTarget, i});
  }
  const ir::Values results = std::exchange(graph.outputs, gradients);
  const ir::ValueMap<int> uses = ir::use_counts(graph);
  for (const ir::Value input : graph.inputs())
    wiring_->gradients_depend_on.push_back(uses[input] > 0);
  graph.outputs.insert(graph.outputs.begin(), results.begin(), results.end());

  const backend::Backend& backend = backend::backend_for(wiring_->context);
  const plan::Split passes = plan::split(*plan::simplify(*plan::decompose(graph, backend)), point);
  const std::size_t forward_outputs = passes.forward->outputs.size();
  forward_.emplace(
      *passes.forward, backend,
      plan::PlanOptions{.free_outputs = forward_outputs - point.outputs, .role = {is_operator}});

  for (int i = 0; i < static_cast<int>(forward_outputs); ++i)
    sources.push_back({BackwardInput::Kind::kOutput, i});
  plan::PlanOptions options = {.role = {is_operator, true}};
  wiring_->reads_gradient.resize(output_types_.size());
  for (std::size_t i = 0; i < passes.backward_sources.size(); ++i) {
    const BackwardInput source =
        wiring_->backward_sources.emplace_back(sources[passes.backward_sources[i]]);
    if (source.kind == BackwardInput::Kind::kOutputGradient)
      wiring_->reads_gradient[source.index] = true;
    options.input_layouts.push_back(
        source.kind == BackwardInput::Kind::kOutput
            ? forward_->output_layouts[source.index]
            : backend::Layout::row_major(passes.backward->inputs()[i].type()));
  }
  backward_.emplace(*passes.backward, backend, options);
}

std::shared_ptr<const Executable> ExecutableTemplate::for_sizes(const Sizes& sizes) const {
  auto forward = std::make_shared<const plan::Plan>(*forward_, sizes);
  auto backward = backward_ ? std::make_shared<const plan::Plan>(*backward_, sizes) : nullptr;
  const auto closed = [&](const ir::Type& type) { return ir::Type{type.dtype, sizes(type.shape)}; };
  return std::make_shared<const Executable>(wiring_, map_to_vector(output_types_, closed),
                                            std::move(forward), std::move(backward));
}

std::shared_ptr<const Executable> ExecutableTemplate::only_executable() && {
  const auto closed = [](std::optional<plan::PlanTemplate>& pass) {
    return pass ? std::make_shared<const plan::Plan>(*std::move(pass)) : nullptr;
  };
  return std::make_shared<const Executable>(wiring_, std::move(output_types_), closed(forward_),
                                            closed(backward_));
}

std::size_t ExecutableTemplate::own_bytes() const {
  return forward_->for_hints.schedule.own_bytes() +
         (backward_ ? backward_->for_hints.schedule.own_bytes() : 0);
}

}  // namespace emmex::graph

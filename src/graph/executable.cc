#include "graph/executable.h"

#include <cstring>
#include <utility>

#include "backend/routines.h"
#include "base/element.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "plan/passes.h"
#include "plan/plan.h"
#include "plan/split.h"

namespace emmex::graph {

Executable::Executable(const Program& program, const Signature& signature)
    : context_(signature.context) {
  const backend::Backend& backend = backend::backend_for(context_);
  const backend::LoweringFor lowering(backend, !signature.gradients.empty());
  ir::Graph graph;
  graph.allows_tf32_matmul = signature.allows_tf32_matmul;
  for (const ir::Type& type : signature.inputs) graph.add_input(type);
  ops::Environment environment(graph, signature.training, program.is_shared());
  const ops::Lowered lowered = program.lower(environment, ir::Values(graph.inputs()));
  launch_arguments_ = environment.arguments();
  graph.outputs = lowered.outputs;
  for (const ir::Value output : lowered.outputs) output_types_.push_back(output.type());
  for (const auto& [input, value] : lowered.updates) {
    updated_inputs_.push_back(input);
    graph.outputs.push_back(value);
  }
  if (!signature.gradients.empty()) {
    compile_with_gradients(graph, signature, program.is_shared());
    return;
  }
  plan::PlanOptions options = {.role = {program.is_shared()}};
  if (!signature.training && lowered.updates.empty()) options.fixed_inputs = program.weights();
  forward_ = std::make_shared<const plan::Plan>(graph, backend, options);
}

void Executable::compile_with_gradients(ir::Graph& graph, const Signature& signature,
                                        bool is_operator) {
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
  for (const ir::Value input : graph.inputs()) gradients_depend_on_.push_back(uses[input] > 0);
  graph.outputs.insert(graph.outputs.begin(), results.begin(), results.end());

  const backend::Backend& backend = backend::backend_for(context_);
  const plan::Split passes = plan::split(*plan::simplify(*plan::decompose(graph, backend)), point);
  const std::size_t forward_outputs = passes.forward->outputs.size();
  forward_ = std::make_shared<const plan::Plan>(
      *passes.forward, backend,
      plan::PlanOptions{.free_outputs = forward_outputs - point.outputs, .role = {is_operator}});

  for (int i = 0; i < static_cast<int>(forward_outputs); ++i)
    sources.push_back({BackwardInput::Kind::kOutput, i});
  plan::PlanOptions options = {.role = {is_operator, true}};
  reads_gradient_.resize(output_types_.size());
  for (std::size_t i = 0; i < passes.backward_sources.size(); ++i) {
    const BackwardInput source =
        backward_sources_.emplace_back(sources[passes.backward_sources[i]]);
    if (source.kind == BackwardInput::Kind::kOutputGradient) reads_gradient_[source.index] = true;
    options.input_layouts.push_back(
        source.kind == BackwardInput::Kind::kOutput
            ? forward_->output_layouts()[source.index]
            : backend::Layout::row_major(passes.backward->inputs()[i].type()));
  }
  backward_ = std::make_shared<const plan::Plan>(*passes.backward, backend, options);
}

// The buffer is new, so it can be filled here without the engine.
void Executable::append_launch_arguments(Regions& inputs, LaunchValues& values) const {
  if (launch_arguments_.empty()) return;
  constexpr std::size_t kBytes = sizeof(engine::RandomKey);
  engine::Region region = engine::Region::allocate(launch_arguments_.size() * kBytes, cpu());
  region.size_bytes = kBytes;
  for (const ops::LaunchArgument& argument : launch_arguments_) {
    if (argument.scalar == ops::LaunchArgument::kRandomKey) {
      if (!values.random_key) values.random_key = engine::next_random_key(context_);
      std::memcpy(region.data(), &*values.random_key, kBytes);
    } else {
      store_real(argument.dtype, values.scalars.at(argument.scalar), region.data());
    }
    inputs.push_back(region);
    region.offset_bytes += kBytes;
  }
}

void Executable::save(BackwardInput::Kind kind, const Regions& regions,
                      engine::Snapshot& saved) const {
  for (std::size_t i = 0; i < backward_sources_.size(); ++i) {
    if (backward_sources_[i].kind == kind) saved.take(i, regions.at(backward_sources_[i].index));
  }
}

engine::Snapshot Executable::saved_for_backward(const Regions& inputs,
                                                const Regions& outputs) const {
  engine::Snapshot saved(backward_sources_.size());
  save(BackwardInput::Kind::kInput, inputs, saved);
  save(BackwardInput::Kind::kOutput, outputs, saved);
  return saved;
}

engine::Snapshot Executable::forward(Regions inputs, Regions outputs, LaunchValues& values) const {
  for (const int input : updated_inputs_) outputs.push_back(inputs[input]);
  const std::vector<backend::Layout>& layouts = forward_->output_layouts();
  while (outputs.size() < layouts.size()) {
    outputs.push_back(
        engine::Region::allocate(layouts[outputs.size()].type.size_bytes(), context_));
  }
  append_launch_arguments(inputs, values);
  // The inputs come first, since this pass itself may write them.
  engine::Snapshot saved(backward_sources_.size());
  save(BackwardInput::Kind::kInput, inputs, saved);
  const Regions written = backward_ != nullptr ? outputs : Regions();
  plan::Plan::submit(forward_, {std::move(inputs), std::move(outputs)});
  save(BackwardInput::Kind::kOutput, written, saved);
  return saved;
}

void Executable::backward(const engine::Snapshot& saved, const Regions& output_gradients,
                          Regions targets) const {
  Regions inputs = saved.regions();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto [kind, index] = backward_sources_[i];
    if (kind == BackwardInput::Kind::kOutputGradient) inputs[i] = output_gradients[index];
    if (kind == BackwardInput::Kind::kTarget) inputs[i] = targets[index];
  }
  plan::Plan::submit(backward_, {std::move(inputs), std::move(targets)});
}

std::size_t Executable::arena_bytes() const {
  std::size_t total = forward_->arena_bytes() + (backward_ ? backward_->arena_bytes() : 0);
  const std::vector<backend::Layout>& layouts = forward_->output_layouts();
  for (std::size_t i = output_types_.size() + updated_inputs_.size(); i < layouts.size(); ++i)
    total += layouts[i].type.size_bytes();
  return total;
}

std::size_t Executable::own_bytes() const {
  return forward_->own_bytes() + (backward_ ? backward_->own_bytes() : 0);
}

std::string Executable::describe() const {
  return forward_->describe() + (backward_ ? "backward:\n" + backward_->describe() : "");
}

}  // namespace emmex::graph

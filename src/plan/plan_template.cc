#include "plan/plan_template.h"

#include <cmath>

#include "base/error.h"
#include "ir/build.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

GraphPointer optimized(const ir::Graph& source, const backend::Backend& backend,
                       const PlanOptions& options) {
  const Passes& passes = options.passes;
  GraphPointer graph = passes.fuse_layers ? fuse_layers(source, backend, false) : nullptr;
  graph = decompose(graph ? *graph : source, backend);
  if (passes.simplify) graph = simplify(*graph);
  if (GraphPointer prepared = backend.prepared(*graph)) graph = std::move(prepared);
  if (GraphPointer low_precision =
          passes.fuse_low_precision ? fuse_low_precision(*graph, backend) : nullptr)
    graph = passes.simplify ? simplify(*low_precision) : std::move(low_precision);
  if (passes.merge_matmuls) graph = merge_matmuls(*graph);
  if (passes.fold_epilogues) graph = fold_epilogues(*graph, backend, options.fixed_inputs);
  if (passes.fuse) graph = fuse(*graph, backend);
  return graph;
}

PlanTemplate::Shortcut shortcut_of(const ir::Graph& graph, const PlanOptions& options) {
  using enum PlanTemplate::Shortcut;
  if (graph.outputs.size() != 1 || options.free_outputs != 0) return kNone;
  const ir::Value output = graph.outputs[0];
  const auto* constant = output.node().as<ir::Constant>();
  if (constant != nullptr && constant->value == 0 && !std::signbit(constant->value)) return kZeros;
  const bool is_first = output.node().as<ir::Input>() && output == graph.inputs()[0];
  return is_first && options.input_layouts[0].is_row_major() ? kFirstInput : kNone;
}

Schedule finished(Schedule schedule, const PlanTemplate& from) {
  if (from.passes.chain_steps) chain_steps(schedule, from.backend);
  place_memory(schedule, from.passes.reuse_memory);
  return schedule;
}

}  // namespace

PlanTemplate::PlanTemplate(const ir::Graph& graph, const backend::Backend& chosen_backend,
                           PlanOptions options)
    : backend(chosen_backend),
      passes(options.passes),
      role(options.role),
      input_count(graph.inputs().size()) {
  for (std::size_t i = options.input_layouts.size(); i < input_count; ++i)
    options.input_layouts.push_back(backend::Layout::row_major(graph.inputs()[i].type()));
  const GraphPointer best = optimized(graph, backend, options);
  shortcut = shortcut_of(*best, options);
  LaidOut laid_out = choose_layouts(*best, backend,
                                    {options.input_layouts, options.fixed_inputs,
                                     graph.outputs.size() - options.free_outputs, passes});
  schedule = std::move(laid_out.schedule);
  open = std::move(laid_out.open);
  output_layouts = std::move(laid_out.outputs);
  std::vector<Derivation> hoisted;
  if (passes.hoist) hoisted = hoist(schedule, options.fixed_inputs);
  for (Derivation& derivation : hoisted) place_memory(derivation.schedule, passes.reuse_memory);
  derivations = std::make_shared<const std::vector<Derivation>>(std::move(hoisted));
}

std::optional<Schedule> PlanTemplate::schedule_for(const Sizes& sizes) const& {
  Schedule result = schedule;
  for (const auto& [slot, size] : open.slot_bytes) result.slots[slot].size_bytes = sizes(size);
  std::vector<std::shared_ptr<const backend::Kernel>> kernels(open.kernels.size());
  for (KernelStep& step : result.steps) {
    for (Operand& input : step.inputs) {
      if (input.open_offset >= 0) input.offset_bytes = sizes(open.offsets_bytes[input.open_offset]);
    }
    if (step.open_kernel < 0) continue;
    auto& kernel = kernels[step.open_kernel];
    try {
      if (kernel == nullptr) kernel = open.kernels[step.open_kernel](sizes);
    } catch (const Error& error) {
      if (step.origin == nullptr) throw;
      rethrow_at(*step.origin, error);
    }
    if (kernel == nullptr) return std::nullopt;
    step.kernel = kernel;
  }
  return finished(std::move(result), *this);
}

Schedule PlanTemplate::only_schedule() && { return finished(std::move(schedule), *this); }

}  // namespace emmex::plan

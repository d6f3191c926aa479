#include "plan/plan_template.h"

#include <cmath>

#include "base/collections.h"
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
  const ir::Value source = output.node().as<ir::Reshape>() ? output.node().inputs[0] : output;
  const bool is_first = source.node().as<ir::Input>() && source == graph.inputs()[0];
  return is_first && options.input_layouts[0].is_row_major() ? kFirstInput : kNone;
}

using Kernels = std::vector<std::shared_ptr<const backend::Kernel>>;

Schedule with_sizes(Schedule schedule, const OpenParts& open, const Kernels& kernels,
                    const Sizes& sizes) {
  for (const auto& [slot, size] : open.slot_bytes) schedule.slots[slot].size_bytes = sizes(size);
  const auto is_open = [](const Operand& input) { return input.open_offset >= 0; };
  for (KernelStep& step : schedule.steps) {
    if (step.wiring->open_kernel >= 0) step.kernel = kernels[step.wiring->open_kernel];
    if (open.offsets_bytes.empty() || std::ranges::none_of(step.inputs(), is_open)) continue;
    for (Operand& input : step.rewire().inputs) {
      if (is_open(input)) input.offset_bytes = sizes(open.offsets_bytes[input.open_offset]);
    }
  }
  return schedule;
}

}  // namespace

PlanTemplate::PlanTemplate(const ir::Graph& graph, const backend::Backend& chosen_backend,
                           PlanOptions options)
    : backend(chosen_backend),
      passes(options.passes),
      role(options.role),
      input_count(graph.inputs().size()),
      fixed_inputs_(options.fixed_inputs) {
  for (std::size_t i = options.input_layouts.size(); i < input_count; ++i)
    options.input_layouts.push_back(backend::Layout::row_major(graph.inputs()[i].type()));
  const GraphPointer best = optimized(graph, backend, options);
  shortcut = shortcut_of(*best, options);
  LaidOut laid_out = choose_layouts(*best, backend,
                                    {options.input_layouts, options.fixed_inputs,
                                     graph.outputs.size() - options.free_outputs, passes});
  open = std::move(laid_out.open);
  output_layouts = std::move(laid_out.outputs);
  if (!open.kernels.empty()) unpacked_ = laid_out.schedule;
  packs_any_size_ = pack_inputs(laid_out.schedule, laid_out.step_inputs, {});
  if (!open.kernels.empty()) step_inputs_ = std::move(laid_out.step_inputs);
  for_hints = hoisted(std::move(laid_out.schedule));
}

Hoisted PlanTemplate::for_sizes(const Sizes& sizes) const {
  bool packs_as_hints = packs_any_size_;
  const Kernels kernels = map_to_vector(open.kernels, [&](const OpenKernel& each) {
    try {
      auto kernel = each.make(sizes);
      packs_as_hints &= packed_formats(*kernel, each.formats.size()) == each.formats;
      return kernel;
    } catch (const Error& error) {
      if (each.origin == nullptr) throw;
      rethrow_at(*each.origin, error);
    }
  });
  if (packs_as_hints)
    return finished({with_sizes(for_hints.schedule, open, kernels, sizes), for_hints.derivations});
  Schedule schedule = with_sizes(unpacked_, open, kernels, sizes);
  pack_inputs(schedule, step_inputs_, sizes);
  return finished(hoisted(std::move(schedule)));
}

Hoisted PlanTemplate::only_schedule() && { return finished(std::move(for_hints)); }

Hoisted PlanTemplate::hoisted(Schedule schedule) const {
  std::vector<Derivation> derivations;
  if (passes.hoist) derivations = hoist(schedule, fixed_inputs_);
  for (Derivation& derivation : derivations) place_memory(derivation.schedule, passes.reuse_memory);
  return {std::move(schedule),
          std::make_shared<const std::vector<Derivation>>(std::move(derivations))};
}

Hoisted PlanTemplate::finished(Hoisted steps) const {
  if (passes.chain_steps) chain_steps(steps.schedule, backend);
  place_memory(steps.schedule, passes.reuse_memory);
  return steps;
}

}  // namespace emmex::plan

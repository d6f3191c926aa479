#include "array/invoke.h"

#include <algorithm>

#include "array/custom.h"
#include "array/run_observer.h"
#include "array/sparse/dispatch.h"
#include "array/sparse/parts.h"
#include "array/tape.h"
#include "base/error.h"
#include "base/profiler.h"
#include "base/system.h"
#include "emmex/autograd.h"
#include "emmex/function.h"

namespace emmex {
namespace {

// Work runs on the first GPU that has an input. Pinned and shared memory are places for data, and
// results don't follow it there.
Context context_for(const std::vector<NDArray>& inputs, const RunOptions& options) {
  if (inputs.empty()) return options.context;
  for (const NDArray& input : inputs) {
    if (const Context context = input.context(); context.type == DeviceType::kGpu) return context;
  }
  return cpu(inputs[0].context().id);
}

graph::Signature signature_of(const std::vector<NDArray>& inputs, const RunOptions& options) {
  graph::Signature signature = {context_for(inputs, options),
                                {},
                                options.training,
                                {},
                                options.allows_tf32_matmul,
                                options.tuples};
  const bool records = std::ranges::any_of(inputs, is_recorded);
  signature.inputs.reserve(inputs.size());
  for (const NDArray& input : inputs) {
    signature.inputs.push_back(input.state().type);
    if (records)
      signature.gradients.push_back(is_recorded(input) ? GradReq::kWrite : GradReq::kNull);
  }
  return signature;
}

// The backward pass needs the inputs as they were.
void preserve_overwritten(std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs) {
  if (std::ranges::any_of(outputs,
                          [](const NDArray& output) { return output.state().is_recorded_view; }))
    fail(
        "a tracked result can't be written into a view while recording, as the view's source would "
        "lack its gradient; assign to the source itself, or pause recording");
  for (NDArray& input : inputs) {
    const auto overwrites = [&](const NDArray& output) {
      return output.state().region.overlaps(input.state().region);
    };
    if (std::ranges::any_of(outputs, overwrites)) input = input.copy();
  }
}

// Arrays are allocated lazily, so check that they fit before a host kernel makes its own copy.
void check_allocatable_inputs(const std::vector<NDArray>& inputs) {
  for (const NDArray& input : inputs) {
    const engine::Region& region = input.state().region;
    if (!region.buffer->has_memory() && region.buffer->is_plain())
      check_allocatable(static_cast<std::int64_t>(region.size_bytes), 1);
  }
}

std::vector<NDArray> run_opaque(const ops::Call& call, const std::string& place,
                                const std::vector<NDArray>& inputs, const RunOptions& options,
                                std::shared_ptr<void>& state) {
  const graph::Signature signature = signature_of(inputs, options);
  const bool records_itself = !call.subgraphs.empty() && !call.op->infer_storages;
  ops::OpaqueInputs given = {
      .context = signature.context, .training = options.training, .state = state};
  for (const NDArray& input : inputs) {
    given.arrays.push_back(records_itself ? input : input.detach());
    given.wants_gradient.push_back(is_recorded(input));
  }
  ops::OpaqueResult result;
  try {
    const autograd::Scope mode(records_itself && autograd::is_recording(), options.training);
    given.output_types = ops::output_types(call, signature.inputs);
    check_allocatable_inputs(inputs);
    result = call.op->run(call.options.get(), given);
  } catch (const Error& error) {
    rethrow_at(place, error);
  }
  if (!records_itself && !signature.gradients.empty())
    autograd::record(
        autograd::OpaqueRecording{
            .backward = std::move(result.backward), .call = call, .saved = std::move(result.saved)},
        inputs, result.outputs);
  return result.outputs;
}

// Loss scaling checks its gradients in several calls, which accumulate into one flag.
bool keeps_earlier_verdict(const ops::Call& call) {
  return call.op->name.ends_with("all_finite") && ops::attrs_of(call).contains("init_output");
}

template <class MakeCall>
std::vector<NDArray> run_call(const ops::Operator& found, const std::vector<NDArray>& inputs,
                              const std::vector<NDArray>& outputs, MakeCall make_call) {
  ops::Call call;
  RunOptions options = {.training = autograd::is_training()};
  try {
    call = make_call(found, static_cast<int>(inputs.size()));
    const auto none = std::ranges::find_if(inputs, &NDArray::is_none);
    if (none != inputs.end()) fail("input {} is a handle to no array", none - inputs.begin());
    if (inputs.empty()) options.context = context_for(call, inputs, outputs);
  } catch (const Error& error) {
    rethrow_at(found.name, error);
  }
  std::shared_ptr<void> state;
  return run_operator(call, found.name, inputs, outputs, std::move(options), state);
}

}  // namespace

bool is_recorded(const NDArray& array) {
  return autograd::is_recording() && autograd::has_history(array);
}

std::vector<NDArray> run(const graph::Program& program, std::vector<NDArray> inputs,
                         std::vector<NDArray> outputs, RunOptions options) {
  const graph::Signature signature = signature_of(inputs, options);
  const bool records = !signature.gradients.empty();
  std::shared_ptr<const graph::Executable> executable = program.compile(signature);
  if (outputs.empty()) {
    for (const ir::Type& type : executable->output_types()) {
      outputs.push_back(NDArray::empty(type.shape, type.dtype, signature.context));
    }
  } else {
    check_outputs(outputs, executable->output_types());
    if (records) preserve_overwritten(inputs, outputs);
  }
  RunObserver::show(inputs, outputs);
  engine::Snapshot saved =
      executable->forward(regions_of(inputs), regions_of(outputs), options.values);
  if (records && !outputs.empty()) {
    autograd::record(
        autograd::Recording{program, std::move(executable), std::move(options), std::move(saved)},
        inputs, outputs);
  }
  return outputs;
}

std::vector<NDArray> run_dense(const ops::Call& call, const std::string& place,
                               const std::vector<NDArray>& inputs,
                               const std::vector<NDArray>& outputs, const RunOptions& options,
                               std::shared_ptr<void>& state) {
  if (call.op->is_opaque())
    return delivered(run_opaque(call, place, inputs, options, state), outputs);
  if (outputs.size() == 1 && keeps_earlier_verdict(call)) {
    const NDArray verdict = run(graph::Program(call), inputs, {}, options)[0];
    return invoke("elemwise_mul", {verdict.as_type(outputs[0].dtype()), outputs[0]}, {}, outputs);
  }
  // Frontends may give arrays for the hidden outputs too, which nothing can read.
  const bool lists_hidden = outputs.size() > 1 && outputs.size() == call.outputs().size();
  return run(
      graph::Program(call, outputs.empty() ? std::nullopt : std::optional(outputs[0].state().type)),
      inputs,
      {outputs.begin(),
       lists_hidden ? outputs.begin() + call.visible_output_count() : outputs.end()},
      options);
}

bool is_composite(const ops::Call& call, bool is_sparse) {
  return call.op != nullptr && (is_sparse || call.op->is_opaque()) && call.subgraphs.empty() &&
         !custom::is_custom(call);
}

std::vector<NDArray> run_operator(const ops::Call& call, const std::string& place,
                                  const std::vector<NDArray>& inputs,
                                  const std::vector<NDArray>& outputs, RunOptions options,
                                  std::shared_ptr<void>& state) {
  options.values.scalars = ops::launch_scalars(call);
  const bool is_sparse = std::ranges::any_of(inputs, sparse::is_sparse) ||
                         std::ranges::any_of(outputs, sparse::is_sparse) ||
                         sparse::makes_sparse(call);
  if (is_sparse) check_allocatable_inputs(inputs);
  std::optional<profiler::CompositeOperator> profiled;
  if (is_composite(call, is_sparse))
    profiled.emplace(place == call.op->name ? profiler::kImperative : profiler::kSymbolic, "",
                     call.op->name);
  return (is_sparse ? sparse::run_call : run_dense)(call, place, inputs, outputs, options, state);
}

void check_outputs(const std::vector<NDArray>& outputs, const std::vector<ir::Type>& types) {
  if (outputs.size() != types.size()) {
    fail("the operator has {} outputs, but {} arrays were given for them", types.size(),
         outputs.size());
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (outputs[i].state().type != types[i]) {
      fail("the result is {} {}, but the array given for it is {} {}", types[i].dtype,
           types[i].shape, outputs[i].dtype(), outputs[i].shape());
    }
    if (is_recorded(outputs[i])) {
      fail(
          "an array that autograd tracks can't be changed in place while recording; assign the "
          "result to a new array, or pause recording");
    }
  }
}

std::vector<NDArray> delivered(std::vector<NDArray> results, const std::vector<NDArray>& outputs) {
  if (outputs.empty()) return results;
  std::vector<ir::Type> types;
  types.reserve(results.size());
  for (const NDArray& result : results) types.push_back(result.state().type);
  check_outputs(outputs, types);
  for (std::size_t i = 0; i < outputs.size(); ++i) results[i].copy_to(outputs[i]);
  return outputs;
}

void record_view(const NDArray& source, const NDArray& view) {
  const std::size_t offset_bytes =
      view.state().region.offset_bytes - source.state().region.offset_bytes;
  const graph::Program program = graph::Program::view(
      static_cast<std::int64_t>(offset_bytes / size_of(view.dtype())), view.shape());
  auto executable = program.compile(signature_of({source}, {}));
  engine::Snapshot saved =
      executable->saved_for_backward({source.state().region}, {view.state().region});
  autograd::record(autograd::Recording{program, std::move(executable), {}, std::move(saved)},
                   {source}, {view});
}

Context context_for(const ops::Call& call, const std::vector<NDArray>& inputs,
                    const std::vector<NDArray>& outputs) {
  if (!inputs.empty()) return context_for(inputs, {});
  return ops::requested_context(call).value_or(outputs.empty() ? cpu() : outputs[0].context());
}

std::vector<NDArray> run_parsed(const ops::Operator& op, const std::vector<NDArray>& inputs,
                                const Attrs& attrs, const std::vector<NDArray>& outputs,
                                const std::vector<Symbol>& subgraphs) {
  return run_call(op, inputs, outputs, [&](const ops::Operator& found, int input_count) {
    return ops::parse_call(found, attrs, input_count, subgraphs);
  });
}

std::vector<NDArray> invoke(std::string_view op, const std::vector<NDArray>& inputs,
                            const Attrs& attrs, const std::vector<NDArray>& outputs) {
  return run_parsed(ops::operator_named(op), inputs, attrs, outputs);
}

std::vector<NDArray> op::submit(const Request& request, const std::vector<NDArray>& inputs,
                                const std::vector<NDArray>& outputs) {
  return run_call(ops::operator_named(request.op), inputs, outputs,
                  [&](const ops::Operator& found, int input_count) {
                    return ops::typed_call(found, *request.options_type, request.options,
                                           input_count);
                  });
}

std::vector<NDArray> op::submit(const Request& request, const std::vector<NDArray>& inputs) {
  return submit(request, inputs, {});
}

}  // namespace emmex

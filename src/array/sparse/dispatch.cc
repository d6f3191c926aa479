#include "array/sparse/dispatch.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "array/custom.h"
#include "array/sparse/kernel.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/terminal.h"
#include "emmex/autograd.h"
#include "ops/inference.h"

namespace emmex::sparse {
namespace {

const Kernel* kernel_of(const ops::Call& call) {
  static const Kernels* const kernels = [] {
    auto* const all = new Kernels;
    for (const auto add : {add_elementwise_kernels, add_matmul_kernels, add_reduction_kernels,
                           add_selection_kernels, add_sum_kernels, add_update_kernels})
      add(*all);
    return all;
  }();
  const auto found = kernels->find(call.op->name);
  return found == kernels->end() ? nullptr : &found->second;
}

std::optional<Storage> kernel_storage(const ops::Call& call, const Storages& inputs) {
  const Kernel* const kernel = kernel_of(call);
  return kernel == nullptr ? std::nullopt : kernel->storage(call, inputs);
}

bool looks_up_sparsely(const ops::Call& call) {
  return call.op->name == "_contrib_SparseEmbedding" ||
         (call.op->name == "Embedding" && is_set(call, "sparse_grad"));
}

void warn_once(const ops::Call& call) {
  static std::atomic<bool> has_warned = false;
  const char* const verbose = std::getenv("MXNET_STORAGE_FALLBACK_LOG_VERBOSE");
  if ((verbose != nullptr && std::string_view(verbose) == "0") || has_warned.exchange(true)) return;
  warn(
      text("{} has no sparse kernel for these arrays, so it works on dense copies. Other "
           "operators will do so without this warning.",
           call.op->name));
}

// The gradient passes as it is: it means the same in any storage.
void record_conversion(const NDArray& source, const NDArray& result) {
  if (!is_recorded(source)) return;
  const auto backward = [](const Arrays& arriving, bool /*training*/) { return arriving; };
  const ops::Call call = ops::parse_call(ops::operator_named("cast_storage"),
                                         {{"stype", std::string(name_of(storage_of(result)))}}, 1);
  autograd::record(autograd::OpaqueRecording{backward, call, true}, {source}, {result});
}

Arrays through_dense(const ops::Call& call, const std::string& place, const Arrays& inputs,
                     const Arrays& outputs, const RunOptions& options,
                     std::shared_ptr<void>& state) {
  if (std::ranges::any_of(inputs, is_sparse)) warn_once(call);
  Arrays dense_inputs = inputs;
  for (NDArray& input : dense_inputs) {
    if (!is_sparse(input)) continue;
    const NDArray source = std::exchange(input, converted(input, Storage::kDense));
    record_conversion(source, input);
  }
  Arrays dense_outputs = outputs;
  for (NDArray& output : dense_outputs) {
    if (is_sparse(output))
      output = NDArray::empty(output.shape(), output.dtype(), output.context());
  }
  const Arrays results = run_dense(call, place, dense_inputs, dense_outputs, options, state);
  const std::vector<ops::Input> declared = call.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (declared[i].role == ops::InputRole::kState && is_sparse(inputs[i]))
      assign(dense_inputs[i], inputs[i]);
  }
  for (std::size_t i = 0; i < outputs.size() && i < results.size(); ++i) {
    if (!is_sparse(outputs[i])) continue;
    assign(results[i], outputs[i]);
    record_conversion(results[i], outputs[i]);
  }
  return outputs.empty() ? results : outputs;
}

Arrays gradients_of(const Kernel& kernel, const Job& job, const NDArray& arriving) {
  Arrays leaving = kernel.backward != nullptr ? kernel.backward(job, arriving) : Arrays();
  if (!leaving.empty()) return leaving;
  Arrays dense;
  for (const NDArray& input : job.inputs) dense.push_back(converted(input, Storage::kDense));
  return job.gradients_on(dense, converted(arriving, Storage::kDense));
}

// Kernels trust the shapes, so an operator without a rule is lowered to check them.
ir::Type result_type(const ops::Call& call, const std::vector<ir::Type>& inputs,
                     const ir::Type& expected) {
  ir::Type type = ops::output_types(call, inputs, expected)[0];
  if (call.op->infer_shapes) return type;
  ops::Shapes shapes(call, map_to_vector(inputs, &ir::Type::shape), {type.shape});
  ops::infer(shapes);
  return {type.dtype, shapes[shapes.output()]};
}

NDArray run_kernel(const ops::Call& call, Storage storage, const Arrays& inputs,
                   const NDArray& target, int output, const RunOptions& options) {
  Job job = {.call = call, .options = options, .result_storage = storage, .output = output};
  std::vector<ir::Type> types;
  for (const NDArray& input : inputs) {
    job.inputs.push_back(input.detach());
    job.wants_gradient.push_back(is_recorded(input));
    types.push_back(input.state().type);
  }
  job.result_type =
      result_type(call, types, target.is_none() ? ops::unknown_type() : target.state().type);
  const bool records = std::ranges::count(job.wants_gradient, true) > 0;
  if (!target.is_none()) check_outputs({target}, {job.result_type});

  const Kernel& kernel = *kernel_of(call);
  NDArray result;
  {
    const autograd::Scope paused(false, options.training);
    // The backward pass needs the inputs as they were.
    for (NDArray& input : job.inputs) {
      if (records && !target.is_none()) input = input.copy();
    }
    job.target = target;
    result = kernel.forward(job);
    job.target = {};
    if (!target.is_none() && &result.state() != &target.state()) {
      assign(result, target);
      result = target;
    }
  }
  if (!records) return result;
  const auto backward = [&kernel, job](const Arrays& arriving, bool /*training*/) {
    return gradients_of(kernel, job, arriving[0]);
  };
  autograd::record(
      autograd::OpaqueRecording{backward, call, true, kernel.is_differentiable, job.inputs}, inputs,
      {result});
  return result;
}

}  // namespace

std::string setting(const ops::Call& call, std::string_view name) {
  const auto param = std::ranges::find(call.op->params, name, &ops::Param::name);
  return param == call.op->params.end() ? "None" : param->format(call.options.get());
}

std::optional<Storage> storage_setting(const ops::Call& call, std::string_view name) {
  const std::string value = setting(call, name);
  for (const Storage storage : {Storage::kDense, Storage::kRowSparse, Storage::kCsr}) {
    if (value == name_of(storage)) return storage;
  }
  return std::nullopt;
}

NDArray Job::on(const Arrays& dense, const Arrays& outputs) const {
  return run(graph::Program(call), dense, outputs, options)[output];
}

Arrays Job::gradients_on(const Arrays& dense, const NDArray& arriving) const {
  Arrays operands;
  Arrays leaving(dense.size());
  for (std::size_t i = 0; i < dense.size(); ++i) {
    const NDArray& operand = operands.emplace_back(dense[i].detach());
    if (!wants_gradient[i]) continue;
    leaving[i] = NDArray::empty(operand.shape(), operand.dtype(), operand.context());
    autograd::mark_variable(operand, leaving[i], GradReq::kWrite);
  }
  const autograd::Scope recording(true, options.training);
  autograd::backward({on(operands)}, {{arriving}});
  return leaving;
}

bool makes_sparse(const ops::Call& call) {
  const std::string& name = call.op->name;
  const auto asks = [&](std::string_view param) {
    return storage_setting(call, param).value_or(Storage::kDense) != Storage::kDense;
  };
  if (name == "dot") return asks("forward_stype");
  if (name == "cast_storage") return asks("stype");
  return name == "_sparse_retain" || looks_up_sparsely(call);
}

Storages result_storages(const ops::Call& call, const Storages& inputs) {
  if (custom::is_custom(call)) return custom::output_storages(call, inputs);
  if (call.op->infer_storages) return call.op->infer_storages(call.options.get(), inputs);
  const bool is_dense =
      std::ranges::count(inputs, Storage::kDense) == std::ssize(inputs) && !makes_sparse(call);
  return Storages(
      call.visible_output_count(),
      is_dense ? Storage::kDense : kernel_storage(call, inputs).value_or(Storage::kDense));
}

bool has_row_sparse_gradient(const ops::Call& call, const Storages& inputs, int input) {
  const std::string& name = call.op->name;
  if (name == "dot")
    return input == 1 && inputs[0] == Storage::kCsr && !is_set(call, "transpose_a") &&
           !is_set(call, "transpose_b");
  if (name == "_sparse_retain") return input == 0;
  if (name == "_square_sum") return inputs[0] == Storage::kRowSparse;
  return input == 1 && looks_up_sparsely(call);
}

Arrays run_call(const ops::Call& call, const std::string& place, const Arrays& inputs,
                const Arrays& outputs, const RunOptions& options, std::shared_ptr<void>& state) {
  if (custom::is_custom(call) || call.op->infer_storages)
    return run_dense(call, place, inputs, outputs, options, state);
  try {
    ops::check_input_count(call, inputs.size());
    const std::optional<Storage> storage = kernel_storage(call, map_to_vector(inputs, storage_of));
    const int count = call.visible_output_count();
    if (storage && (outputs.empty() || std::ssize(outputs) == count)) {
      Arrays results = outputs.empty() ? Arrays(count) : outputs;
      for (int i = 0; i < count; ++i)
        results[i] = run_kernel(call, *storage, inputs, results[i], i, options);
      return results;
    }
  } catch (const Error& error) {
    rethrow_at(place, error);
  }
  return through_dense(call, place, inputs, outputs, options, state);
}

}  // namespace emmex::sparse

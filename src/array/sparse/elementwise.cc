// Copies, and arithmetic that keeps zeros: the dense operator runs on the stored values alone.

#include <algorithm>

#include "array/sparse/kernel.h"
#include "base/collections.h"

namespace emmex::sparse {
namespace {

using ops::Call;
using Result = std::optional<Storage>;

Result as_input(const Call& /*call*/, const Storages& inputs) {
  return only_if(inputs[0] != Storage::kDense, inputs[0]);
}

Result as_requested(const Call& call, const Storages& /*inputs*/) {
  return storage_setting(call, "stype");
}

// Whether it does depends on the parameters, so the operator is asked.
Result if_zero_stays(const Call& call, const Storages& inputs) {
  if (inputs[0] == Storage::kDense) return std::nullopt;
  const NDArray image = run(graph::Program(call), {NDArray::zeros({1}, DType::kFloat64)}, {},
                            {{ops::launch_scalars(call)}})[0];
  return only_if(image.item<double>() == 0, inputs[0]);
}

Result if_all_alike(const Call& call, const Storages& inputs) {
  return std::ranges::count(inputs, inputs[0]) == std::ssize(inputs) ? as_input(call, inputs)
                                                                     : std::nullopt;
}

Result of_either_factor(const Call& call, const Storages& inputs) {
  if (inputs[0] == Storage::kDense) return as_input(call, {inputs[1]});
  return inputs[1] == Storage::kDense ? inputs[0] : if_all_alike(call, inputs);
}

Result if_csr_and_dense(const Call& /*call*/, const Storages& inputs) {
  return only_if(inputs == Storages{Storage::kCsr, Storage::kDense}, Storage::kCsr);
}

NDArray copy(const Job& job) {
  const auto& [dtype, shape] = job.result_type;
  const NDArray& source = job.inputs[0];
  NDArray result =
      job.target.is_none() ? zeros(job.result_storage, shape, dtype, source.context()) : job.target;
  assign(source, result);
  return result;
}

Arrays copy_gradient(const Job& job, const NDArray& arriving) {
  return {arriving.as_type(job.inputs[0].dtype())};
}

NDArray nothing_stored(const Job& job) {
  if (job.target.is_none())
    return zeros(job.result_storage, job.result_type.shape, job.result_type.dtype,
                 job.inputs[0].context());
  return zeros(storage_of(job.target), job.target.shape(), job.target.dtype(),
               job.target.context());
}

Arrays zero_gradients(const Job& job, const NDArray& /*arriving*/) {
  Arrays leaving;
  for (const NDArray& input : job.inputs)
    leaving.push_back(zeros(storage_of(input), input.shape(), input.dtype(), input.context()));
  return leaving;
}

NDArray map_values(const Job& job) {
  const auto [values, pattern] = sorted_parts(job.inputs[0]);
  return with_parts(job.result_storage, job.inputs[0].shape(), {job.on({values}), pattern});
}

Arrays operands_at(const Job& job, Storage kind, const Positions& keys) {
  return map_to_vector(job.inputs, [&](const NDArray& x) { return read_at(x, kind, keys); });
}

NDArray result_at(const Job& job, const Positions& keys) {
  return from_entries(job.result_storage, job.inputs[0].shape(), keys,
                      job.on(operands_at(job, job.result_storage, keys)));
}

NDArray where_any_stores(const Job& job) {
  Positions keys;
  for (const NDArray& input : job.inputs) keys = union_of(keys, *entries_of(input).keys);
  return result_at(job, keys);
}

NDArray where_first_stores(const Job& job) {
  return result_at(job, *entries_of(job.inputs[0]).keys);
}

NDArray where_both_store(const Job& job) {
  const auto keys_of = [&](int input) {
    return entries_of(job.inputs[is_sparse(job.inputs[input]) ? input : 1 - input]).keys;
  };
  Positions keys;
  std::ranges::set_intersection(*keys_of(0), *keys_of(1), std::back_inserter(keys));
  return result_at(job, keys);
}

// For finite derivatives: where no gradient arrives, none leaves.
Arrays where_gradient_arrives(const Job& job, const NDArray& arriving) {
  if (!is_sparse(arriving)) return {};
  const Storage kind = storage_of(arriving);
  const auto [keys, values] = entries_of(arriving);
  Arrays leaving = job.gradients_on(operands_at(job, kind, *keys), values);
  for (NDArray& gradient : leaving) {
    if (!gradient.is_none()) gradient = from_entries(kind, arriving.shape(), *keys, gradient);
  }
  return leaving;
}

// A csr matrix and a dense row, column or number. Only a matrix that broadcasts itself is expanded.
NDArray scale_csr(const Job& job) {
  const NDArray& matrix = job.inputs[0];
  const NDArray& factor = job.inputs[1];
  const Shape& shape = job.result_type.shape;
  if (shape != matrix.shape()) {
    const NDArray dense = job.on({converted(matrix, Storage::kDense), factor});
    return shape.rank() == 2 ? converted(dense, Storage::kCsr) : dense;
  }
  const Shape dimensions = Shape::filled(2 - factor.shape().rank(), 1).followed_by(factor.shape());
  const auto [keys, values] = entries_of(matrix);
  Positions places = *keys;
  for (std::int64_t& key : places)
    key = (key / shape[1] % dimensions[0] * dimensions[1]) + (key % shape[1] % dimensions[1]);
  return from_entries(
      Storage::kCsr, shape, *keys,
      job.on({values, gather_rows(factor.view({factor.size()}), std::move(places))}));
}

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  const auto add = [&](std::initializer_list<std::string_view> names, Kernel kernel) {
    for (const std::string_view name : names) kernels.emplace(name, kernel);
  };
  add({"cast_storage"}, {as_requested, copy, copy_gradient});
  add({"_copy"}, {as_input, copy, copy_gradient});
  add({"_copyto", "Cast"}, {always<Storage::kDense>, copy, copy_gradient});
  add({"BlockGrad"}, {as_input, copy, zero_gradients});
  add({"zeros_like"}, {as_input, nothing_stored, zero_gradients});
  add({"_zeros"}, {always<Storage::kDense>, nothing_stored});
  add({"abs",
       "arcsin",
       "arcsinh",
       "arctan",
       "arctanh",
       "ceil",
       "degrees",
       "expm1",
       "fix",
       "floor",
       "log1p",
       "negative",
       "radians",
       "relu",
       "rint",
       "round",
       "sign",
       "sin",
       "sinh",
       "square",
       "tan",
       "tanh",
       "trunc",
       "_contrib_round_ste",
       "_contrib_sign_ste",
       "_scatter_plus_scalar",
       "_scatter_minus_scalar"},
      {as_input, map_values, where_gradient_arrives});
  add({"sqrt", "cbrt", "make_loss"}, {as_input, map_values});
  add({"_mul_scalar", "_div_scalar", "_equal_scalar", "_not_equal_scalar", "_greater_scalar",
       "_greater_equal_scalar", "_lesser_scalar", "_lesser_equal_scalar", "clip",
       "_contrib_quadratic"},
      {if_zero_stays, map_values, where_gradient_arrives});
  add({"elemwise_add", "elemwise_sub", "_grad_add", "_maximum", "_minimum", "add_n"},
      {if_all_alike, where_any_stores, where_gradient_arrives});
  add({"_hypot"}, {if_all_alike, where_any_stores});
  add({"elemwise_mul"}, {of_either_factor, where_both_store, where_gradient_arrives});
  add({"_scatter_elemwise_div"}, {if_first_is<Storage::kRowSparse>, where_first_stores});
  add({"broadcast_mul", "broadcast_div"}, {if_csr_and_dense, scale_csr});
}

}  // namespace emmex::sparse

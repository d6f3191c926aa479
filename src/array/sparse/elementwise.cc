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

Arrays operands_at(const Job& job, const std::shared_ptr<const Pattern>& pattern) {
  return map_to_vector(job.inputs, [&](const NDArray& x) { return read_at(x, pattern); });
}

NDArray result_at(const Job& job, const std::shared_ptr<const Pattern>& pattern) {
  return with_parts(job.result_storage, job.inputs[0].shape(),
                    {job.on(operands_at(job, pattern)), pattern});
}

// For two arrays of one storage.
NDArray on_merged(const Job& job, Keep keep) {
  const Parts a = sorted_parts(job.inputs[0]);
  const Parts b = sorted_parts(job.inputs[1]);
  if (have_same_entries(*a.pattern, *b.pattern)) return result_at(job, a.pattern);
  Merged both = merged(*a.pattern, *b.pattern, keep);
  const NDArray first = gather_rows(a.values, std::move(both.first));
  return with_parts(job.result_storage, job.inputs[0].shape(),
                    {job.on({first, gather_rows(b.values, std::move(both.second))}, {first}),
                     std::make_shared<const Pattern>(std::move(both.pattern))});
}

NDArray where_first_stores(const Job& job) {
  return result_at(job, sorted_parts(job.inputs[0]).pattern);
}

NDArray where_both_store(const Job& job) {
  if (std::ranges::all_of(job.inputs, is_sparse)) return on_merged(job, Keep::kBoth);
  return result_at(job, sorted_parts(*std::ranges::find_if(job.inputs, is_sparse)).pattern);
}

// For finite derivatives: where no gradient arrives, none leaves.
Arrays where_gradient_arrives(const Job& job, const NDArray& arriving) {
  if (!is_sparse(arriving)) return {};
  const Storage kind = storage_of(arriving);
  const Parts parts = sorted_parts(arriving);
  Arrays leaving = job.gradients_on(operands_at(job, parts.pattern), parts.values);
  for (NDArray& gradient : leaving) {
    if (!gradient.is_none())
      gradient = with_parts(kind, arriving.shape(), {gradient, parts.pattern});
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
  const auto [values, pattern] = sorted_parts(matrix);
  const std::int64_t row_step = dimensions[0] > 1 ? dimensions[1] : 0;
  const std::int64_t column_step = dimensions[1] > 1 ? 1 : 0;
  Positions places = rows_of(*pattern);
  for (std::size_t i = 0; i < places.size(); ++i)
    places[i] = (places[i] * row_step) + (pattern->indices[i] * column_step);
  return with_parts(
      Storage::kCsr, shape,
      {job.on({values, gather_rows(factor.view({factor.size()}), std::move(places))}), pattern});
}

}  // namespace

std::shared_ptr<const Pattern> union_pattern(const Arrays& arrays) {
  std::shared_ptr<const Pattern> all = sorted_parts(arrays[0]).pattern;
  for (const NDArray& array : std::span(arrays).subspan(1)) {
    const std::shared_ptr<const Pattern> own = sorted_parts(array).pattern;
    if (!have_same_entries(*all, *own))
      all = std::make_shared<const Pattern>(merged(*all, *own, Keep::kEither).pattern);
  }
  return all;
}

NDArray where_any_stores(const Job& job) {
  return job.inputs.size() == 2 ? on_merged(job, Keep::kEither)
                                : result_at(job, union_pattern(job.inputs));
}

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
  add({"_maximum", "_minimum"}, {if_all_alike, where_any_stores, where_gradient_arrives});
  add({"_hypot"}, {if_all_alike, where_any_stores});
  add({"elemwise_mul"}, {of_either_factor, where_both_store, where_gradient_arrives});
  add({"_scatter_elemwise_div"}, {if_first_is<Storage::kRowSparse>, where_first_stores});
  add({"broadcast_mul", "broadcast_div"}, {if_csr_and_dense, scale_csr});
}

}  // namespace emmex::sparse

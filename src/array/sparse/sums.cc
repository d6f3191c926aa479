// Sums and differences of arrays of any storages.

#include <algorithm>

#include "array/sharing.h"
#include "array/sparse/kernel.h"
#include "base/collections.h"
#include "emmex/function.h"
#include "emmex/ops/elementwise.h"
#include "emmex/tensor.h"

namespace emmex::sparse {
namespace {

bool subtracts(const Job& job, std::size_t input) {
  return input == 1 && job.call.op->name.ends_with("sub");
}

std::optional<Storage> of_any_terms(const ops::Call& /*call*/, const Storages& inputs) {
  const bool are_alike = std::ranges::count(inputs, inputs[0]) == std::ssize(inputs);
  if (are_alike) return only_if(inputs[0] != Storage::kDense, inputs[0]);
  return only_if(std::ranges::count(inputs, Storage::kDense) > 0, Storage::kDense);
}

std::optional<Storage> if_one_is_dense(const ops::Call& /*call*/, const Storages& inputs) {
  return only_if(std::ranges::count(inputs, Storage::kDense) == 1, Storage::kDense);
}

// Each row is copied to its place, and only those that an earlier term has too are added.
NDArray sum_of_row_sets(const Job& job) {
  const std::shared_ptr<const Pattern> all = union_pattern(job.inputs);
  const std::vector<Entries> terms = map_to_vector(job.inputs, entries_of);
  const std::int64_t count = std::ssize(all->indices);
  if (std::ranges::all_of(terms, [&](const Entries& x) { return std::ssize(*x.keys) == count; }))
    return where_any_stores(job);
  const auto& [dtype, shape] = job.result_type;
  const NDArray total = NDArray::empty(shape.with(0, count), dtype, terms[0].values.context());
  std::vector<bool> is_written(count);
  for (const auto& [keys, values] : terms) {
    Positions places = places_of(*keys, all->indices);
    Positions repeated_rows;
    Positions repeated_places;
    for (std::int64_t row = 0; row < std::ssize(places); ++row) {
      if (is_written[places[row]]) {
        repeated_rows.push_back(row);
        repeated_places.push_back(places[row]);
      }
      is_written[places[row]] = true;
    }
    const NDArray sums = repeated_rows.empty()
                             ? NDArray()
                             : op::elemwise_add(gather_rows(total, repeated_places),
                                                gather_rows(values, std::move(repeated_rows)));
    scatter_rows(total, std::move(places), values);
    if (!sums.is_none()) scatter_rows(total, std::move(repeated_places), sums);
  }
  return with_parts(Storage::kRowSparse, shape, {total, all});
}

// The dense terms of a sum, in an array that may be changed.
NDArray dense_terms(const Job& job) {
  Arrays dense = job.inputs;
  std::erase_if(dense, is_sparse);
  NDArray total = dense.size() > 1 ? invoke("add_n", dense)[0] : dense[0];
  if (subtracts(job, 1) && is_sparse(job.inputs[0])) total = 0 - total;
  const auto& [dtype, shape] = job.result_type;
  if (total.shape() != shape)
    return invoke("broadcast_add", {total, NDArray::zeros(shape, dtype, total.context())})[0];
  if (job.target.is_none() || is_sparse(job.target))
    return is_same_memory(total, dense[0]) ? total.copy() : total;
  if (!is_same_memory(total, job.target)) total.copy_to(job.target.detach());
  return job.target;
}

// With a dense term, the sparse ones change only its elements at their entries.
NDArray sum_of_terms(const Job& job) {
  if (job.result_storage == Storage::kRowSparse && !subtracts(job, 1)) return sum_of_row_sets(job);
  if (job.result_storage != Storage::kDense) return where_any_stores(job);
  const auto broadcasts = [&](const NDArray& x) {
    return is_sparse(x) && x.shape() != job.result_type.shape;
  };
  if (std::ranges::any_of(job.inputs, broadcasts))
    return job.on(
        map_to_vector(job.inputs, [](const NDArray& x) { return converted(x, Storage::kDense); }));
  std::vector<Entries> terms;
  for (const NDArray& x : job.inputs) terms.push_back(is_sparse(x) ? entries_of(x) : Entries());
  NDArray total = dense_terms(job);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].keys == nullptr) continue;
    const NDArray whole = keyed_view(total, storage_of(job.inputs[i]));
    const NDArray part = gather_rows(whole, terms[i].keys);
    invoke(subtracts(job, i) ? "elemwise_sub" : "elemwise_add", {part, terms[i].values}, {},
           {part});
    scatter_rows(whole, terms[i].keys, part);
  }
  return total;
}

NDArray summed_to(const NDArray& gradient, const Shape& shape) {
  const int rank = gradient.shape().rank();
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    const int own = axis - (rank - shape.rank());
    if (own < 0 || shape[own] != gradient.shape()[axis]) axes.push_back(axis);
  }
  return invoke("sum", {gradient}, {{"axis", to_string(axes)}})[0].view(shape);
}

Arrays gradients_of_terms(const Job& job, const NDArray& arriving) {
  Arrays leaving(job.inputs.size());
  for (std::size_t i = 0; i < leaving.size(); ++i) {
    if (!job.wants_gradient[i]) continue;
    const Shape& shape = job.inputs[i].shape();
    leaving[i] = shape == arriving.shape() ? arriving : summed_to(arriving, shape);
    if (subtracts(job, i)) leaving[i] = -leaving[i];
  }
  return leaving;
}

}  // namespace

void add_sum_kernels(Kernels& kernels) {
  for (const char* name : {"elemwise_add", "elemwise_sub", "_grad_add", "add_n"})
    kernels[name] = {of_any_terms, sum_of_terms, gradients_of_terms, true};
  for (const char* name : {"broadcast_add", "broadcast_sub"})
    kernels[name] = {if_one_is_dense, sum_of_terms, gradients_of_terms, true};
}

}  // namespace emmex::sparse

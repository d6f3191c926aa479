// Lazy optimizer updates, which touch only the rows that a row_sparse gradient has. The inputs are
// the weight, the gradient and the states.

#include <algorithm>

#include "array/sharing.h"
#include "array/sparse/kernel.h"

namespace emmex::sparse {
namespace {

std::optional<Storage> update_storage(const ops::Call& call, const Storages& inputs) {
  const Storage weight = inputs[0];
  const bool states_match =
      std::count(inputs.begin() + 2, inputs.end(), weight) == std::ssize(inputs) - 2;
  const bool is_lazy = setting(call, "lazy_update") != "False";
  return only_if(
      is_lazy && states_match && inputs[1] == Storage::kRowSparse && weight != Storage::kCsr,
      weight);
}

NDArray update_rows(const Job& job) {
  const auto [keys, gradient] = entries_of(job.inputs[1]);
  const bool is_in_place = !job.target.is_none() && is_same_memory(job.target, job.inputs[0]);
  NDArray weight = is_in_place ? job.target : job.inputs[0].copy();
  if (keys->empty()) return weight;
  Arrays rows = {read_rows(weight, keys), gradient};
  for (std::size_t i = 2; i < job.inputs.size(); ++i)
    rows.push_back(read_rows(job.inputs[i], keys));
  write_rows(weight, keys, job.on(rows, {rows[0]}));
  for (std::size_t i = 2; i < rows.size(); ++i) write_rows(job.inputs[i], keys, rows[i]);
  return weight;
}

}  // namespace

void add_update_kernels(Kernels& kernels) {
  for (const char* name : {"sgd_update", "sgd_mom_update", "adam_update", "ftrl_update",
                           "_sparse_adagrad_update", "_contrib_group_adagrad_update"})
    kernels[name] = {update_storage, update_rows};
}

}  // namespace emmex::sparse

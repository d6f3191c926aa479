// Dot, Embedding and sums of squares.

#include <algorithm>

#include "array/sparse/kernel.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/parse.h"
#include "emmex/function.h"

namespace emmex::sparse {
namespace {

using ops::Call;
using Result = std::optional<Storage>;

NDArray transposed(const NDArray& dense) { return invoke("transpose", {dense})[0]; }

NDArray dot(const NDArray& a, const NDArray& b, bool transpose_a, bool transpose_b) {
  return invoke(
      "dot", {a, b},
      {{"transpose_a", transpose_a ? "1" : "0"}, {"transpose_b", transpose_b ? "1" : "0"}})[0];
}

// Rows of a dense or row_sparse array, as sum_rows takes them.
NDArray sum_of(const NDArray& rows, SharedPositions starts, SharedPositions sources,
               const NDArray& weights) {
  if (!is_sparse(rows)) return sum_rows(rows, std::move(starts), std::move(sources), weights);
  const auto [keys, values] = entries_of(rows);
  return sum_rows(values, std::move(starts), places_of(*sources, *keys), weights);
}

// Dense; or row_sparse for the transposed matrix.
NDArray csr_times(const NDArray& matrix, bool transpose, const NDArray& rows) {
  const auto [values, pattern] = sorted_parts(matrix);
  if (!transpose)
    return sum_of(rows, {pattern, &pattern->row_starts}, {pattern, &pattern->indices}, values);
  Groups columns = grouped(pattern->indices);
  const Positions row_of = rows_of(*pattern);
  Positions sources = map_to_vector(columns.members, [&](std::int64_t i) { return row_of[i]; });
  NDArray sums = sum_of(rows, std::move(columns.starts), std::move(sources),
                        gather_rows(values, std::move(columns.members)));
  return from_entries(Storage::kRowSparse, rows.shape().with(0, matrix.shape()[1]),
                      std::move(columns.keys), std::move(sums));
}

Result dot_storage(const Call& call, const Storages& inputs) {
  if (const Result requested = storage_setting(call, "forward_stype")) return requested;
  const bool transpose_a = is_set(call, "transpose_a");
  if (inputs[0] == Storage::kCsr) {
    const bool has_few_rows =
        transpose_a && inputs[1] != Storage::kCsr && !is_set(call, "transpose_b");
    return has_few_rows ? Storage::kRowSparse : Storage::kDense;
  }
  if (inputs[1] != Storage::kCsr) return std::nullopt;
  return inputs[0] == Storage::kDense && !transpose_a ? Storage::kCsr : Storage::kDense;
}

NDArray product(const Job& job) {
  const NDArray& a = job.inputs[0];
  const NDArray& b = job.inputs[1];
  const bool transpose_a = is_set(job.call, "transpose_a");
  const bool transpose_b = is_set(job.call, "transpose_b");
  const auto dense = [](const NDArray& x) { return converted(x, Storage::kDense); };
  if (storage_of(a) == Storage::kCsr) {
    if (transpose_b) return csr_times(a, transpose_a, transposed(dense(b)));
    return csr_times(a, transpose_a, storage_of(b) == Storage::kCsr ? dense(b) : b);
  }
  if (storage_of(b) == Storage::kCsr && a.shape().rank() == 2)
    return transposed(
        dense(csr_times(b, !transpose_b, transpose_a ? dense(a) : transposed(dense(a)))));
  return job.on({dense(a), dense(b)});
}

NDArray forward_dot(const Job& job) { return converted(product(job), job.result_storage); }

Arrays backward_dot(const Job& job, const NDArray& arriving) {
  const NDArray& a = job.inputs[0];
  const NDArray& b = job.inputs[1];
  const bool transpose_a = is_set(job.call, "transpose_a");
  const bool transpose_b = is_set(job.call, "transpose_b");
  if (storage_of(a) == Storage::kCsr && !transpose_b && !job.wants_gradient[0])
    return {{}, dot(a, arriving, !transpose_a, false)};
  if (storage_of(b) == Storage::kCsr && !transpose_a && !job.wants_gradient[1] &&
      a.shape().rank() == 2)
    return {transposed(converted(
                csr_times(b, transpose_b, transposed(converted(arriving, Storage::kDense))),
                Storage::kDense)),
            {}};
  return {};
}

// As in MXNet, an index is clipped for a dense weight, and must be in range for a sparse one.
Positions rows_looked_up(const Job& job) {
  const std::int64_t count = job.inputs[1].shape()[0];
  Positions rows = job.inputs[0].to_vector<std::int64_t>();
  for (std::int64_t& row : rows) {
    if (row >= 0 && row < count) continue;
    if (is_sparse(job.inputs[1]) || count == 0)
      fail("index {} is out of range for a weight of {} rows", row, count);
    row = std::clamp<std::int64_t>(row, 0, count - 1);
  }
  return rows;
}

NDArray look_up(const Job& job) {
  return read_rows(job.inputs[1], rows_looked_up(job)).view(job.result_type.shape);
}

Arrays lookup_gradient(const Job& job, const NDArray& arriving) {
  const Shape& shape = job.inputs[1].shape();
  if (!job.wants_gradient[1]) return Arrays(2);
  Groups uses = grouped(rows_looked_up(job));
  const NDArray rows =
      converted(arriving, Storage::kDense).view(shape.with(0, job.inputs[0].size()));
  return {{},
          from_entries(Storage::kRowSparse, shape, std::move(uses.keys),
                       sum_rows(rows, std::move(uses.starts), std::move(uses.members)))};
}

bool keeps_rows(const Call& call) {
  const Shape axes = parse_shape(setting(call, "axis"));
  return axes.rank() > 0 && !is_set(call, "exclude") &&
         std::ranges::all_of(axes, [](std::int64_t axis) { return axis > 0; });
}

// Whether the absent rows add nothing, and the stored ones keep the axes that the call names.
bool sums_stored_rows(const Call& call, Storage storage) {
  if (storage != Storage::kRowSparse || is_set(call, "exclude")) return false;
  const Shape axes = parse_shape(setting(call, "axis"));
  return keeps_rows(call) || axes.rank() == 0 || std::ranges::count(axes, 0) > 0;
}

Result square_sum_storage(const Call& call, const Storages& inputs) {
  if (inputs[0] == Storage::kDense) return std::nullopt;
  const bool stays_sparse =
      sums_stored_rows(call, inputs[0]) && keeps_rows(call) && is_set(call, "keepdims");
  return stays_sparse ? Storage::kRowSparse : Storage::kDense;
}

NDArray square_sum(const Job& job) {
  if (!sums_stored_rows(job.call, storage_of(job.inputs[0]))) return reduction(job);
  const auto [keys, values] = entries_of(job.inputs[0]);
  NDArray sums = job.on({values});
  if (!keeps_rows(job.call)) return sums;
  const Shape shape = sums.shape().with(0, job.inputs[0].shape()[0]);
  return converted(from_entries(Storage::kRowSparse, shape, *keys, std::move(sums)),
                   job.result_storage);
}

Arrays square_sum_gradient(const Job& job, const NDArray& arriving) {
  if (!sums_stored_rows(job.call, storage_of(job.inputs[0]))) return {};
  const auto [keys, values] = entries_of(job.inputs[0]);
  const NDArray stored =
      keeps_rows(job.call) ? read_rows(arriving, keys) : converted(arriving, Storage::kDense);
  return {from_entries(Storage::kRowSparse, job.inputs[0].shape(), *keys,
                       job.gradients_on({values}, stored)[0])};
}

}  // namespace

void add_matmul_kernels(Kernels& kernels) {
  kernels["dot"] = {dot_storage, forward_dot, backward_dot};
  kernels["Embedding"] =
      kernels["_contrib_SparseEmbedding"] = {always<Storage::kDense>, look_up, lookup_gradient};
  kernels["_square_sum"] = {square_sum_storage, square_sum, square_sum_gradient};
}

}  // namespace emmex::sparse

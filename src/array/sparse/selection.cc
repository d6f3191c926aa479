// Choosing and joining rows, and questions about which values are stored.

#include "emmex/ops/selection.h"

#include <algorithm>

#include "array/sparse/kernel.h"
#include "base/error.h"
#include "base/system.h"
#include "emmex/ops/sparse.h"
#include "ops/inference.h"

namespace emmex::sparse {
namespace {

using ops::Call;
using Result = std::optional<Storage>;

NDArray retained(const NDArray& array, const NDArray& indices) {
  check_rank(Storage::kRowSparse, array.shape());
  Positions keys = grouped(indices.to_vector<std::int64_t>()).keys;
  for (const std::int64_t key : keys) {
    if (key < 0 || key >= array.shape()[0])
      fail("row {} is out of range for shape {}", key, array.shape());
  }
  NDArray rows = read_rows(array, keys);
  return from_entries(Storage::kRowSparse, array.shape(), std::move(keys), std::move(rows));
}

NDArray retain(const Job& job) { return retained(job.inputs[0], job.inputs[1]); }
Arrays retain_gradient(const Job& job, const NDArray& arriving) {
  return {retained(arriving, job.inputs[1]), {}};
}

// The columns from `first` on, of those rows.
NDArray submatrix(const NDArray& matrix, const Positions& rows, std::int64_t first,
                  std::int64_t width) {
  const auto [values, pattern] = sorted_parts(matrix);
  const auto chosen = std::make_shared<Pattern>(Pattern{.row_starts = {0}, .is_checked = true});
  const Positions& columns = pattern->indices;
  Positions sources;
  for (const std::int64_t row : rows) {
    auto begin = columns.begin() + pattern->row_starts[row];
    auto end = columns.begin() + pattern->row_starts[row + 1];
    if (first > 0) begin = std::lower_bound(begin, end, first);
    if (first + width < matrix.shape()[1]) end = std::lower_bound(begin, end, first + width);
    sources.push_back(begin - columns.begin());
    chosen->row_starts.push_back(chosen->row_starts.back() + (end - begin));
  }
  chosen->indices.resize(chosen->row_starts.back());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto begin = columns.begin() + sources[i];
    std::transform(begin, begin + (chosen->row_starts[i + 1] - chosen->row_starts[i]),
                   chosen->indices.begin() + chosen->row_starts[i],
                   [&](std::int64_t column) { return column - first; });
  }
  return with_parts(
      Storage::kCsr, {std::ssize(rows), width},
      {gather_runs(values, {chosen, &chosen->row_starts}, std::move(sources)), chosen});
}

const op::Slice& slice_options(const Call& call) {
  return *static_cast<const op::Slice*>(call.options.get());
}

Result slice_storage(const Call& call, const Storages& inputs) {
  const auto is_unit = [](std::optional<std::int64_t> step) { return step.value_or(1) == 1; };
  return only_if(
      inputs[0] == Storage::kCsr && std::ranges::all_of(slice_options(call).step, is_unit),
      Storage::kCsr);
}

NDArray slice(const Job& job) {
  const op::Slice& p = slice_options(job.call);
  const auto range = [&](std::size_t axis) {
    const auto item = [&](const auto& tuple) {
      return axis < tuple.size() ? tuple[axis] : std::nullopt;
    };
    return ops::python_range(job.inputs[0].shape()[axis], item(p.begin), item(p.end), 1);
  };
  Positions rows(range(0).count.pinned());
  std::ranges::generate(rows, [next = range(0).begin.pinned()]() mutable { return next++; });
  return submatrix(job.inputs[0], rows, range(1).begin.pinned(), range(1).count.pinned());
}

Result take_storage(const Call& call, const Storages& inputs) {
  return only_if(inputs[0] == Storage::kCsr && setting(call, "axis") == "0", Storage::kCsr);
}

NDArray take(const Job& job) {
  const Shape& shape = job.inputs[0].shape();
  check_rank(Storage::kCsr, job.result_type.shape);
  const std::string mode = setting(job.call, "mode");
  Positions rows = job.inputs[1].to_vector<std::int64_t>();
  for (std::int64_t& row : rows) {
    if (shape[0] == 0 || (mode == "raise" && (row < -shape[0] || row >= shape[0])))
      fail(ErrorKind::kIndex, "row {} is out of range for shape {}", row, shape);
    row = mode == "clip" ? std::clamp<std::int64_t>(row, 0, shape[0] - 1)
                         : ((row % shape[0]) + shape[0]) % shape[0];
  }
  return submatrix(job.inputs[0], rows, 0, shape[1]);
}

Result concat_storage(const Call& call, const Storages& inputs) {
  return only_if(std::ranges::count(inputs, Storage::kCsr) == std::ssize(inputs) &&
                     setting(call, "dim") == "0",
                 Storage::kCsr);
}

NDArray concat(const Job& job) {
  const auto joined = std::make_shared<Pattern>(Pattern{.row_starts = {0}, .is_checked = true});
  Arrays all_values;
  for (const NDArray& input : job.inputs) {
    const auto [values, pattern] = sorted_parts(input);
    for (const std::int64_t end : std::span(pattern->row_starts).subspan(1))
      joined->row_starts.push_back(std::ssize(joined->indices) + end);
    joined->indices.insert(joined->indices.end(), pattern->indices.begin(), pattern->indices.end());
    all_values.push_back(values);
  }
  return with_parts(Storage::kCsr, job.result_type.shape, {job.on(all_values), joined});
}

Arrays no_gradients(const Job& job, const NDArray& /*arriving*/) {
  return Arrays(job.inputs.size());
}

NDArray count_stored(const Job& job) {
  const NDArray& matrix = job.inputs[0];
  const std::optional<std::int64_t> axis =
      static_cast<const op::GetNnz*>(job.call.options.get())->axis;
  const bool by_row = axis && ops::checked_axis(*axis, matrix.shape()) == 1;
  const std::shared_ptr<const Pattern> pattern = sorted_parts(matrix).pattern;
  check_allocatable(job.result_type.shape[0], sizeof(std::int64_t));
  Positions counts(job.result_type.shape[0]);
  if (!axis) {
    counts[0] = std::ssize(pattern->indices);
  } else if (by_row) {
    for (std::size_t row = 0; row < counts.size(); ++row)
      counts[row] = pattern->row_starts[row + 1] - pattern->row_starts[row];
  } else {
    for (const std::int64_t column : pattern->indices) ++counts[column];
  }
  return array_of(counts, matrix.context());
}

NDArray edge_ids(const Job& job) {
  const Shape& shape = job.inputs[0].shape();
  Positions wanted = job.inputs[1].to_vector<std::int64_t>();
  const Positions columns = job.inputs[2].to_vector<std::int64_t>();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] < 0 || wanted[i] >= shape[0] || columns[i] < 0 || columns[i] >= shape[1])
      fail("({}, {}) is out of range for shape {}", wanted[i], columns[i], shape);
    wanted[i] = (wanted[i] * shape[1]) + columns[i];
  }
  const auto [keys, values] = entries_of(job.inputs[0]);
  const Positions places = places_of(wanted, *keys);
  NDArray ids = gather_rows(values, places);
  Positions absent;
  for (std::int64_t i = 0; i < std::ssize(places); ++i) {
    if (places[i] == kAbsent) absent.push_back(i);
  }
  scatter_rows(ids, absent, NDArray::full({std::ssize(absent)}, -1, ids.dtype(), ids.context()));
  return ids;
}

NDArray adjacency(const Job& job) {
  const auto [values, pattern] = sorted_parts(job.inputs[0]);
  return with_parts(Storage::kCsr, job.inputs[0].shape(),
                    {NDArray::ones(values.shape(), DType::kFloat32, values.context()), pattern});
}

}  // namespace

void add_selection_kernels(Kernels& kernels) {
  kernels["_sparse_retain"] = {always<Storage::kRowSparse>, retain, retain_gradient};
  kernels["slice"] = {slice_storage, slice};
  kernels["take"] = {take_storage, take};
  kernels["Concat"] = {concat_storage, concat};
  kernels["_contrib_getnnz"] = {if_first_is<Storage::kCsr, Storage::kDense>, count_stored,
                                no_gradients};
  kernels["_contrib_edge_id"] = {if_first_is<Storage::kCsr, Storage::kDense>, edge_ids,
                                 no_gradients};
  kernels["_contrib_dgl_adjacency"] = {if_first_is<Storage::kCsr>, adjacency, no_gradients};
}

}  // namespace emmex::sparse

// Reductions. The dense operator runs on the stored values, with a few zeros that stand for all the
// absent ones.

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "array/sparse/kernel.h"
#include "base/parse.h"
#include "emmex/tensor.h"
#include "ir/build.h"
#include "ir/numerics.h"
#include "nn/precision.h"
#include "ops/inference.h"

namespace emmex::sparse {
namespace {

// One line of entries that are reduced together.
struct Line {
  /// Ascending positions along the line.
  std::span<const std::int64_t> keys;
  /// Their rows among the values; if there are none, those follow each other from `first_row`.
  std::span<const std::int64_t> rows{};
  std::int64_t first_row = 0;

  std::int64_t first_absent() const {
    const auto is_at_its_place = [&](const std::int64_t& key) { return key == &key - keys.data(); };
    return std::ranges::partition_point(keys, is_at_its_place) - keys.begin();
  }

  /// Appends `count` rows to gather. The first zero keeps its place, as a search may end there.
  void append_padded(std::int64_t count, Positions& gathered) const {
    const std::size_t end = gathered.size() + count;
    for (std::int64_t i = 0, absent = first_absent(); i < std::ssize(keys); ++i) {
      if (i == absent) gathered.push_back(kAbsent);
      gathered.push_back(rows.empty() ? first_row + i : rows[i]);
    }
    gathered.resize(end, kAbsent);
  }

  /// The position along the whole line of a place in the padded one.
  std::int64_t position_of(std::int64_t place) const {
    return place <= first_absent() ? place : keys[place - 1];
  }
};

class Reducer {
 public:
  explicit Reducer(const Job& job) : job_(job), name_(job.call.op->name) {
    attrs_ = ops::attrs_of(job.call);
    for (const char* name : {"axis", "axes", "exclude", "keepdims"}) attrs_.erase(name);
    if (name_ == "argmax_channel") name_ = "argmax";
  }

  ir::Axes axes() const {
    const Shape& shape = job_.inputs[0].shape();
    if (job_.call.op->name == "argmax_channel") return {1};
    const std::string listed = setting(job_.call, axes_param());
    if (listed == "None" || parse_shape(listed).rank() == 0) return ir::all_axes(shape.rank());
    const ir::Axes given = ops::distinct_axes(parse_shape(listed), shape);
    return is_set(job_.call, "exclude") ? ir::other_axes(shape.rank(), given) : given;
  }

  bool searches() const { return name_.starts_with("arg"); }

  bool only_sums() const { return name_.ends_with("sum") || name_ == "mean" || name_ == "norm"; }

  /// `share` is the size of what is reduced here, over its size with all the absent zeros.
  NDArray operator()(const NDArray& padded, const ir::Axes& axes, double share = 1) const {
    Attrs attrs = attrs_;
    if (!searches()) {
      attrs[axes_param()] = to_string(Shape(Positions(axes.begin(), axes.end())));
    } else if (axes.size() == 1) {
      attrs["axis"] = std::to_string(axes[0]);
    }
    if (share == 1 || (name_ != "mean" && name_ != "moments"))
      return invoke(name_, {padded}, attrs)[job_.output];
    const Arrays moments = invoke(name_, {padded.as_type(DType::kFloat64)}, attrs);
    const NDArray result = job_.output == 0
                               ? moments[0] * share
                               : (moments[1] + moments[0] * moments[0] * (1 - share)) * share;
    return result.as_type(job_.result_type.dtype);
  }

  /// Turns places in padded lines into positions; each place of a line counts `width` elements.
  NDArray located(const NDArray& places, FunctionRef<const Line&(std::size_t)> line_of,
                  std::int64_t width = 1) const {
    Positions found = places.to_vector<std::int64_t>();
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = (line_of(i).position_of(found[i] / width) * width) + (found[i] % width);
    return array_of(found, places.context());
  }

 private:
  const char* axes_param() const { return name_ == "moments" ? "axes" : "axis"; }

  const Job& job_;
  std::string name_;
  Attrs attrs_;
};

// For entries that are all one line of that length.
NDArray across_entries(const Reducer& reduce, const Entries& entries, std::int64_t length,
                       const ir::Axes& axes) {
  const Line line = {*entries.keys};
  const std::int64_t count = std::min(std::ssize(line.keys) + 1, length);
  Positions rows;
  line.append_padded(count, rows);
  const NDArray padded = gather_rows(entries.values, std::move(rows));
  NDArray result = reduce(padded, axes, static_cast<double>(count) / static_cast<double>(length));
  if (!reduce.searches()) return result;
  return reduce.located(
      result, [&](std::size_t) -> const Line& { return line; },
      axes.size() > 1 ? padded.size() / count : 1);
}

// From results for the keys and then one for all that is absent, a result for each position.
NDArray spread(const NDArray& results, const Positions& keys, std::int64_t length) {
  Positions rows(length, std::ssize(keys));
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) rows[keys[i]] = i;
  return gather_rows(results, std::move(rows));
}

NDArray within_rows(const Reducer& reduce, const NDArray& array, const ir::Axes& axes) {
  const auto [keys, values] = entries_of(array);
  Positions rows(keys->size() + 1, kAbsent);
  std::iota(rows.begin(), rows.end() - 1, 0);
  return spread(reduce(gather_rows(values, std::move(rows)), axes), *keys, array.shape()[0]);
}

// Lines of about one length are padded to a matrix, so at most half of it is padding.
NDArray along_lines(const Reducer& reduce, const NDArray& values, const std::vector<Line>& lines,
                    std::int64_t length, DType dtype) {
  std::map<std::int64_t, Positions> lines_by_width;
  for (std::int64_t i = 0; i < std::ssize(lines); ++i) {
    const auto width = static_cast<std::int64_t>(std::bit_ceil(lines[i].keys.size() + 1));
    lines_by_width[std::min(width, length)].push_back(i);
  }
  NDArray results = NDArray::empty({std::ssize(lines)}, dtype, values.context());
  for (const auto& entry : lines_by_width) {
    const std::int64_t width = entry.first;
    const Positions& members = entry.second;
    Positions rows;
    for (const std::int64_t member : members) lines[member].append_padded(width, rows);
    NDArray own = reduce(gather_rows(values, std::move(rows)).view({std::ssize(members), width}),
                         {1}, static_cast<double>(width) / static_cast<double>(length));
    if (reduce.searches())
      own = reduce.located(own, [&](std::size_t i) -> const Line& { return lines[members[i]]; });
    scatter_rows(results, members, own.as_type(dtype));
  }
  return results;
}

NDArray along_csr_axis(const Reducer& reduce, const NDArray& matrix, int axis, DType dtype) {
  const auto [values, pattern] = sorted_parts(matrix);
  const Positions& starts = pattern->row_starts;
  std::vector<Line> lines;
  Groups columns;
  Positions keys;
  Positions row_numbers;
  if (axis == 1) {
    for (std::int64_t row = 0; row < matrix.shape()[0]; ++row) {
      if (starts[row] == starts[row + 1]) continue;
      keys.push_back(row);
      lines.push_back(
          {std::span(pattern->indices).subspan(starts[row], starts[row + 1] - starts[row]),
           {},
           starts[row]});
    }
  } else {
    columns = grouped(pattern->indices);
    keys = columns.keys;
    const Positions row_of = rows_of(*pattern);
    for (const std::int64_t entry : columns.members) row_numbers.push_back(row_of[entry]);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const std::int64_t count = columns.starts[i + 1] - columns.starts[i];
      lines.push_back({std::span(row_numbers).subspan(columns.starts[i], count),
                       std::span(columns.members).subspan(columns.starts[i], count)});
    }
  }
  lines.emplace_back();
  return spread(along_lines(reduce, values, lines, matrix.shape()[axis], dtype), keys,
                matrix.shape()[1 - axis]);
}

// Zeros add nothing, so the lines need no padding.
NDArray sums_along_csr_axis(const NDArray& matrix, int axis, bool averages) {
  const auto [stored, pattern] = sorted_parts(matrix);
  const NDArray values =
      ir::is_16_bit_float(stored.dtype()) ? stored.as_type(DType::kFloat32) : stored;
  NDArray sums;
  if (axis == 1) {
    sums = sum_rows(values, {pattern, &pattern->row_starts}, {});
  } else {
    Groups columns = grouped(pattern->indices);
    sums = NDArray::zeros({matrix.shape()[1]}, values.dtype(), values.context());
    scatter_rows(sums, std::move(columns.keys),
                 sum_rows(values, std::move(columns.starts), std::move(columns.members)));
  }
  return averages ? sums / static_cast<double>(matrix.shape()[axis]) : sums;
}

NDArray reduced(const Job& job, const Reducer& reduce, const ir::Axes& axes, DType dtype) {
  const NDArray& array = job.inputs[0];
  // The result is then no smaller than the dense array.
  if (axes.empty() || array.size() == 0) return job.on({converted(array, Storage::kDense)});
  const bool is_csr = storage_of(array) == Storage::kCsr;
  if (reduce.only_sums() && axes[0] == 0 && (!is_csr || axes.size() == 2)) {
    const NDArray values = sorted_parts(array).values;
    const double share = static_cast<double>(values.size()) / static_cast<double>(array.size());
    if (share > 0) return reduce(values, is_csr ? ir::Axes{0} : axes, share);
  }
  if (!is_csr) {
    return axes[0] == 0 ? across_entries(reduce, entries_of(array), array.shape()[0], axes)
                        : within_rows(reduce, array, axes);
  }
  const std::string& name = job.call.op->name;
  if (axes.size() == 1 && (name == "sum" || (name == "mean" && is_floating(array.dtype()))))
    return sums_along_csr_axis(array, axes[0], name == "mean");
  return axes.size() == 2 ? across_entries(reduce, entries_of(array), array.size(), {0})
                          : along_csr_axis(reduce, array, axes[0], dtype);
}

std::optional<Storage> if_sparse(const ops::Call& /*call*/, const Storages& inputs) {
  return only_if(inputs[0] != Storage::kDense, Storage::kDense);
}

}  // namespace

NDArray reduction(const Job& job) {
  const Reducer reduce(job);
  const ir::Axes axes = reduce.axes();
  ir::Type type = job.result_type;
  if (reduce.searches()) {
    type.dtype =
        nn::dtype_for_positions(type.dtype, ir::permuted(job.inputs[0].shape(), axes).size());
    if (!job.target.is_none()) check_outputs({job.target}, {type});
  }
  return reduced(job, reduce, axes, type.dtype).as_type(type.dtype).view(type.shape);
}

void add_reduction_kernels(Kernels& kernels) {
  for (const std::string_view name : {"sum", "nansum", "mean", "moments", "prod", "nanprod", "max",
                                      "min", "norm", "argmax", "argmin", "argmax_channel"})
    kernels[name] = {if_sparse, reduction};
}

}  // namespace emmex::sparse

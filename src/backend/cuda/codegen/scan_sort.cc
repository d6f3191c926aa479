// Generates the kernels of Scan and Sort. Long lines go to CUB, through a contiguous copy.

#include <limits>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/cub.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

constexpr std::int64_t kLongestSerialScan = 256;
// With this many lines, a thread for each keeps the GPU busy.
constexpr std::int64_t kManyLines = 1 << 14;
constexpr std::int64_t kLongestCountedSort = 64;
constexpr std::int64_t kMostElementsForCub = std::numeric_limits<int>::max();

void check_cub(const char* problem) {
  if (problem != nullptr) fail("CUB failed: {}", problem);
}

Layout in_lines(const Layout& layout, int axis, DType dtype) {
  return Layout::dense({dtype, layout.shape()}, with_innermost(layout.rank(), axis));
}

Layout integers(std::int64_t count) { return Layout::row_major({DType::kInt32, {count}}); }

Pass serial_scan(int axis, const Layouts& operands, DType sum_type) {
  Writer out;
  const std::vector<Array> arrays = out.arrays(operands);
  ir::Axes order = operands[1].order();
  std::erase(order, axis);
  const Space lines(operands, order);
  Codes offsets = out.offsets(lines, out.each_thread(lines.dimensions.size()));
  const Code total = out.variable(value_type(sum_type), "0");
  const Code step = out.loop(operands[0].shape()[axis]);
  for (int i = 0; i < 2; ++i)
    offsets[i] += text(" + {} * {}", step, out.number(operands[i].strides[axis]));
  const DType dtype = arrays[0].dtype;
  out.add("{} += {};", total, converted(dtype, sum_type, arrays[0].load(offsets[0])));
  out.add(arrays[1].store(offsets[1], converted(sum_type, dtype, total)));
  return out.finish();
}

// A thread for each element. Its offsets are those of each operand's line, and then its position.
Codes each_in_lines(Writer& out, const Layouts& operands, int axis) {
  const Shape& shape = operands[0].shape();
  Layouts walked;
  for (const Layout& operand : operands) walked.push_back(pinned_along(operand, {axis}, shape));
  walked.push_back({operands[0].type, Shape::filled(shape.rank(), 0).with(axis, 1)});
  Codes offsets =
      out.offsets(Space(walked, with_innermost(shape.rank(), axis)), out.each_thread(shape.size()));
  for (Code& offset : offsets) offset = out.define("I", offset);
  return offsets;
}

Code rank_at(Writer& out, const Array& data, const Code& offset, const ir::Sort& p) {
  const Code x = out.define(value_type(data.dtype), data.load(offset));
  return out.define("u64", sort_rank(data.dtype, x, p.descending));
}

// An element's place is the number of those that come before it.
Pass counted_sort(const ir::Sort& p, const Layouts& operands) {
  Writer out;
  const std::vector<Array> arrays = out.arrays(operands);
  const Codes line = each_in_lines(out, operands, p.axis);
  const Code stride = out.number(operands[0].strides[p.axis]);
  const auto rank_of = [&](const Code& position) {
    return rank_at(out, arrays[0], text("{} + {} * {}", line[0], position, stride), p);
  };
  const Code own = rank_of(line[2]);
  const Code place = out.variable("I", "0");
  const Code other = out.loop(operands[0].shape()[p.axis]);
  out.add("{0} += {1} < {2} || ({1} == {2} && {3} < {4});", place, rank_of(other), own, other,
          line[2]);
  out.close();
  const Code offset = text("{} + {} * {}", line[1], place, out.number(operands[1].strides[p.axis]));
  out.add("if ({} < {}) {}", place, out.number(p.count.pinned()), arrays[1].store(offset, line[2]));
  return out.finish();
}

// Computes from the data the keys and the positions that CUB sorts.
Pass ranking_pass(const ir::Sort& p, const Layouts& operands) {
  Writer out;
  const std::vector<Array> arrays = out.arrays(operands);
  const Codes line = each_in_lines(out, operands, p.axis);
  const Code& position = line[3];
  const Code offset =
      text("{} + {} * {}", line[0], position, out.number(operands[0].strides[p.axis]));
  out.add(arrays[1].store(line[1] + " + " + position, rank_at(out, arrays[0], offset, p)));
  out.add(arrays[2].store(line[2] + " + " + position, position));
  return out.finish();
}

}  // namespace

// Floats are summed in double precision, since a long line's errors add up.
KernelPointer scan_kernel(Gpu& gpu, const ir::Scan& p, const KernelRequest& request) {
  const Layout& data = request.inputs[0];
  const bool is_real = is_floating(data.dtype());
  const DType sum_type = is_real ? DType::kFloat64 : DType::kUint64;
  const std::int64_t count = data.shape().size();
  const std::int64_t length = data.shape()[p.axis];
  if (length <= kLongestSerialScan || count / length >= kManyLines || count > kMostElementsForCub ||
      (is_real && settings().is_deterministic))
    return kernel_of(serial_scan(p.axis, {data, request.outputs[0]}, sum_type));

  const Layout lines = in_lines(data, p.axis, sum_type);
  const cub::Scan blank = {.count = static_cast<int>(count), .is_real = is_real};
  std::size_t workspace_bytes = 0;
  const ContextGuard current(gpu.handle());
  check_cub(cub::scan(blank, {nullptr, workspace_bytes, nullptr}));
  Scratch scratch;
  const std::size_t terms = scratch.add(lines.type.size_bytes());
  const std::size_t sums = scratch.add(lines.type.size_bytes());
  const std::size_t numbers = scratch.add(integers(count).type.size_bytes());
  const std::size_t workspace = scratch.add(workspace_bytes);
  const auto launch = [=, spread = copy_pass(data, lines),
                       number = iota_pass(integers(count), length),
                       collect = copy_pass(lines, request.outputs[0])](const Launch& given) {
    cub::Scan job = blank;
    job.terms = given.scratch + terms;
    job.sums = given.scratch + sums;
    job.line_numbers = given.scratch + numbers;
    spread(given.stream, {given.inputs[0], job.terms});
    number(given.stream, {job.line_numbers});
    const Queue& queue = queue_of(given.stream);
    const ContextGuard launching(queue.gpu().handle());
    std::size_t size_bytes = workspace_bytes;
    check_cub(cub::scan(job, {given.scratch + workspace, size_bytes, queue.handle()}));
    collect(given.stream, {job.sums, given.outputs[0]});
  };
  return kernel_of({launch, scratch});
}

KernelPointer sort_kernel(Gpu& gpu, const ir::Sort& p, const KernelRequest& request) {
  const Layout& data = request.inputs[0];
  const Layout& result = request.outputs[0];
  const std::int64_t length = data.shape()[p.axis];
  if (length <= kLongestCountedSort) return kernel_of(counted_sort(p, {data, result}));
  if (data.shape().size() > kMostElementsForCub)
    fail("a GPU sorts at most {} elements at once, not {}", kMostElementsForCub, data.shape());

  const std::int64_t lines = data.shape().size() / length;
  const Layout keys = in_lines(data, p.axis, DType::kUint64);
  const Layout positions = in_lines(data, p.axis, DType::kInt32);
  const cub::Sort blank = {.lines = static_cast<int>(lines),
                           .length = static_cast<int>(length),
                           .key_bits = rank_bits(data.dtype())};
  std::size_t workspace_bytes = 0;
  const ContextGuard current(gpu.handle());
  check_cub(cub::sort(blank, {nullptr, workspace_bytes, nullptr}));
  Scratch scratch;
  const std::array<std::size_t, 6> parts = {scratch.add(keys.type.size_bytes()),
                                            scratch.add(keys.type.size_bytes()),
                                            scratch.add(positions.type.size_bytes()),
                                            scratch.add(positions.type.size_bytes()),
                                            scratch.add(integers(lines + 1).type.size_bytes()),
                                            scratch.add(workspace_bytes)};
  const Layout firsts = {{DType::kInt32, result.shape()}, positions.strides};
  const auto launch = [=, rank = ranking_pass(p, {data, keys, positions}),
                       bound = iota_pass(integers(lines + 1), 1, length),
                       collect = copy_pass(firsts, result)](const Launch& given) {
    cub::Sort job = blank;
    job.keys = given.scratch + parts[0];
    job.sorted_keys = given.scratch + parts[1];
    job.positions = given.scratch + parts[2];
    job.sorted_positions = given.scratch + parts[3];
    job.line_starts = given.scratch + parts[4];
    rank(given.stream, {given.inputs[0], job.keys, job.positions});
    bound(given.stream, {job.line_starts});
    const Queue& queue = queue_of(given.stream);
    const ContextGuard launching(queue.gpu().handle());
    std::size_t size_bytes = workspace_bytes;
    check_cub(cub::sort(job, {given.scratch + parts[5], size_bytes, queue.handle()}));
    collect(given.stream, {job.sorted_positions, given.outputs[0]});
  };
  return kernel_of({launch, scratch});
}

}  // namespace emmex::cuda

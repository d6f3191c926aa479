// Generates reductions, softmax and normalization. One thread group computes each output from its
// reduced elements.

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/codegen/prelude.h"
#include "base/element.h"
#include "ir/build.h"
#include "ir/numerics.h"

namespace emmex::cuda {
namespace {

using ir::Reduction;

// About as many as the largest GPUs keep running. It is no device's own number, so that every GPU
// adds in the same order.
constexpr std::int64_t kEnoughThreads = 1 << 18;
constexpr std::int64_t kElementsPerThread = 8;
constexpr std::int64_t kMostParts = 1024;
constexpr std::int64_t kWarpThreads = 32;

std::int64_t power_of_two(std::int64_t wanted, std::int64_t most) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, most))));
}

// The launch shape of a reduction: the threads in each group, and the groups in each block.
struct ThreadGroups {
  ThreadGroups(const Layouts& operands, const ir::Axes& axes, bool may_split) {
    const ir::Axes order = backend::common_order(operands, operands[0].rank());
    const Shape& shape = operands[0].shape();
    for (const int axis : order) {
      const bool is_reduced = std::ranges::count(axes, axis) > 0;
      (is_reduced ? reduced_axes : kept_axes).push_back(axis);
      (is_reduced ? reduced_count : output_count) *= shape[axis];
      if (shape[axis] > 1) reduces_innermost = is_reduced;
    }
    // Neighbouring threads must read neighbouring elements.
    const std::int64_t most_threads =
        kBlockThreads / (reduces_innermost ? 1 : power_of_two(output_count, kWarpThreads));
    threads = power_of_two(divided_up(reduced_count, kElementsPerThread), most_threads);
    per_block = power_of_two(output_count, kBlockThreads / threads);
    if (!may_split) return;
    const std::int64_t wanted =
        std::min(kEnoughThreads / (std::max<std::int64_t>(output_count, 1) * threads),
                 reduced_count / (threads * 2 * kElementsPerThread));
    parts = std::clamp<std::int64_t>(wanted, 1, kMostParts);
  }

  ir::Axes kept_axes;
  ir::Axes reduced_axes;
  std::int64_t output_count = 1;
  std::int64_t reduced_count = 1;
  bool reduces_innermost = true;
  std::int64_t threads = 1;
  std::int64_t per_block = 1;
  /// How many blocks share the reduced elements of one output.
  std::int64_t parts = 1;
};

// Writes a kernel in which each thread group loops over the reduced elements of one output.
class ReductionWriter {
 public:
  ReductionWriter(const Layouts& operands, const ThreadGroups& groups)
      : arrays(out.arrays(operands)), reduced_(operands, groups.reduced_axes) {
    out.set_grid(divided_up(groups.output_count, groups.per_block), groups.parts,
                 groups.threads * groups.per_block);
    const Code threads = out.number(groups.threads);
    const Code step = out.number(groups.reduces_innermost ? 1 : groups.per_block);
    const Code group_step = out.number(groups.reduces_innermost ? groups.threads : 1);
    const Code per_block = out.number(groups.per_block);
    out.add("const ThreadGroup group = {{threadIdx.x / (u32){1} % (u32){0}, (u32){0}, (u32){1}}};",
            threads, step);
    out.add("const I output = (I)blockIdx.x * {0} + (I)(threadIdx.x / (u32){1} % (u32){0});",
            per_block, group_step);
    // A thread group past the last output has no elements, but must still reach each barrier.
    out.add("const bool has_output = output < {};", out.number(groups.output_count));
    out.add("const I reduced_count = has_output ? {} : 0;", out.number(groups.reduced_count));
    const Code index = out.define("I", "has_output ? output : 0");
    for (const Code& offset : out.offsets(Space(operands, groups.kept_axes), index))
      firsts.push_back(out.define("I", offset));
  }

  /// Opens a loop whose index is `element`, and returns each operand's offset.
  Codes each_reduced_element() {
    out.add("#pragma unroll 4");
    out.add("for (I element = blockIdx.y * group.threads + group.thread; element < reduced_count;");
    out.add("     element += gridDim.y * group.threads) {");
    Codes offsets = out.offsets(reduced_, "element");
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = firsts[i] + " + " + offsets[i];
    return offsets;
  }

  Code new_total(Reduction op, DType dtype) {
    const double far = is_floating(dtype) ? INFINITY : highest_of(dtype);
    const std::array starts = {0.0, 1.0, is_floating(dtype) ? -far : lowest_of(dtype), far};
    return out.variable(value_type(dtype), out.constant(dtype, starts.at(static_cast<int>(op))));
  }

  void add_to(const Code& total, Reduction op, DType dtype, const Code& term) {
    out.add("{} = {};", total, mapped(opcode_of(op), dtype, {total, term}));
  }

  void reduce_in_group(const Code& total, Reduction op, DType dtype) {
    out.add("{0} = group_reduce(group, {0}, []({1} x, {1} y) {{ return {2}; }});", total,
            value_type(dtype), mapped(opcode_of(op), dtype, {"x", "y"}));
  }

  /// Reduces `term` of each of the first operand's elements.
  Code reduce(Reduction op, FunctionRef<Code(const Code&)> term) {
    const DType dtype = accumulator_of(arrays[0].dtype);
    Code total = new_total(op, dtype);
    const Code element = out.define(value_type(dtype), arrays[0].load(each_reduced_element()[0]));
    add_to(total, op, dtype, out.define(value_type(dtype), term(element)));
    out.close();
    reduce_in_group(total, op, dtype);
    return total;
  }

  void store_output(std::size_t operand, const Code& value, const Code& more_offset = "") {
    out.add("if (has_output && group.thread == 0) {}",
            arrays[operand].store(firsts[operand] + more_offset, value));
  }

  Writer out;
  std::vector<Array> arrays;
  Codes firsts;

 private:
  static ir::Opcode opcode_of(Reduction op) {
    using enum ir::Opcode;
    return std::array{kAdd, kMultiply, kMaximum, kMinimum}.at(static_cast<int>(op));
  }

  Space reduced_;
};

Layouts joined(Layouts first, const Layouts& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// With several parts, each reduction's output is a dense array for each part.
Pass reducing_pass(const ir::Fused& program, const Layouts& operands, const ThreadGroups& groups) {
  ReductionWriter writer(operands, groups);
  Writer& out = writer.out;
  const std::size_t first_output = operands.size() - program.results.size();
  const auto dtype_of = [&](std::size_t i) {
    return accumulator_of(program.code[program.results[i].source].dtype);
  };
  Codes totals(program.results.size());
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (const auto op = program.results[i].reduction)
      totals[i] = writer.new_total(*op, dtype_of(i));
  }
  const Codes offsets = writer.each_reduced_element();
  Codes inputs;
  for (std::size_t i = 0; i < first_output; ++i)
    inputs.push_back(writer.arrays[i].load(offsets[i]));
  const Codes results = write_program(out, program, inputs);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (const auto op = program.results[i].reduction) {
      writer.add_to(totals[i], *op, dtype_of(i), results[i]);
    } else {
      out.add(writer.arrays[first_output + i].store(offsets[first_output + i], results[i]));
    }
  }
  out.close();
  const Code part_offset = text(" + (I)blockIdx.y * {}", out.number(groups.output_count));
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (!program.results[i].reduction) continue;
    writer.reduce_in_group(totals[i], *program.results[i].reduction, dtype_of(i));
    writer.store_output(first_output + i, totals[i], part_offset);
  }
  return out.finish();
}

Layouts spread_outputs(const ir::Fused& program, Layouts outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (program.results[i].reduction)
      outputs[i] = pinned_along(outputs[i], program.axes, program.shape);
  }
  return outputs;
}

// A second launch reduces the parts' totals, so their order doesn't depend on the blocks' timing.
KernelSpec split_spec(const ir::Fused& program, const Layouts& inputs, const Layouts& outputs,
                      const ThreadGroups& groups) {
  Scratch scratch;
  Layouts first_outputs = outputs;
  ir::Fused last = {
      .shape = ir::reduced(program.shape, program.axes).with_inserted(0, groups.parts),
      .axes = {0}};
  Layouts totals;
  Layouts results;
  std::vector<std::pair<std::size_t, std::size_t>> outputs_and_offsets;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!program.results[i].reduction) continue;
    const DType dtype = first_outputs[i].type.dtype = accumulator_of(outputs[i].dtype());
    const int number = static_cast<int>(totals.size());
    last.code.push_back({.dtype = dtype, .operands = {number}});
    last.results.push_back({number, program.results[i].reduction});
    totals.push_back(
        {{dtype, last.shape}, outputs[i].strides.with_inserted(0, groups.output_count)});
    results.push_back({{outputs[i].dtype(), last.shape}, outputs[i].strides.with_inserted(0, 0)});
    outputs_and_offsets.emplace_back(i, scratch.add(totals.back().type.size_bytes()));
  }
  const Pass first =
      reducing_pass(program, joined(inputs, spread_outputs(program, first_outputs)), groups);
  const Pass second =
      reducing_pass(last, joined(totals, results), ThreadGroups(totals, last.axes, false));
  const auto launch = [=](const Launch& given) {
    Pointers pointers = operands_of(given);
    Pointers joining(2 * outputs_and_offsets.size());
    for (std::size_t i = 0; const auto& [output, offset] : outputs_and_offsets) {
      joining[i] = pointers[given.inputs.size() + output] = given.scratch + offset;
      joining[outputs_and_offsets.size() + i++] = given.outputs[output];
    }
    first(given.stream, pointers);
    second(given.stream, joining);
  };
  return {launch, scratch};
}

KernelSpec spec_of(Pass pass) {
  return {
      [pass = std::move(pass)](const Launch& given) { pass(given.stream, operands_of(given)); }};
}

KernelSpec fused_spec(const ir::Fused& program, const Layouts& inputs, const Layouts& outputs) {
  const auto reduces = [](const ir::Fused::Result& result) { return result.reduction.has_value(); };
  if (std::ranges::none_of(program.results, reduces))
    return spec_of(elementwise_pass(program, joined(inputs, outputs)));
  const Layouts operands = joined(inputs, spread_outputs(program, outputs));
  const ThreadGroups groups(operands, program.axes, true);
  return groups.parts == 1 ? spec_of(reducing_pass(program, operands, groups))
                           : split_spec(program, inputs, outputs, groups);
}

const char* suffix_for(DType dtype) { return dtype == DType::kFloat64 ? "" : "f"; }

// The sum and the scale of ir::scaled_squares, for the first operand less `mean`.
std::pair<Code, Code> centered_squares(ReductionWriter& writer, const Code& mean, double floor) {
  Writer& out = writer.out;
  const DType dtype = accumulator_of(writer.arrays[0].dtype);
  const char* const type = value_type(dtype);
  const ir::SquareRange range = ir::square_range(dtype);
  std::vector scales = {1.0, range.large.scale};
  if (floor < range.small.limit) scales.push_back(range.small.scale);
  Codes totals(scales.size());
  for (Code& total : totals) total = writer.new_total(Reduction::kSum, dtype);
  const Code centered =
      out.define(type, writer.arrays[0].load(writer.each_reduced_element()[0]) + " - " + mean);
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const Code scaled = out.define(type, centered + " * " + out.constant(dtype, scales[i]));
    writer.add_to(totals[i], Reduction::kSum, dtype, text("({0} * {0})", scaled));
  }
  out.close();
  for (const Code& total : totals) writer.reduce_in_group(total, Reduction::kSum, dtype);
  const Code sum = out.variable(type, totals[0]);
  const Code scale = out.variable(type, out.constant(dtype, 1));
  for (std::size_t i = 1; i < scales.size(); ++i) {
    const bool is_large = scales[i] < 1;
    out.add("if ({} {} {}) {{ {} = {}; {} = {}; }}", totals[0], is_large ? ">" : "<",
            out.constant(dtype, is_large ? range.large.limit : range.small.limit), sum, totals[i],
            scale, out.constant(dtype, scales[i]));
  }
  return {sum, scale};
}

}  // namespace

KernelPointer fused_kernel(const ir::Fused& program, const Layouts& inputs,
                           const Layouts& outputs) {
  KernelSpec spec = fused_spec(program, inputs, outputs);
  // A thread loads all of an element's inputs before it stores any result.
  spec.may_overwrite = [=, results = program.results](int output, int input) {
    return !results[output].reduction && outputs[output].matches(inputs[input]);
  };
  return kernel_of(std::move(spec));
}

KernelPointer arg_reduce_kernel(const ir::ArgReduce& p, const KernelRequest& request) {
  const Layout& data = request.inputs[0];
  const Layouts operands = {data, pinned_along(request.outputs[0], {p.axis}, data.shape())};
  ReductionWriter writer(operands, ThreadGroups(operands, {p.axis}, false));
  Writer& out = writer.out;
  out.add("const auto better = [](Candidate x, Candidate y) {");
  out.add("return x.rank < y.rank || (x.rank == y.rank && x.index < y.index) ? x : y;");
  out.close();
  out.add(";");
  const Code best = out.variable("Candidate", "{~0ULL, 0x7FFFFFFFFFFFFFFFLL}");
  const Code x =
      out.define(value_type(data.dtype()), writer.arrays[0].load(writer.each_reduced_element()[0]));
  Code rank = sort_rank(data.dtype(), x, p.op == Reduction::kMax);
  if (is_floating(data.dtype())) rank = text("{0} != {0} ? 0 : {1}", x, rank);
  out.add("{0} = better({0}, Candidate{{{1}, element}});", best, rank);
  out.close();
  out.add("{0} = group_reduce(group, {0}, better);", best);
  writer.store_output(1, best + ".index");
  return kernel_of(out.finish());
}

KernelPointer softmax_kernel(const ir::Softmax& p, const KernelRequest& request) {
  const Layouts operands = joined(request.inputs, request.outputs);
  const char* const suffix = suffix_for(operands[0].dtype());
  ReductionWriter writer(operands, ThreadGroups(operands, {p.axis}, false));
  Writer& out = writer.out;
  const Code largest = writer.reduce(Reduction::kMax, [](const Code& x) { return x; });
  const auto exponential = [&](const Code& x) {
    return text("exp{}({} - {})", suffix, x, largest);
  };
  const Code total = writer.reduce(Reduction::kSum, exponential);
  if (p.log) out.add("{0} = log{1}({0});", total, suffix);
  const Codes offsets = writer.each_reduced_element();
  const Code x = writer.arrays[0].load(offsets[0]);
  out.add(writer.arrays[1].store(offsets[1], p.log ? text("{} - {} - {}", x, largest, total)
                                                   : text("{} / {}", exponential(x), total)));
  return kernel_of(out.finish());
}

Pass normalize_pass(const ir::Normalize& p, const KernelRequest& request) {
  const Shape& shape = request.inputs[0].shape();
  Layouts operands = joined(request.inputs, request.outputs);
  for (Layout& operand : operands) {
    ir::Axes repeated = ir::all_axes(shape.rank());
    std::erase_if(repeated, [&](int axis) { return operand.shape()[axis] != 1; });
    operand = pinned_along(operand, repeated, shape);
  }
  const DType dtype = accumulator_of(operands[0].dtype());
  const char* const type = value_type(dtype);
  const ThreadGroups groups(operands, p.axes, false);
  ReductionWriter writer(operands, groups);
  Writer& out = writer.out;
  const auto reduced_count = static_cast<double>(groups.reduced_count);
  const Code count = out.constant(dtype, reduced_count);
  const Code mean = out.define(
      type, writer.reduce(Reduction::kSum, [](const Code& x) { return x; }) + " / " + count);
  const auto [squares, scale] = centered_squares(writer, mean, p.epsilon * reduced_count);
  const Code scaled_variance = out.define(type, squares + " / " + count);
  const Code inverse_deviation =
      out.define(type, text("{0} / sqrt{1}({2} + {3} * {0} * {0})", scale, suffix_for(dtype),
                            scaled_variance, out.constant(dtype, p.epsilon)));
  const Codes offsets = writer.each_reduced_element();
  const auto input = [&](int i) { return writer.arrays[i].load(offsets[i]); };
  out.add(writer.arrays[3].store(offsets[3], text("({} - {}) * {} * {} + {}", input(0), mean,
                                                  inverse_deviation, input(1), input(2))));
  out.close();
  writer.store_output(4, mean);
  writer.store_output(5, text("{0} / {1} / {1}", scaled_variance, scale));
  writer.store_output(6, inverse_deviation);
  return out.finish();
}

}  // namespace emmex::cuda

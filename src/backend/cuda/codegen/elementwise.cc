// Generates the kernels of fused elementwise ops, copies, fills and epilogues.

#include <algorithm>
#include <numbers>

#include "backend/cuda/codegen/kernels.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

using ir::Opcode;
using Instruction = ir::Fused::Instruction;
using Kind = Instruction::Kind;

constexpr int kWidth = 4;
// Fewer elements don't fill a GPU even with a thread for each.
constexpr std::int64_t kFewestVectorized = 4096;

// Whether each operand allows a vectorized access of four elements, or is broadcast over them.
bool can_vectorize(const Space& space, std::size_t input_count) {
  const int last = space.dimensions.rank() - 1;
  if (space.dimensions.size() < kFewestVectorized || space.dimensions[last] % kWidth != 0)
    return false;
  for (std::size_t i = 0; i < space.strides.size(); ++i) {
    const Shape& strides = space.strides[i];
    if (strides[last] == 0 && i < input_count) continue;
    const auto is_whole = [](std::int64_t stride) { return stride % kWidth == 0; };
    if (strides[last] != 1 || !std::ranges::all_of(strides.without(last), is_whole)) return false;
  }
  return true;
}

Pass scalar_pass(const ir::Fused& program, const Layouts& operands, const Space& space) {
  Writer out;
  const std::vector<Array> arrays = out.arrays(operands);
  const Codes offsets = out.offsets(space, out.each_thread(space.dimensions.size()));
  Codes inputs;
  std::size_t i = 0;
  for (; i < operands.size() - program.results.size(); ++i)
    inputs.push_back(arrays[i].load(offsets[i]));
  for (const Code& result : write_program(out, program, inputs)) {
    out.add(arrays[i].store(offsets[i], result));
    ++i;
  }
  return out.finish();
}

Pass vectorized_pass(const ir::Fused& program, const Layouts& operands, Space space) {
  const int last = space.dimensions.rank() - 1;
  space.dimensions[last] /= kWidth;
  for (Shape& strides : space.strides) strides[last] *= kWidth;
  const std::size_t input_count = operands.size() - program.results.size();
  Writer out;
  const std::vector<Array> arrays = out.arrays(operands);
  const Codes offsets = out.offsets(space, out.each_thread(space.dimensions.size()));
  const auto type_of = [&](std::size_t i) {
    return text("Four<{}>", stored_type(arrays[i].dtype));
  };
  const auto four = [&](std::size_t i) {
    return text("*({}*)({} + ({}))", type_of(i), arrays[i].pointer, offsets[i]);
  };
  Codes inputs;
  Codes outputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (i >= input_count) {
      outputs.push_back(out.variable(type_of(i), "{}"));
    } else if (space.strides[i][last] == 0) {
      inputs.push_back(out.define(value_type(arrays[i].dtype), arrays[i].load(offsets[i])));
    } else {
      inputs.push_back(loaded(arrays[i].dtype, out.define(type_of(i), four(i)) + ".at[k]"));
    }
  }
  out.add("#pragma unroll");
  out.add("for (int k = 0; k < 4; ++k) {");
  const Codes results = write_program(out, program, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    out.add("{}.at[k] = {};", outputs[i], stored(arrays[input_count + i].dtype, results[i]));
  out.close();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    out.add("{} = {};", four(input_count + i), outputs[i]);
  return out.finish();
}

// Moving elements needs only their size.
Layout as_bits(Layout layout) {
  const std::size_t bytes = size_of(layout.dtype());
  layout.type.dtype = bytes <= 2 ? (bytes == 1 ? DType::kUint8 : DType::kUint16)
                                 : (bytes == 4 ? DType::kUint32 : DType::kUint64);
  return layout;
}

int activated(ProgramBuilder& program, int x, const ir::Activation& activation) {
  using enum ir::Activation::Kind;
  const auto with = [&](Opcode op, int operand, double number) {
    return program.map(op, {operand, program.constant(DType::kFloat32, number)});
  };
  if (activation.kind == kClamp)
    return with(Opcode::kMinimum, with(Opcode::kMaximum, x, activation.low), activation.high);
  if (activation.kind == kLeaky) {
    return program.map(Opcode::kSelect, {with(Opcode::kLessEqual, x, 0),
                                         with(Opcode::kMultiply, x, activation.slope), x});
  }
  if (activation.kind == kNone) return x;
  expect(activation.kind == kGelu, "an activation has a formula");
  const int error = program.map(Opcode::kErf, {with(Opcode::kDivide, x, std::numbers::sqrt2)});
  return program.map(Opcode::kMultiply,
                     {with(Opcode::kMultiply, x, 0.5), with(Opcode::kAdd, error, 1)});
}

}  // namespace

int ProgramBuilder::add(const Instruction& instruction) {
  program_.code.push_back(instruction);
  return static_cast<int>(program_.code.size()) - 1;
}

int ProgramBuilder::input(DType dtype) {
  return add({.dtype = dtype, .operands = {input_count_++}});
}

int ProgramBuilder::constant(DType dtype, double value) {
  return add({.kind = Kind::kConstant, .dtype = dtype, .constant = value});
}

int ProgramBuilder::map(Opcode op, const std::vector<int>& operands) {
  Instruction instruction = {
      Kind::kMap, ir::is_comparison(op) ? DType::kBool : program_.code[operands.back()].dtype, op};
  std::ranges::copy(operands, instruction.operands.begin());
  return add(instruction);
}

int ProgramBuilder::cast(int operand, DType dtype) {
  return add({.kind = Kind::kCast, .dtype = dtype, .operands = {operand}});
}

ir::Fused ProgramBuilder::returning(int result) const {
  ir::Fused program = program_;
  program.results = {{result}};
  return program;
}

ir::Fused ProgramBuilder::reducing(int source, ir::Reduction op, const ir::Axes& axes) const {
  ir::Fused program = program_;
  program.results = {{source, op}};
  program.axes = axes;
  return program;
}

Codes write_program(Writer& out, const ir::Fused& program, const Codes& inputs) {
  Codes registers;
  const auto value_of = [&](const Instruction& step) {
    if (step.kind == Kind::kInput) return inputs[step.operands[0]];
    if (step.kind == Kind::kConstant) return out.constant(step.dtype, step.constant);
    const int count = step.kind == Kind::kCast ? 1 : ir::arity_of(step.op);
    Codes operands;
    for (int i = 0; i < count; ++i) operands.push_back(registers[step.operands[i]]);
    const DType dtype = program.code[step.operands[count - 1]].dtype;
    return step.kind == Kind::kCast ? converted(dtype, step.dtype, operands[0])
                                    : mapped(step.op, dtype, operands);
  };
  for (const Instruction& step : program.code)
    registers.push_back(out.define(value_type(step.dtype), value_of(step)));
  Codes results;
  for (const ir::Fused::Result& result : program.results)
    results.push_back(registers[result.source]);
  return results;
}

Pass elementwise_pass(const ir::Fused& program, const Layouts& operands) {
  const Space space(operands, operands.back().order());
  Pass scalar = scalar_pass(program, operands, space);
  if (!can_vectorize(space, operands.size() - program.results.size())) return scalar;
  std::vector<std::size_t> alignments;
  alignments.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    alignments.push_back(size_of(operands[i].dtype()) *
                         (space.strides[i].back() == 0 ? 1 : kWidth));
  return [scalar, alignments, vectorized = vectorized_pass(program, operands, space)](
             Stream& stream, const Pointers& pointers) {
    (std::ranges::equal(pointers, alignments, is_aligned) ? vectorized : scalar)(stream, pointers);
  };
}

Pass copy_pass(const Layout& source, const Layout& target) {
  const Layouts operands = source.dtype() == target.dtype()
                               ? Layouts{as_bits(source), as_bits(target)}
                               : Layouts{source, target};
  ProgramBuilder program(target.shape());
  const int result = program.cast(program.input(operands[0].dtype()), operands[1].dtype());
  return elementwise_pass(program.returning(result), operands);
}

Pass fill_pass(const Layout& target, double value) {
  ProgramBuilder program(target.shape());
  const int result = program.constant(target.dtype(), value);
  return elementwise_pass(program.returning(result), {target});
}

Pass iota_pass(const Layout& target, std::int64_t divisor, std::int64_t factor) {
  Writer out;
  const Array numbers = out.array(target);
  const Code index = out.each_thread(target.shape().size());
  const Code quotient = text("{} / {}", index, out.number(divisor));
  const Code number = out.define("i64", text("(i64)({}) * {}", quotient, out.number(factor)));
  out.add(numbers.store(index, converted(DType::kInt64, target.dtype(), number)));
  return out.finish();
}

std::function<void(const Launch&)> epilogue_pass(const ir::Epilogue& epilogue, int channel_axis,
                                                 const KernelRequest& request) {
  if (!epilogue.bias && !epilogue.residual && !epilogue.activation) return [](const Launch&) {};
  const Layout& result = request.outputs[0];
  Layouts operands = {result};
  if (epilogue.bias) {
    const Shape strides =
        Shape::filled(result.rank(), 0).with(channel_axis, request.inputs[2].strides[0]);
    operands.push_back({result.type, strides});
  }
  if (epilogue.residual) operands.push_back(request.inputs.back());
  ProgramBuilder program(result.shape());
  const auto next_input = [&] {
    return program.cast(program.input(result.dtype()), DType::kFloat32);
  };
  int sum = next_input();
  for (std::size_t i = 1; i < operands.size(); ++i)
    sum = program.map(Opcode::kAdd, {sum, next_input()});
  const int last = program.cast(activated(program, sum, epilogue.activation), result.dtype());
  const std::size_t addend_count = operands.size() - 1;
  operands.push_back(result);
  return [addend_count,
          pass = elementwise_pass(program.returning(last), operands)](const Launch& launch) {
    Pointers pointers(addend_count + 2, launch.outputs[0]);
    std::ranges::copy(launch.inputs.last(addend_count), pointers.begin() + 1);
    pass(launch.stream, pointers);
  };
}

}  // namespace emmex::cuda

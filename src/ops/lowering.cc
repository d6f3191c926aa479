#include "ops/lowering.h"

#include "base/error.h"
#include "ir/build.h"
#include "ir/math.h"
#include "ops/inference.h"

namespace emmex::ops {
namespace {

Lowered lower_checked(const Call& call, Environment& environment, const ir::Values& values,
                      const Shape& output_shape) {
  check_input_count(call, values.size());
  std::vector<Shape> input_shapes;
  std::vector<DType> input_types;
  for (const ir::Value value : values) {
    input_shapes.push_back(value.shape());
    input_types.push_back(value.dtype());
  }
  const std::size_t output_count = call.outputs().size();
  Shapes shapes(call, input_shapes, std::vector(output_count, Shape::unknown()));
  Types types(call, input_types, std::vector(output_count, DType::kUnknown));
  shapes.unify(shapes.output(), output_shape);
  if (call.op->infer_shapes) infer(shapes);
  call.op->infer_types(call.options.get(), types);

  Inputs inputs(call, environment, values, shapes[shapes.output()]);
  Lowered lowered = {call.op->lower(call.options.get(), inputs), inputs.updates()};
  for (int i = 0; i < std::ssize(lowered.outputs); ++i) {
    const ir::Value output = lowered.outputs[i];
    expect(merged(shapes[shapes.output(i)], output.shape()) &&
               types[types.output(i)] == output.dtype(),
           "an operator's lowering agrees with its rules");
  }
  return lowered;
}

}  // namespace

ir::Value Environment::scalar(int position, double value, DType dtype) {
  if (!feeds_scalars_) return ir::constant(graph_, {dtype, {}}, value);
  arguments_.push_back({position, dtype});
  return graph_.add_input({dtype, {}});
}

ir::Value Environment::random_bits(ir::Type type) {
  if (!random_key_) {
    arguments_.emplace_back();
    random_key_ = graph_.add_input({DType::kUint64, {2}});
  }
  return ir::apply(ir::RandomBits{std::move(type), streams_++}, {random_key_});
}

ir::Value Inputs::scalar_at(std::ptrdiff_t offset_bytes, DType dtype) {
  int position = 0;
  for (const Param& param : call_.op->params) {
    if (!param.is_fed_at_launch) continue;
    if (param.offset_bytes == offset_bytes) {
      return environment_.scalar(position, launch_scalars(call_)[position], dtype);
    }
    ++position;
  }
  expect(false, "a scalar is declared at_launch");
  return {};
}

ir::Value Inputs::uniform(const Shape& shape, DType dtype) {
  if (dtype == DType::kFloat64) {
    return ir::cast(environment_.random_bits({DType::kUint64, shape}), dtype) * 0x1p-53;
  }
  return ir::cast(environment_.random_bits({DType::kUint32, shape}), DType::kFloat32) * 0x1p-24;
}

void check_input_count(const Call& call, std::size_t count) {
  const std::vector<Input> inputs = call.inputs();
  if (count == inputs.size()) return;
  std::string names;
  for (const Input& input : inputs) names += (names.empty() ? "" : ", ") + input.name;
  fail("it takes {} input{} ({}), but got {}", inputs.size(), inputs.size() == 1 ? "" : "s", names,
       count);
}

Lowered lower(const Call& call, const std::string& place, Environment& environment,
              const ir::Values& inputs, const Shape& output_shape) {
  environment.graph().origin = std::make_shared<const std::string>(place);
  try {
    return lower_checked(call, environment, inputs, output_shape);
  } catch (const Error& error) {
    rethrow_at(place, error);
  }
}

}  // namespace emmex::ops

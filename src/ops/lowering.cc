#include "ops/lowering.h"

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "ir/build.h"
#include "ir/math.h"
#include "ir/numerics.h"
#include "nn/precision.h"
#include "ops/inference.h"
#include "ops/limits.h"

namespace emmex::ops {
namespace {

// The size of the axis whose positions x holds, or 0 if it holds none.
Dim searched_size(ir::Value x) {
  while (x.node().as<ir::Reshape>() != nullptr) x = x.node().inputs[0];
  const ir::Node& node = x.node();
  if (const auto* p = node.as<ir::ArgReduce>()) return node.inputs[0].dim(p->axis);
  if (const auto* p = node.as<ir::Sort>()) return node.inputs[0].dim(p->axis);
  return 0;
}

// Type rules don't see shapes, so they can't tell when positions need a wider dtype.
// As in MXNet, the gradient of a result passes through its rounding to integers too.
ir::Value as_inferred(ir::Value x, DType dtype) {
  if (dtype == DType::kUnknown || dtype == x.dtype()) return x;
  dtype = nn::dtype_for_positions(dtype, searched_size(x));
  if (is_floating(dtype)) return cast(x, dtype);
  return with_gradient(cast(x, dtype), {x}, [](const ir::Values& in, ir::Value, ir::Value grad) {
    return ir::Values{cast(grad, in[0].dtype())};
  });
}

// Lowers the operator into a scratch graph. Its scalars are inputs there, so their values can't
// matter.
bool needs_float32(const Call& call, bool training, const std::vector<ir::Type>& inputs,
                   const ir::Type& output) {
  const auto is_short = [](const ir::Type& type) { return ir::is_16_bit_float(type.dtype); };
  if (!call.subgraphs.empty() || call.op->has_fixed_types ||
      (!is_short(output) && std::ranges::none_of(inputs, is_short)))
    return false;
  ir::Graph graph;
  for (const ir::Type& type : inputs) graph.add_input(type);
  Environment environment(graph, training, true);
  Inputs trial(call, environment, graph.inputs(), output);
  graph.outputs = call.op->lower(call.options.get(), trial);
  for (const Update& update : trial.updates()) graph.outputs.push_back(update.value);
  return nn::rounds_early(graph, inputs.size());
}

Lowered lower_checked(const Call& call, Environment& environment, ir::Values values,
                      const ir::Type& expected) {
  if (call.op->is_opaque()) fail("this operator can't be part of a Plan");
  std::vector<ir::Type> input_types;
  for (const ir::Value value : values) input_types.push_back(value.type());
  const std::vector<ir::Type> types = output_types(call, input_types, expected);
  ir::Type computed = types.empty() ? unknown_type() : types[0];
  if (needs_float32(call, environment.training(), input_types, computed)) {
    for (ir::Value& value : values) value = widened(value);
    if (ir::is_16_bit_float(computed.dtype)) computed.dtype = DType::kFloat32;
  }
  Inputs inputs(call, environment, std::move(values), computed);
  Lowered lowered = {call.op->lower(call.options.get(), inputs), inputs.updates()};
  for (auto& [input, value] : lowered.updates) value = cast(value, input_types[input].dtype);
  for (std::size_t i = 0; i < lowered.outputs.size(); ++i) {
    ir::Value& output = lowered.outputs[i];
    // The nodes inside a _CachedOp have already given its results their dtypes.
    if (!call.op->name.starts_with("_CachedOp")) output = as_inferred(output, types[i].dtype);
    check_limits(output.shape());
    if (i == 0 && !merged(expected.shape, output.shape()))
      fail("the result is {}, but must be {}", output.shape(), expected.shape);
    expect(merged(types[i].shape, output.shape()).has_value(),
           "an operator's lowering agrees with its rules");
  }
  return lowered;
}

}  // namespace

std::vector<ir::Type> output_types(const Call& call, const std::vector<ir::Type>& inputs,
                                   const ir::Type& expected) {
  check_input_count(call, inputs.size());
  std::vector<Shape> input_shapes;
  std::vector<DType> input_types;
  for (const auto& [dtype, shape] : inputs) {
    check_limits(shape);
    input_shapes.push_back(shape);
    input_types.push_back(dtype);
  }
  const int count = static_cast<int>(call.outputs().size());
  Shapes shapes(call, input_shapes, std::vector(count, Shape::unknown()));
  Types types(call, input_types, std::vector(count, DType::kUnknown));
  if (count > 0) {
    shapes.unify(shapes.output(), expected.shape);
    types.unify(types.output(), expected.dtype);
  }
  if (call.op->infer_shapes) infer(shapes);
  call.op->infer_types(call.options.get(), types);
  std::vector<ir::Type> outputs;
  outputs.reserve(count);
  for (int i = 0; i < count; ++i)
    outputs.push_back({types[types.output(i)], shapes[shapes.output(i)]});
  return outputs;
}

ir::Value Environment::scalar(int position, double value, DType dtype) {
  if (!feeds_scalars_) return ir::constant(graph_, {dtype, {}}, value);
  arguments_.push_back({position, dtype});
  return graph_.add_input({dtype, {}});
}

ir::Value Environment::constant(engine::Region region, ir::Type type) {
  arguments_.push_back({.constant = std::move(region)});
  return graph_.add_input(std::move(type));
}

ir::Value Environment::random_bits(ir::Type type) {
  if (!random_key_) {
    arguments_.emplace_back();
    random_key_ = graph_.add_input({DType::kUint64, {2}});
  }
  return ir::apply(ir::RandomBits{std::move(type), streams_++}, {random_key_});
}

ir::Value Inputs::scalar_at(std::ptrdiff_t offset_bytes, DType dtype, int item) {
  std::vector<double> scalars;
  for (const Param& param : call_.op->params) {
    const int position = static_cast<int>(scalars.size()) + item;
    param.append_scalars(call_.options.get(), scalars);
    if (param.offset_bytes != offset_bytes) continue;
    if (position >= std::ssize(scalars))
      fail("parameter '{}' needs at least {} items", param.name, item + 1);
    return environment_.scalar(position, scalars[position], dtype);
  }
  expect(false, "a scalar is declared at_launch");
  return {};
}

ir::Value Inputs::scalar(std::string_view name, DType dtype, int item) {
  const auto found = std::ranges::find(call_.op->params, name, &Param::name);
  expect(found != call_.op->params.end(), "a lowering names a parameter of its operator");
  return scalar_at(found->offset_bytes, dtype, item);
}

ir::Values Inputs::scalars(DType dtype) {
  ir::Values values;
  for (int position = 0; const double number : launch_scalars(call_)) {
    values.push_back(environment_.scalar(position++, number, dtype));
  }
  return values;
}

void Inputs::update(int input, ir::Value value) {
  updates_.push_back({input, cast(value, values_.at(input).dtype())});
}

// The Box-Muller transform.
ir::Value Inputs::normal(const Shape& shape, DType dtype) {
  const ir::Value radius = sqrt(-2 * log(1 - uniform(shape, dtype)));
  return radius * cos(uniform(shape, dtype) * (2 * std::numbers::pi));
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
              const ir::Values& inputs, const ir::Type& expected) {
  environment.graph().origin = std::make_shared<const std::string>(place);
  try {
    return lower_checked(call, environment, inputs, expected);
  } catch (const Error& error) {
    rethrow_at(place, error);
  }
}

}  // namespace emmex::ops

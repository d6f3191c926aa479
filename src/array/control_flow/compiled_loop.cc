#include "array/control_flow/compiled_loop.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/math.h"

namespace emmex::control_flow {
namespace {

using ir::Value;
using ir::Values;
using Parts = CompiledLoop::Parts;

struct Irregular {};

Values lowered(const Body& body, ops::Environment& environment, const Values& inputs) {
  const ops::Lowered results = body.program()->lower(
      environment, map_to_vector(body.places(), [&](int place) { return inputs[place]; }));
  if (!results.updates.empty()) throw Irregular();
  return results.outputs;
}

Value holds(const Body& condition, ops::Environment& environment, const Values& inputs) {
  const Value x = lowered(condition, environment, inputs)[0];
  if (x.shape().count() != 1) throw Irregular();
  return not_equal(reshape(stop_gradient(x), {}), 0);
}

// Takes the inputs of one step, and leaves the next states among them.
ir::LoopResults one_step(const Parts& p, ops::Environment& environment, Values inputs) {
  for (Value& item : std::span(inputs).first(p.sequence_count))
    item = reshape(item, ops::at_least_vector(item.shape()));
  const Values outputs = lowered(*p.body, environment, inputs);
  const auto first_state = outputs.end() - std::ssize(p.state_places);
  ir::LoopResults next = {{first_state, outputs.end()}, {outputs.begin(), first_state}};
  for (std::size_t i = 0; const int place : p.state_places) {
    if (next.states[i].type() != inputs[place].type()) throw Irregular();
    inputs[place] = next.states[i++];
  }
  if (p.condition)
    next.states.insert(next.states.begin(), holds(*p.condition, environment, inputs));
  return next;
}

bool draws_random_numbers(const Parts& p, bool training, const Values& inputs) {
  ir::Graph scratch;
  for (int i = 0; const Value x : inputs)
    scratch.add_input({x.dtype(), i++ < p.sequence_count ? x.shape().without(0) : x.shape()});
  ops::Environment environment(scratch, training, /*feeds_scalars=*/false);
  one_step(p, environment, scratch.inputs());
  return !environment.arguments().empty();
}

ops::Lowered lower_loop(const Parts& p, ops::Environment& environment, const Values& inputs) {
  ir::LoopInputs given = {.sequences = {inputs.begin(), inputs.begin() + p.sequence_count},
                          .captured = inputs};
  if (std::ranges::any_of(given.sequences, [](Value x) { return x.rank() == 0; }))
    throw Irregular();
  const Dim count = p.condition ? p.max_iterations : inputs[0].dim(0);
  if (p.condition) given.states.push_back(holds(*p.condition, environment, inputs));
  for (const int place : p.state_places) given.states.push_back(inputs[place]);
  // Each step has a key of its own, with which its gradient draws the same numbers again.
  const bool has_keys = draws_random_numbers(p, environment.training(), inputs);
  if (has_keys) given.sequences.push_back(environment.random_bits({DType::kUint64, {count, 2}}));
  const auto step = [&](const ir::LoopInputs& inner) {
    Values all = inner.captured;
    std::copy_n(inner.sequences.begin(), p.sequence_count, all.begin());
    for (auto state = inner.states.end() - std::ssize(p.state_places);
         const int place : p.state_places)
      all[place] = *state++;
    ops::Environment own(all[0].graph(), environment.training(), /*feeds_scalars=*/false);
    if (has_keys) own.use_random_key(inner.sequences.back());
    return one_step(p, own, all);
  };
  ir::LoopResults all = ir::loop(
      given, {.count = count, .gate = p.condition ? ir::Loop::Gate::kState : ir::Loop::Gate::kNone},
      step);
  all.rows.insert(all.rows.end(), all.states.end() - std::ssize(p.state_places), all.states.end());
  return {all.rows};
}

}  // namespace

CompiledLoop::CompiledLoop(Parts parts) : parts_(std::move(parts)) {
  is_irregular_ = parts_.body->program() == nullptr ||
                  (parts_.condition && parts_.condition->program() == nullptr) ||
                  std::ranges::any_of(parts_.state_places, [](int place) { return place < 0; });
  program_.emplace(
      [parts = parts_](ops::Environment& environment, const Values& inputs) {
        return lower_loop(parts, environment, inputs);
      },
      std::vector<bool>());
}

std::optional<std::vector<NDArray>> CompiledLoop::run(const ops::OpaqueInputs& in) const {
  // A gradient keeps the states of as many steps as the loop may take, and most may not be taken.
  constexpr double kMostUnusedBytes = 64 << 20;
  if (is_irregular_ || in.arrays.empty()) return std::nullopt;
  double state_bytes = sizeof(engine::RandomKey);
  if (std::ranges::count(in.wants_gradient, true) > 0) {
    for (const int place : parts_.state_places)
      state_bytes += static_cast<double>(in.arrays[place].size_bytes());
  }
  if (state_bytes * static_cast<double>(parts_.max_iterations) > kMostUnusedBytes)
    return std::nullopt;
  try {
    return emmex::run(*program_, in.arrays, {}, {.context = in.context, .training = in.training});
  } catch (const Irregular&) {
    is_irregular_ = true;
    return std::nullopt;
  }
}

}  // namespace emmex::control_flow

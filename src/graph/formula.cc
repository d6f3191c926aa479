#include "graph/formula.h"

#include "base/key.h"
#include "ops/registry.h"

namespace emmex::graph {
namespace {

const ir::Graph& primitives_in(const void* options) {
  return static_cast<const Formula*>(options)->primitives;
}

// It is in no registry, so no file can name it.
const ops::Operator& formula_operator() {
  static const auto* const op = new ops::Operator{
      .name = "formula",
      .has_fixed_types = true,
      .copy_options = [](const void*) { return std::shared_ptr<void>(); },
      .inputs =
          [](const void* p) {
            return ops::numbered_inputs("arg", std::ssize(primitives_in(p).inputs()));
          },
      .outputs =
          [](const void* p) { return ops::numbered_outputs(std::ssize(primitives_in(p).outputs)); },
      .infer_shapes =
          [](const void* p, ops::Shapes& s) {
            for (int i = 0; const ir::Value y : primitives_in(p).outputs)
              s.unify(s.output(i++), y.shape());
          },
      .infer_types =
          [](const void* p, ops::Types& t) {
            for (int i = 0; const ir::Value y : primitives_in(p).outputs)
              t.unify(t.output(i++), y.dtype());
          },
      .lower = [](const void* p,
                  ops::Inputs& in) { return inlined(primitives_in(p), in.graph(), in.values()); }};
  return *op;
}

}  // namespace

ops::Call call_of(std::shared_ptr<Formula> formula) {
  std::string& key = formula->key;
  const auto append = [&](const ir::Values& values) {
    append_to_key(key, values.size());
    for (const ir::Value value : values) append_to_key(key, value.id());
  };
  const std::string* origin = nullptr;
  for (const ir::Node& node : formula->primitives.nodes()) {
    // Errors name the origin, and it tells gradient rules apart, which have no description.
    if (node.origin && std::exchange(origin, node.origin.get()) != node.origin.get())
      key += *origin;
    key += describe(node.primitive);

    append(node.inputs);
  }
  append(formula->primitives.outputs);
  return {&formula_operator(), std::move(formula)};
}

const Formula* formula_of(const ops::Call& call) {
  return call.op == &formula_operator() ? static_cast<const Formula*>(call.options.get()) : nullptr;
}

bool passes_through(const ir::Node& node) {
  return node.as<ir::Broadcast>() != nullptr || node.as<ir::StopGradient>() != nullptr ||
         node.as<ir::CustomGradient>() != nullptr;
}

bool is_check(const ir::Node& node) {
  return node.as<ir::Host>() != nullptr && node.as<ir::Host>()->name.starts_with("check ");
}

}  // namespace emmex::graph

#pragma once

// Where a front end calls the functions of src/nn and src/ir on proxies.

#include "array/tracer/tracer.h"
#include "ops/layer_calls.h"

namespace emmex::tracer {

/// Turns proxies into values of a scratch graph, and what is computed from those back into proxies.
class LayerScope {
 public:
  /// With `has_lasting_tables`, the trace will run many times with the same tables of numbers.
  explicit LayerScope(Tracer& tracer, bool has_lasting_tables = false);

  ir::Graph& graph() { return graph_; }

  /// No value for no proxy.
  ir::Value value_of(const Proxy& proxy);
  /// The same, but with the primitives of up to `depth` small formulas behind it, to match a
  /// pattern.
  ir::Value expanded(const Proxy& proxy, int depth);
  /// Records the primitives behind the values as one formula. No proxy for no value.
  Proxies proxies_of(const ir::Values& values);

  /// Records one of MXNet's operators.
  ir::Values apply(const ops::Call& call, const ir::Values& inputs);
  template <class Options>
  ir::Value apply(op::Function<Options> function, const ir::Values& inputs,
                  std::type_identity_t<Options> options = {}) {
    return apply(ops::call_of(function, std::move(options), inputs.size()), inputs)[0];
  }
  /// A layer of src/nn: as MXNet's operator if that has the options, and else as primitives.
  template <class Options>
  ir::Value apply(ir::Value (*layer)(ir::Value, const Options&), ir::Value x,
                  const std::type_identity_t<Options>& options) {
    const std::optional<ops::Call> call = ops::call_for(options, x.type());
    return call ? apply(*call, {x})[0] : layer(x, options);
  }

 private:
  Tracer& tracer_;
  bool has_lasting_tables_;
  ir::Graph graph_;
  // By the id of a value.
  std::unordered_map<int, Proxy> proxies_;
  std::unordered_map<const Proxy::Slot*, ir::Value> values_;
};

/// The elements of a value that ir::table made; none for any other.
std::optional<NDArray> table_of(ir::Value value);

}  // namespace emmex::tracer

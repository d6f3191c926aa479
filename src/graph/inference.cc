#include "graph/inference.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/numpy_mode.h"
#include "base/parse.h"
#include "ops/inference.h"

namespace emmex::graph {
namespace {

// Applies each node's rule up to a fixed point. A node is visited again only when one of its
// entries changes, earliest node first, so that most conflicts show where the data meets them.
template <class Ports, class T>
class Solver {
 public:
  Solver(const NodeOrder& order, std::vector<T> values, void (*rule)(Ports&))
      : order_(order), rule_(rule), values_(std::move(values)), neighbours_(values_.size()) {
    for (const auto& node : order.nodes()) {
      if (node->is_variable()) continue;
      for (const int entry : entries_of(*node)) neighbours_[entry].push_back(order.index_of(*node));
      waiting_.insert(order.index_of(*node));
    }
  }

  const std::vector<T>& values() const { return values_; }

  void set(int entry, const T& value) {
    if (values_[entry] == value) return;
    values_[entry] = value;
    waiting_.insert(neighbours_[entry].begin(), neighbours_[entry].end());
  }

  void solve() {
    while (!waiting_.empty()) {
      const Node& node = *order_.nodes()[waiting_.extract(waiting_.begin()).value()];
      try {
        apply_rule(node);
      } catch (const Error& error) {
        rethrow_at(place_of(node), error);
      }
    }
  }

 private:
  std::vector<int> entries_of(const Node& node) const {
    std::vector<int> entries;
    entries.reserve(node.inputs.size());
    for (const Entry& input : node.inputs) entries.push_back(order_.entry_id(input));
    for (int i = 0, count = node.output_count(); i < count; ++i)
      entries.push_back(order_.entry_id(node, i));
    return entries;
  }

  void apply_rule(const Node& node) {
    const std::vector<int> entries = entries_of(node);
    std::vector<T> inputs;
    std::vector<T> outputs;
    for (const int entry : entries) {
      (inputs.size() < node.inputs.size() ? inputs : outputs).push_back(values_[entry]);
    }
    Ports ports(node.call, std::move(inputs), std::move(outputs));
    rule_(ports);
    for (int port = 0; port < ports.port_count(); ++port) {
      // One entry may be two of the node's inputs, and must keep what was inferred for the first.
      ports.unify(port, values_[entries[port]]);
      set(entries[port], ports[port]);
    }
  }

  const NodeOrder& order_;
  void (*rule_)(Ports&);
  std::vector<T> values_;
  std::vector<std::vector<int>> neighbours_;
  std::set<int> waiting_;
};

template <class T>
std::vector<T> by_position(const NodeOrder& order, const ByName<T>& known, const T& unknown) {
  std::vector<T> given;
  std::set<std::string_view> names;
  for (const Node* variable : order.variables()) {
    names.insert(variable->name);
    const auto found = known.find(variable->name);
    given.push_back(found == known.end() ? unknown : found->second);
  }
  for (const auto& [name, value] : known) {
    if (!names.contains(name)) fail("the symbol has no variable '{}'", name);
  }
  return given;
}

template <class T>
std::vector<T> starting_values(const NodeOrder& order, const std::vector<T>& given,
                               const T& unknown, const char* attribute,
                               T (*parse)(std::string_view)) {
  std::vector<T> values(order.entry_count(), unknown);
  for (std::size_t i = 0; const Node* variable : order.variables()) {
    T& value = values[order.entry_id(*variable, 0)] = given.at(i++);
    const auto noted = variable->attrs.find(attribute);
    try {
      if (value == unknown && noted != variable->attrs.end()) value = parse(noted->second);
    } catch (const Error& error) {
      rethrow_at(text("{}: {}", place_of(*variable), attribute), error);
    }
  }
  return values;
}

Shape parse_noted_shape(std::string_view text) { return from_frontend(parse_shape(text)); }

DType parse_noted_type(std::string_view text) {
  if (trimmed(text).find_first_not_of("-0123456789") != std::string_view::npos)
    return dtype_named(text);
  const std::int64_t code = std::clamp<std::int64_t>(parse_integer(text), -2, kDTypeCount);
  return code == -1 ? DType::kUnknown : dtype_from_code(static_cast<int>(code));
}

void infer_types(ops::Types& types) {
  types.call().op->infer_types(types.call().options.get(), types);
}

void require_known(const Entry& entry, const NodeOrder& order, const std::vector<Shape>& entries) {
  const Shape& shape = entries[order.entry_id(entry)];
  if (shape.is_known()) return;
  fail("the shapes given leave '{}' {}", name_of(entry),
       shape.has_rank() ? "at " + to_string(shape) : "unknown");
}

}  // namespace

std::vector<Shape> infer_entry_shapes(const NodeOrder& order, const std::vector<Shape>& given) {
  return infer_entry_shapes({}, order, given, {});
}

std::vector<Shape> infer_entry_shapes(const Symbol& symbol, const NodeOrder& order,
                                      const std::vector<Shape>& given,
                                      const std::vector<Shape>& outputs) {
  std::vector<Shape> shapes =
      starting_values(order, given, Shape::unknown(), "__shape__", parse_noted_shape);
  for (std::size_t i = 0; const Entry& head : symbol.heads()) {
    Shape& shape = shapes[order.entry_id(head)];
    shape = ops::merged(shape, outputs.at(i++)).value_or(shape);
  }
  Solver solver(order, std::move(shapes), ops::infer);
  solver.solve();
  return solver.values();
}

std::vector<Shape> infer_entry_shapes(const NodeOrder& order, const ByName<Shape>& known) {
  return infer_entry_shapes(order, by_position(order, known, Shape::unknown()));
}

std::vector<DType> infer_entry_types(const NodeOrder& order, const std::vector<DType>& given,
                                     DType fallback) {
  Solver solver(order,
                starting_values(order, given, DType::kUnknown, "__dtype__", parse_noted_type),
                infer_types);
  solver.solve();
  for (const Node* variable : order.variables()) {
    const int entry = order.entry_id(*variable, 0);
    if (solver.values()[entry] != DType::kUnknown) continue;
    solver.set(entry, fallback);
    solver.solve();
  }
  return solver.values();
}

std::vector<DType> infer_entry_types(const NodeOrder& order, const ByName<DType>& known,
                                     DType fallback) {
  return infer_entry_types(order, by_position(order, known, DType::kUnknown), fallback);
}

void require_known_variables(const NodeOrder& order, const std::vector<Shape>& entries) {
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) require_known({node}, order, entries);
  }
}

void require_known_shapes(const Symbol& symbol, const NodeOrder& order,
                          const std::vector<Shape>& entries) {
  require_known_variables(order, entries);
  for (const Entry& head : symbol.heads()) require_known(head, order, entries);
}

}  // namespace emmex::graph

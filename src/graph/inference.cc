#include "graph/inference.h"

#include <algorithm>
#include <queue>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/numpy_mode.h"
#include "base/parse.h"
#include "ops/inference.h"

namespace emmex::graph {
namespace {

bool is_known(const Shape& shape) { return shape.is_known(); }
bool is_known(DType dtype) { return dtype != DType::kUnknown; }

// Applies each node's rule up to a fixed point. A node is visited again only when one of its
// entries changes, earliest node first, so that most conflicts show where the data meets them.
template <class Ports, class T>
class Solver {
 public:
  Solver(const NodeOrder& order, std::vector<T> values, void (*rule)(Ports&))
      : order_(order),
        rule_(rule),
        values_(std::move(values)),
        first_port_(values_.size(), kNone),
        is_waiting_(order.nodes().size()) {
    for (int index = 0; const auto& node : order.nodes()) {
      node_starts_.push_back(static_cast<int>(ports_.size()));
      if (!node->is_variable()) {
        for (const Entry& input : node->inputs) add_port(index, order.entry_id(input));
        for (int i = 0, first = order.entry_id(*node, 0), count = node->output_count(); i < count;
             ++i)
          add_port(index, first + i);
        wake(index);
      }
      ++index;
    }
    node_starts_.push_back(static_cast<int>(ports_.size()));
  }

  const std::vector<T>& values() const { return values_; }
  std::vector<T> take_values() { return std::move(values_); }

  void set(int entry, const T& value, int settled_node = kNone) {
    if (values_[entry] == value) return;
    values_[entry] = value;
    for (int port = first_port_[entry]; port != kNone; port = ports_[port].next) {
      if (ports_[port].node != settled_node) wake(ports_[port].node);
    }
  }

  void solve() {
    while (!waiting_.empty()) {
      const int index = waiting_.top();
      waiting_.pop();
      is_waiting_[index] = false;
      try {
        apply_rule(index);
      } catch (const Error& error) {
        rethrow_at(place_of(*order_.nodes()[index]), error);
      }
    }
  }

 private:
  static constexpr int kNone = -1;

  struct Port {
    int node;
    int entry;
    /// Another port of that entry.
    int next;
  };

  void add_port(int node, int entry) {
    ports_.push_back(
        {node, entry, std::exchange(first_port_[entry], static_cast<int>(ports_.size()))});
  }

  void wake(int node) {
    if (!is_waiting_[node]) waiting_.push(node);
    is_waiting_[node] = true;
  }

  void apply_rule(int index) {
    const Node& node = *order_.nodes()[index];
    const std::span own(ports_.data() + node_starts_[index],
                        ports_.data() + node_starts_[index + 1]);
    std::vector<T> inputs;
    std::vector<T> outputs;
    inputs.reserve(own.size());
    for (const Port& port : own)
      (inputs.size() < node.inputs.size() ? inputs : outputs).push_back(values_[port.entry]);
    // A rule that has found all from its data has nothing to add.
    bool is_settled = !inputs.empty() && is_known(inputs[0]);
    Ports ports(node.call, std::move(inputs), std::move(outputs));
    rule_(ports);
    for (int port = 0; port < ports.port_count(); ++port)
      is_settled = is_settled && is_known(ports[port]);
    for (int port = 0; port < ports.port_count(); ++port) {
      // One entry may be two of the node's inputs, and must keep what was inferred for the first.
      ports.unify(port, values_[own[port].entry]);
      set(own[port].entry, ports[port], is_settled ? index : kNone);
    }
  }

  const NodeOrder& order_;
  void (*rule_)(Ports&);
  std::vector<T> values_;
  std::vector<Port> ports_;
  // For each node its first port, and for each entry one of its ports.
  std::vector<int> node_starts_;
  std::vector<int> first_port_;
  std::vector<bool> is_waiting_;
  std::priority_queue<int, std::vector<int>, std::greater<>> waiting_;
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
  return solver.take_values();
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
  return solver.take_values();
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

#include "passes/subgraph.h"

#include "base/error.h"
#include "graph/editing.h"
#include "graph/inference.h"

namespace emmex::passes {
namespace {

template <class T>
std::vector<T> ports_from(const ops::Ports<T>& ports, int first, int count) {
  std::vector<T> values;
  for (int port = first; port < first + count; ++port) values.push_back(ports[port]);
  return values;
}

template <class Ports, class T>
void tell(Ports& ports, const graph::NodeOrder& order, const std::vector<graph::Entry>& heads,
          const std::vector<T>& entries) {
  for (int port = 0; const graph::Node* variable : order.variables())
    ports.unify(port++, entries[order.entry_id(*variable, 0)]);
  for (int port = ports.output(); const graph::Entry& head : heads)
    ports.unify(port++, entries[order.entry_id(head)]);
}

}  // namespace

Subgraph::Subgraph(const Symbol& symbol)
    : symbol_(graph::deep_copy(symbol)), order_(symbol_), program_(symbol_) {
  if (symbol.heads().empty()) fail("its subgraph has no outputs");
  const std::vector<bool> is_weight = program_.weights();
  for (const graph::Node* variable : order_.variables()) {
    using enum ops::InputRole;
    const ops::InputRole role = is_weight[inputs_.size()] ? kWeight : kData;
    inputs_.push_back({variable->name, order_.is_auxiliary(*variable) ? kState : role});
  }
}

std::vector<ops::Output> Subgraph::outputs() const {
  std::vector<ops::Output> outputs;
  for (std::string& name : symbol_.outputs()) outputs.push_back({std::move(name)});
  return outputs;
}

void Subgraph::infer(ops::Shapes& shapes) const {
  tell(shapes, order_, symbol_.heads(),
       graph::infer_entry_shapes(symbol_, order_, ports_from(shapes, 0, input_count()),
                                 ports_from(shapes, shapes.output(), symbol_.output_count())));
}

void Subgraph::infer(ops::Types& types, bool of_outputs) const {
  tell(types, order_, of_outputs ? symbol_.heads() : std::vector<graph::Entry>(),
       graph::infer_entry_types(order_, ports_from(types, 0, input_count()), DType::kUnknown));
}

ir::Values Subgraph::lower(ops::Inputs& in) const {
  const ops::Lowered lowered = program_.lower(in.environment(), in.values());
  for (const auto& [input, value] : lowered.updates) in.update(input, value);
  return lowered.outputs;
}

std::shared_ptr<const Subgraph> only_subgraph(const std::vector<Symbol>& subgraphs) {
  if (subgraphs.size() != 1) fail("it takes one subgraph, but got {}", subgraphs.size());
  return std::make_shared<const Subgraph>(subgraphs[0]);
}

std::shared_ptr<void> parsed_options(const ops::Operator& op, const Attrs& attrs) {
  ops::Operator plain = op;
  plain.read_call = nullptr;
  return op.copy_options(ops::parse_call(plain, attrs, 0).options.get());
}

}  // namespace emmex::passes

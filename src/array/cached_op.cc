#include "array/cached_op.h"

#include <algorithm>

#include "array/sparse/dispatch.h"
#include "array/sparse/inference.h"
#include "array/sparse/parts.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/fork.h"
#include "graph/editing.h"

namespace emmex {
namespace {

using graph::Entry;
using graph::Node;

bool is_always_a_step(const std::shared_ptr<Node>& node) {
  return !node->is_variable() && (node->call.op->is_opaque() || sparse::makes_sparse(node->call));
}

LeafMutex& segments_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

}  // namespace

// The copy keeps later changes to the caller's nodes away from Plans that are compiled on demand.
CachedOp::CachedOp(const Symbol& symbol, Monitor monitor)
    : symbol_(graph::deep_copy(symbol)), order_(symbol_), monitor_(std::move(monitor)) {
  if (!monitor_.report && std::ranges::none_of(order_.nodes(), is_always_a_step))
    whole_.emplace(symbol_);
}

const CachedOp::Segments& CachedOp::segments_for(const std::vector<Storage>& inputs) const {
  {
    const std::scoped_lock lock(segments_mutex());
    if (const auto found = segments_.find(inputs); found != segments_.end()) return found->second;
  }
  Segments segments = make_segments(inputs);
  const std::scoped_lock lock(segments_mutex());
  return segments_.try_emplace(inputs, std::move(segments)).first->second;
}

CachedOp::Segments CachedOp::make_segments(const std::vector<Storage>& inputs) const {
  const auto& nodes = order_.nodes();
  const std::vector<Storage> storages = sparse::entry_storages(order_, inputs);
  const auto is_sparse = [&](const Entry& entry) {
    return storages[order_.entry_id(entry)] != Storage::kDense;
  };
  const std::vector<int> last_reader = last_readers();
  Segments segments;
  int first = 0;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (!is_always_a_step(nodes[index]) && std::ranges::none_of(nodes[index]->inputs, is_sparse))
      continue;
    add_segment(segments, std::exchange(first, index + 1), index, last_reader);
    Segment& segment = segments.emplace_back(Segment{.node = nodes[index].get()});
    for (const Entry& input : segment.node->inputs)
      segment.inputs.push_back(order_.entry_id(input));
    for (int i = 0; i < segment.node->call.visible_output_count(); ++i) {
      segment.outputs.push_back(order_.entry_id(*segment.node, i));
    }
  }
  add_segment(segments, first, static_cast<int>(nodes.size()), last_reader);
  return segments;
}

// For each entry, the last node that reads it; the caller and the monitor come after all nodes.
std::vector<int> CachedOp::last_readers() const {
  std::vector<int> last_reader(order_.entry_count(), -1);
  for (const auto& node : order_.nodes()) {
    for (const Entry& input : node->inputs)
      last_reader[order_.entry_id(input)] = order_.index_of(*node);
  }
  const Symbol shown = monitor_.report ? symbol_.internals() : symbol_;
  for (const Entry& head : shown.heads())
    last_reader[order_.entry_id(head)] = static_cast<int>(order_.nodes().size());
  return last_reader;
}

void CachedOp::add_segment(Segments& segments, int first_node, int end_node,
                           const std::vector<int>& last_reader) const {
  Segment segment;
  std::unordered_map<int, Entry> renamed;
  std::unordered_map<const Node*, int> entry_of_variable;
  std::vector<Entry> heads;
  for (int index = first_node; index < end_node; ++index) {
    const Node& node = *order_.nodes()[index];
    if (node.is_variable()) continue;
    std::vector<Entry> inputs;
    for (const Entry& input : node.inputs) {
      const auto [known, is_new] = renamed.try_emplace(order_.entry_id(input));
      if (is_new) {
        known->second = {graph::make_variable(graph::name_of(input), {})};
        entry_of_variable[known->second.node.get()] = known->first;
      }
      inputs.push_back(known->second);
    }
    const std::shared_ptr<Node> copy = graph::with_inputs(node, std::move(inputs));
    for (int i = 0, count = node.output_count(); i < count; ++i) {
      const int entry = order_.entry_id(node, i);
      renamed[entry] = {copy, i};
      if (last_reader[entry] < end_node) continue;
      heads.push_back({copy, i});
      segment.outputs.push_back(entry);
    }
  }
  if (heads.empty()) return;
  const Symbol symbol(std::move(heads));
  const graph::NodeOrder order(symbol);
  for (const Node* variable : order.variables())
    segment.inputs.push_back(entry_of_variable.at(variable));
  segment.program.emplace(symbol);
  segments.push_back(std::move(segment));
}

std::vector<NDArray> CachedOp::operator()(const std::vector<NDArray>& inputs,
                                          const std::vector<NDArray>& outputs,
                                          const RunOptions& options, States& states) const {
  if (inputs.size() != order_.variables().size()) {
    fail("the graph takes {} arrays, but got {}", order_.variables().size(), inputs.size());
  }
  if (whole_ && std::ranges::none_of(inputs, sparse::is_sparse) &&
      std::ranges::none_of(outputs, sparse::is_sparse))
    return run(*whole_, inputs, outputs, options);

  const Segments& segments = segments_for(map_to_vector(inputs, storage_of));
  std::vector<NDArray> entries(order_.entry_count());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    entries[order_.entry_id(*order_.variables()[i], 0)] = inputs[i];
  states.resize(segments.size());
  for (std::size_t number = 0; number < segments.size(); ++number) {
    const Segment& segment = segments[number];
    auto operands = map_to_vector(segment.inputs, [&](int entry) { return entries[entry]; });
    const std::vector<NDArray> results =
        segment.program ? run(*segment.program, std::move(operands), {}, options)
                        : run_operator(segment.node->call, graph::place_of(*segment.node), operands,
                                       {}, options, states[number]);
    for (std::size_t i = 0; i < segment.outputs.size(); ++i)
      entries[segment.outputs[i]] = results[i];
  }
  if (monitor_.report) report(entries);
  std::vector<NDArray> results;
  for (const Entry& head : symbol_.heads()) {
    const NDArray& result = entries[order_.entry_id(head)];
    results.push_back(head.node->is_variable() ? result.copy() : result);
  }
  return delivered(std::move(results), outputs);
}

void CachedOp::report(const std::vector<NDArray>& entries) const {
  for (const auto& node : order_.nodes()) {
    if (node->is_variable()) continue;
    const auto show = [&](const std::string& name, const Entry& entry) {
      const NDArray& array = entries[order_.entry_id(entry)];
      if (!array.is_none()) monitor_.report(name, *node, array.detach());
    };
    const std::vector<ops::Input> declared = node->call.inputs();
    for (std::size_t i = 0; monitor_.sees_inputs && i < declared.size(); ++i) {
      const Entry& input = node->inputs[i];
      if (monitor_.sees_variables && input.node->is_variable()) show(input.node->name, input);
      // MXNet's two activations don't tell monitors what their input is called.
      show(text("{}_{}", node->name,
                node->call.op->name.ends_with("Activation") ? "input0" : declared[i].name),
           input);
    }
    for (int i = 0; i < node->call.visible_output_count(); ++i)
      show(graph::name_of({node, i}), {node, i});
  }
}

}  // namespace emmex

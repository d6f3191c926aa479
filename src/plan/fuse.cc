// The pass that fuses elementwise ops and reductions, in three steps.
// 1. An elementwise value that only fusible nodes read is never stored, if it has one reader or is
//    cheap to compute again in each. Every other fusible node is a root.
// 2. A root joins the group of a root that it reads, or of one that reads the same array.
//    Every dependency leads to a higher level, which keeps the groups free of cycles.
// 3. Each group becomes a register program.

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Node;
using ir::Value;
using ir::Values;

// More instructions than this push a tile's registers out of the L1 cache.
constexpr int kMaxInstructions = 48;
// Computing a value again costs less than storing and loading it, up to about these.
constexpr int kMaxRepeatedInstructions = 4;
constexpr int kMaxRepeatedArrays = 2;

void add_once(Values& values, Value x) {
  if (std::ranges::find(values, x) == values.end()) values.push_back(x);
}

bool is_whole_array(Value x) {
  return !x.node().as<ir::Broadcast>() && !x.node().as<ir::Constant>();
}

// A fusible node with the unstored values under it.
struct Tree {
  Values leaves;
  int instructions = 1;
  bool has_transcendental = false;
  bool is_inlined = false;
};

std::vector<std::optional<Tree>> grow_trees(const ir::Graph& graph,
                                            const std::vector<const Node*>& nodes,
                                            const backend::Backend& backend) {
  std::vector<std::optional<Tree>> trees(graph.nodes().size());
  ir::ValueMap<bool> must_store(graph);
  ir::ValueMap<int> readers(graph);
  for (const Value output : graph.outputs) must_store[output] = true;
  for (const Node* node : nodes) {
    if (backend.can_fuse(*node)) trees[node->id].emplace();
    for (auto input = node->inputs.begin(); input != node->inputs.end(); ++input) {
      if (!trees[node->id]) must_store[*input] = true;
      if (std::find(node->inputs.begin(), input, *input) == input) ++readers[*input];
    }
  }
  for (const Node* node : nodes) {
    if (!trees[node->id]) continue;
    Tree& tree = *trees[node->id];
    tree.has_transcendental = node->as<ir::Map>() && ir::is_transcendental(node->as<ir::Map>()->op);
    for (const Value input : node->inputs) {
      const std::optional<Tree>& below = trees[input.node().id];
      if (below && below->is_inlined) {
        for (const Value leaf : below->leaves) add_once(tree.leaves, leaf);
        tree.instructions += below->instructions;
        tree.has_transcendental = tree.has_transcendental || below->has_transcendental;
      } else if (!input.node().as<ir::Constant>()) {
        add_once(tree.leaves, input);
      }
    }
    const bool is_cheap = !tree.has_transcendental &&
                          tree.instructions <= kMaxRepeatedInstructions &&
                          std::ranges::count_if(tree.leaves, is_whole_array) <= kMaxRepeatedArrays;
    tree.is_inlined = !node->as<ir::Reduce>() && !must_store[node->output()] &&
                      (readers[node->output()] == 1 || is_cheap) &&
                      tree.instructions < kMaxInstructions / 2;
  }
  return trees;
}

// What becomes one node: a group of roots, or a single node that is not fusible.
struct Unit {
  std::vector<const Node*> members;
  bool is_group = false;
  int instructions = 0;
  const ir::Axes* reduced_axes = nullptr;
  int level = 0;
  int unfinished_sources = 0;
  std::vector<int> readers;
};

class Fuser {
 public:
  Fuser(const ir::Graph& graph, const backend::Backend& backend)
      : graph_(graph),
        unit_of_(graph, kNone),
        last_reader_(graph, kNone),
        escapes_(graph),
        renamed_(graph) {
    const std::vector<const Node*> nodes = ir::live_nodes(graph);
    trees_ = grow_trees(graph, nodes, backend);
    for (const Value output : graph.outputs) escapes_[output] = true;
    for (const Node* node : nodes) {
      if (!trees_[node->id] || !trees_[node->id]->is_inlined) assign(*node);
    }
  }

  // Units go out as near to the old order as their dependencies allow, which keeps lifetimes short.
  GraphPointer emit() {
    auto target = std::make_unique<ir::Graph>();
    for (const Value input : graph_.inputs()) renamed_[input] = target->add_input(input.type());
    std::priority_queue<std::pair<int, int>> ready;
    const auto offer = [&](int unit) {
      if (units_[unit].unfinished_sources == 0)
        ready.emplace(-units_[unit].members.back()->id, unit);
    };
    for (int unit = 0; unit < std::ssize(units_); ++unit) offer(unit);
    while (!ready.empty()) {
      const Unit& unit = units_[ready.top().second];
      ready.pop();
      emit_unit(*target, unit);
      for (const int reader : unit.readers) {
        --units_[reader].unfinished_sources;
        offer(reader);
      }
    }
    target->outputs = renamed_.at(graph_.outputs);
    return target;
  }

 private:
  static constexpr int kNone = -1;

  int level_above(const Values& sources, int except) const {
    int level = 0;
    for (const Value source : sources) {
      const int unit = unit_of_[source];
      if (unit != kNone && unit != except) level = std::max(level, units_[unit].level + 1);
    }
    return level;
  }

  bool may_join(int unit, const Node& root, const Tree& tree) const {
    if (unit == kNone || !units_[unit].is_group) return false;
    const Unit& group = units_[unit];
    const auto* reduce = root.as<ir::Reduce>();
    return surely_equal(group.members[0]->inputs[0].shape(), root.inputs[0].shape()) &&
           group.instructions + tree.instructions <= kMaxInstructions &&
           (!reduce || !group.reduced_axes || *group.reduced_axes == reduce->axes) &&
           (group.readers.empty() || level_above(tree.leaves, unit) <= group.level);
  }

  int group_for(const Node& root, const Tree& tree) const {
    for (const auto* related : {&unit_of_, &last_reader_}) {
      for (const Value leaf : tree.leaves) {
        if (may_join((*related)[leaf], root, tree)) return (*related)[leaf];
      }
    }
    return kNone;
  }

  void assign(const Node& node) {
    const std::optional<Tree>& tree = trees_[node.id];
    const Values& sources = tree ? tree->leaves : node.inputs;
    int number = tree ? group_for(node, *tree) : kNone;
    if (number == kNone) {
      number = static_cast<int>(units_.size());
      units_.push_back({.is_group = tree.has_value()});
    }
    Unit& unit = units_[number];
    unit.members.push_back(&node);
    unit.level = std::max(unit.level, level_above(sources, number));
    if (tree) unit.instructions += tree->instructions;
    if (tree && node.as<ir::Reduce>()) unit.reduced_axes = &node.as<ir::Reduce>()->axes;
    for (const Value source : sources) {
      if (tree && is_whole_array(source)) last_reader_[source] = number;
      if (unit_of_[source] == kNone || unit_of_[source] == number) continue;
      escapes_[source] = true;
      units_[unit_of_[source]].readers.push_back(number);
      ++unit.unfinished_sources;
    }
    for (const Value output : node.outputs()) unit_of_[output] = number;
  }

  struct Assembly {
    int unit;
    ir::Fused program;
    Values inputs;
    std::unordered_map<int, int> register_of;
  };

  int register_for(Value x, Assembly& assembly) const {
    using Kind = ir::Fused::Instruction::Kind;
    const auto found = assembly.register_of.find(x.id());
    if (found != assembly.register_of.end()) return found->second;
    const Node& node = x.node();
    ir::Fused::Instruction instruction = {.dtype = x.dtype()};
    if (const auto* constant = node.as<ir::Constant>()) {
      instruction.kind = Kind::kConstant;
      instruction.constant = constant->value;
    } else if (unit_of_[x] == assembly.unit || (trees_[node.id] && trees_[node.id]->is_inlined)) {
      instruction.kind = node.as<ir::Map>() ? Kind::kMap : Kind::kCast;
      if (const auto* map = node.as<ir::Map>()) instruction.op = map->op;
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        instruction.operands[i] = register_for(node.inputs[i], assembly);
      }
    } else {
      instruction.operands[0] = static_cast<int>(assembly.inputs.size());
      assembly.inputs.push_back(renamed_[x]);
    }
    assembly.program.code.push_back(instruction);
    return assembly.register_of[x.id()] = static_cast<int>(assembly.program.code.size()) - 1;
  }

  void emit_unit(ir::Graph& target, const Unit& unit) {
    const Node& first = *unit.members[0];
    target.origin = first.origin;
    Values old_outputs = first.outputs();
    Values new_outputs;
    if (unit.is_group) {
      Assembly assembly = {unit_of_[first.output()], {.shape = first.inputs[0].shape()}};
      if (unit.reduced_axes != nullptr) assembly.program.axes = *unit.reduced_axes;
      old_outputs.clear();
      for (const Node* member : unit.members) {
        target.origin = joined(target.origin, member->origin);
        const auto* reduce = member->as<ir::Reduce>();
        const int source = register_for(reduce ? member->inputs[0] : member->output(), assembly);
        if (!escapes_[member->output()]) continue;
        assembly.program.results.push_back({source});
        if (reduce != nullptr) assembly.program.results.back().reduction = reduce->op;
        old_outputs.push_back(member->output());
      }
      new_outputs = target.add_node(std::move(assembly.program), std::move(assembly.inputs));
    } else {
      new_outputs = target.add_node(first.primitive, renamed_.at(first.inputs));
    }
    for (std::size_t i = 0; i < old_outputs.size(); ++i) renamed_[old_outputs[i]] = new_outputs[i];
  }

  const ir::Graph& graph_;
  std::vector<std::optional<Tree>> trees_;
  std::vector<Unit> units_;
  ir::ValueMap<int> unit_of_;
  ir::ValueMap<int> last_reader_;
  ir::ValueMap<bool> escapes_;
  ir::ValueMap<Value> renamed_;
};

}  // namespace

GraphPointer fuse(const ir::Graph& graph, const backend::Backend& backend) {
  return Fuser(graph, backend).emit();
}

}  // namespace emmex::plan

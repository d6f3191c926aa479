#include "interop/onnx/import/stages.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "base/error.h"

namespace emmex::onnx {
namespace {

// The inputs of each operator that its rule reads with NodeCall::known_integers or the like. One
// that is missing here is right all the same, but its stage is traced at every call.
const std::vector<int>& shaping_inputs(const Node& node) {
  static const ByName<std::vector<int>> table = {{"BlackmanWindow", {0}},
                                                 {"CenterCropPad", {1}},
                                                 {"ConstantOfShape", {0}},
                                                 {"CumProd", {1}},
                                                 {"CumSum", {1}},
                                                 {"Dropout", {1, 2}},
                                                 {"Expand", {1}},
                                                 {"HammingWindow", {0}},
                                                 {"HannWindow", {0}},
                                                 {"If", {0}},
                                                 {"Loop", {0, 1}},
                                                 {"OneHot", {1}},
                                                 {"Pad", {1, 3}},
                                                 {"Range", {0, 1, 2}},
                                                 {"Reduce", {1}},
                                                 {"Reshape", {1}},
                                                 {"Resize", {1, 2, 3}},
                                                 {"Slice", {1, 2, 3, 4}},
                                                 {"Split", {1}},
                                                 {"Squeeze", {1}},
                                                 {"Tile", {1}},
                                                 {"TopK", {1}},
                                                 {"Unsqueeze", {1}},
                                                 {"Upsample", {1}}};
  static const std::vector<int> none;
  const auto found = table.find(node.op.starts_with("Reduce") ? "Reduce" : node.op);
  return found != table.end() ? found->second : none;
}

bool selects(const Node& node) {
  return node.op == "NonZero" || node.op == "Compress" || node.op == "NonMaxSuppression";
}

bool reads_only_shapes(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

Names reads_of(const Node& node) {
  Names names = node.inputs;
  for (const auto& [name, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    const Names captured = captured_by(*attribute.graph);
    names.insert(names.end(), captured.begin(), captured.end());
  }
  std::erase(names, "");
  return names;
}

// Sets of cuts, each by a number. 0 is the empty one.
class CutSets {
 public:
  int new_cut() { return number_of({next_cut_++}); }

  int united(int a, int b) {
    // A longer set becomes one cut, which bounds the work.
    constexpr std::size_t kMostCuts = 256;
    if (a == b || a == 0 || b == 0) return std::max(a, b);
    std::vector<int> both;
    std::ranges::set_union(*sets_[a], *sets_[b], std::back_inserter(both));
    return both.size() > kMostCuts ? new_cut() : number_of(std::move(both));
  }

 private:
  int number_of(std::vector<int> cuts) {
    const auto [entry, is_new] =
        numbers_.try_emplace(std::move(cuts), static_cast<int>(sets_.size()));
    if (is_new) sets_.push_back(&entry->first);
    return entry->second;
  }

  std::map<std::vector<int>, int> numbers_;
  std::vector<const std::vector<int>*> sets_ = {nullptr};
  int next_cut_ = 0;
};

constexpr int kNoNode = -1;

// Ordered, so that a result is as variable as the most variable of its node's inputs.
enum class Source { kWeights, kShapes, kData };

struct Tensor {
  int producer = kNoNode;
  Source source = Source::kData;
  /// Whether a tracer can know its elements.
  bool is_known = false;
  int cuts = 0;
  /// The cut that waits for its elements, or 0.
  int own_cut = 0;
};

struct Placed {
  Node node;
  Names reads;
  int cuts = 0;
  bool is_eager = false;
  /// It reads only weights and constants, and is repeated in each stage that needs it.
  bool is_shared = false;
};

class Partition {
 public:
  Partition(const Graph& graph, const ByName<bool>& weights, const std::set<const Node*>& isolated)
      : graph_(graph) {
    for (const auto& [name, is_small] : weights)
      tensors_[name] = {.source = Source::kWeights, .is_known = is_small};
    for (const Node& node : graph.nodes) place(node, isolated.contains(&node));
  }

  std::vector<Stage> stages() {
    std::map<int, std::vector<int>> members;
    std::set<std::string> crossing;
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (nodes_[i].is_shared) continue;
      members[nodes_[i].cuts].push_back(i);
      for (const std::string& name : nodes_[i].reads) {
        const int producer = tensors_[name].producer;
        if (producer != kNoNode && nodes_[producer].cuts != nodes_[i].cuts) crossing.insert(name);
      }
    }
    for (const Port& output : graph_.outputs) {
      crossing.insert(output.name);
      const int producer = tensors_[output.name].producer;
      if (producer != kNoNode && nodes_[producer].is_shared) members[0].push_back(producer);
    }
    std::vector<Stage> stages;
    for (const int cuts : ordered(members)) stages.push_back(stage_of(members[cuts], crossing));
    return stages;
  }

 private:
  bool joins_selections(const Node& node) {
    constexpr std::size_t kFewest = 8;
    if (node.op != "Concat") return false;
    std::set<int> cuts;
    for (const std::string& name : node.inputs) {
      if (const auto found = tensors_.find(name); found != tensors_.end())
        cuts.insert(found->second.cuts);
    }
    return cuts.size() >= kFewest;
  }

  void place(const Node& node, bool is_isolated) {
    Placed placed = {node, reads_of(node), 0,
                     is_isolated || selects(node) || joins_selections(node)};
    // Exporters repeat a NonZero for each tensor that its mask selects from.
    if (node.op == "NonZero" && node.inputs.size() == 1 && node.outputs.size() == 1) {
      const auto [first, is_new] = selections_.try_emplace(node.inputs[0], node.outputs[0]);
      if (!is_new)
        placed = {{"Identity", {first->second}, node.outputs, node.attributes, node.name},
                  {first->second}};
    }
    Tensor result = {static_cast<int>(nodes_.size()), Source::kWeights, true};
    for (const std::string& name : placed.reads) {
      const Tensor& input = tensors_[name];
      placed.cuts = sets_.united(placed.cuts, input.cuts);
      result.source = std::max(result.source, input.source);
      result.is_known &= input.is_known;
    }
    for (const int index : shaping_inputs(node)) {
      if (index >= std::ssize(node.inputs) || node.inputs[index].empty()) continue;
      Tensor& input = tensors_[node.inputs[index]];
      if (input.is_known || input.producer == kNoNode) continue;
      if (input.own_cut == 0) input.own_cut = sets_.new_cut();
      placed.cuts = sets_.united(placed.cuts, input.own_cut);
      nodes_[input.producer].is_shared = false;
    }
    if (reads_only_shapes(node))
      result = {result.producer, std::min(result.source, Source::kShapes), true};
    if (placed.is_eager) {
      placed.cuts = sets_.united(placed.cuts, sets_.new_cut());
      result = {result.producer};
    }
    result.cuts = placed.is_eager ? sets_.united(placed.cuts, sets_.new_cut()) : placed.cuts;
    placed.is_shared = result.source == Source::kWeights && result.cuts == 0;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      if (!tensors_.try_emplace(name, result).second)
        fail("'{}' is defined twice, or read before it is defined", name);
    }
    nodes_.push_back(std::move(placed));
  }

  // Each stage comes as early as those that it reads allow.
  std::vector<int> ordered(const std::map<int, std::vector<int>>& members) {
    std::map<int, std::set<int>> readers;
    std::map<int, int> unfinished;
    for (const auto& [cuts, indices] : members) {
      for (const int index : indices) {
        for (const std::string& name : nodes_[index].reads) {
          const int producer = tensors_[name].producer;
          if (producer == kNoNode || nodes_[producer].cuts == cuts ||
              !members.contains(nodes_[producer].cuts))
            continue;
          if (readers[nodes_[producer].cuts].insert(cuts).second) ++unfinished[cuts];
        }
      }
    }
    std::vector<int> order;
    for (const int cuts : members | std::views::keys) {
      if (unfinished[cuts] == 0) order.push_back(cuts);
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
      for (const int reader : readers[order[i]]) {
        if (--unfinished[reader] == 0) order.push_back(reader);
      }
    }
    expect(order.size() == members.size(), "stages have no cycle");
    return order;
  }

  Stage stage_of(const std::vector<int>& members, const std::set<std::string>& crossing) {
    Stage stage = {.is_eager = nodes_[members[0]].is_eager};
    const std::set<int> own(members.begin(), members.end());
    std::set<int> all = own;
    std::set<std::string> inputs;
    std::set<std::string> inspected;
    // From the last node to the first, as the shared ones join.
    for (auto index = all.rbegin(); index != all.rend(); ++index) {
      const Placed& placed = nodes_[*index];
      for (const std::string& name : placed.reads) {
        const int producer = tensors_[name].producer;
        if (producer != kNoNode && nodes_[producer].is_shared) all.insert(producer);
        if (!all.contains(producer)) inputs.insert(name);
      }
      const Node& node = placed.node;
      if (!reads_only_shapes(node) &&
          std::ranges::any_of(node.outputs, [&](auto& name) { return inspected.contains(name); }))
        inspected.insert(placed.reads.begin(), placed.reads.end());
      for (const int input : shaping_inputs(node)) {
        if (input < std::ssize(node.inputs)) inspected.insert(node.inputs[input]);
      }
    }
    for (const int index : all) {
      stage.graph.nodes.push_back(nodes_[index].node);
      for (const std::string& name : nodes_[index].reads) {
        if (inputs.erase(name) == 0) continue;
        stage.graph.inputs.push_back({name});
        stage.is_inspected.push_back(inspected.contains(name));
      }
      for (const std::string& name : nodes_[index].node.outputs) {
        if (own.contains(index) && crossing.contains(name)) stage.graph.outputs.push_back({name});
      }
    }
    return stage;
  }

  const Graph& graph_;
  CutSets sets_;
  std::unordered_map<std::string, Tensor> tensors_;
  std::vector<Placed> nodes_;
  ByName<std::string> selections_;
};

}  // namespace

Names captured_by(const Graph& graph) {
  std::set<std::string> defined;
  std::set<std::string> captured;
  const auto read = [&](const std::string& name) {
    if (!defined.contains(name)) captured.insert(name);
  };
  for (const Port& input : graph.inputs) defined.insert(input.name);
  for (const Initializer& given : graph.initializers) defined.insert(given.name);
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(reads_of(node), read);
    defined.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Port& output : graph.outputs) read(output.name);
  return {captured.begin(), captured.end()};
}

std::vector<Stage> stages_of(const Graph& graph, const ByName<bool>& weights,
                             const std::set<const Node*>& isolated) {
  return Partition(graph, weights, isolated).stages();
}

}  // namespace emmex::onnx

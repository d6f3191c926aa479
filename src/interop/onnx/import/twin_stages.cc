#include "interop/onnx/import/twin_stages.h"

#include <unordered_map>

#include "array/state.h"
#include "base/error.h"
#include "base/key.h"
#include "interop/onnx/import/known_values.h"

namespace emmex::onnx {
namespace {

// An error in a shared stage can't name its node exactly, which a few twins aren't worth.
constexpr std::size_t kFewestTwins = 8;

// Whether it is a well-formed ConstantOfShape with a value.
bool has_filler(const Node& node) {
  const auto value = node.attributes.find("value");
  return node.op == "ConstantOfShape" && node.inputs.size() == 1 && node.attributes.size() == 1 &&
         value != node.attributes.end() && !value->second.tensor.is_none() &&
         value->second.tensor.size() == 1;
}

void append_list(std::string& key, const auto& items) {
  append_to_key(key, items.size());
  for (const auto item : items) append_to_key(key, item);
}

// Returns false for one that is too large to compare.
bool append_attribute(std::string& key, const Attribute& attribute) {
  append_to_key(key, attribute.kind);
  append_list(key, attribute.integers);
  append_list(key, attribute.reals);
  append_list(key, attribute.reference);
  append_to_key(key, attribute.texts.size());
  for (const std::string& each : attribute.texts) append_list(key, each);
  const NDArray& tensor = attribute.tensor;
  if (tensor.is_none()) return attribute.graph == nullptr;
  if (!KnownValues::is_small(tensor.shape())) return false;
  append_to_key(key, tensor.dtype());
  append_to_key(key, tensor.shape());
  append_list(key, bytes_of(tensor));
  return true;
}

// Equal for twins; none for a stage that has no Program to share.
std::optional<std::string> structure_of(const Stage& stage, const ByName<bool>& weights) {
  if (stage.is_eager) return std::nullopt;
  std::string key;
  std::unordered_map<std::string_view, std::size_t> numbers = {{"", 0}};
  const auto append_name = [&](const std::string& name) {
    append_to_key(key, numbers.try_emplace(name, numbers.size()).first->second);
  };
  append_list(key, stage.is_inspected);
  for (const Port& input : stage.graph.inputs) {
    append_name(input.name);
    append_to_key(key, weights.contains(input.name));
  }
  append_to_key(key, stage.graph.nodes.size());
  for (const Node& node : stage.graph.nodes) {
    append_list(key, node.op);
    for (const Names* names : {&node.inputs, &node.outputs}) {
      append_to_key(key, names->size());
      std::ranges::for_each(*names, append_name);
    }
    const bool is_filled = has_filler(node);
    append_to_key(key, is_filled ? node.attributes.at("value").tensor.dtype() : DType::kUnknown);
    if (is_filled) continue;
    append_to_key(key, node.attributes.size());
    for (const auto& [name, attribute] : node.attributes) {
      append_list(key, name);
      if (!append_attribute(key, attribute)) return std::nullopt;
    }
  }
  for (const Port& output : stage.graph.outputs) append_name(output.name);
  return key;
}

// Makes a ConstantOfShape take its value from a further input.
void add_filler_input(Stage& stage, Node& node) {
  // The NUL keeps it apart from the model's names.
  const std::string filler = text("{}{}", '\0', stage.graph.inputs.size());
  stage.graph.inputs.push_back({filler});
  stage.is_inspected.push_back(false);
  node = {"Expand", {filler, node.inputs[0]}, node.outputs, {}, node.name};
}

void share(const std::vector<Stage>& stages, const std::vector<std::size_t>& members,
           std::vector<Twin>& twins) {
  Stage& shared = twins[members[0]].shared.emplace(stages[members[0]]);
  for (const std::size_t member : members) twins[member].first = members[0];
  for (std::size_t i = 0; i < shared.graph.nodes.size(); ++i) {
    Node& node = shared.graph.nodes[i];
    node.name = text("{} (or one of {} like it)",
                     node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name,
                     members.size() - 1);
    if (!has_filler(node)) continue;
    const auto filler_of = [&](std::size_t member) {
      return stages[member].graph.nodes[i].attributes.at("value").tensor;
    };
    const auto is_as_first = [&](std::size_t member) {
      return bytes_of(filler_of(member)) == bytes_of(filler_of(members[0]));
    };
    // One that they all have may be part of a shape.
    if (std::ranges::all_of(members, is_as_first)) continue;
    add_filler_input(shared, node);
    for (const std::size_t member : members)
      twins[member].fillers.push_back(filler_of(member).view({}));
  }
}

}  // namespace

std::vector<Twin> twins_among(const std::vector<Stage>& stages, const ByName<bool>& weights) {
  std::vector<Twin> twins(stages.size());
  std::unordered_map<std::string, std::vector<std::size_t>> by_structure;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    twins[i].first = i;
    if (stages.size() < kFewestTwins) continue;
    if (auto key = structure_of(stages[i], weights)) by_structure[*std::move(key)].push_back(i);
  }
  for (const auto& [key, members] : by_structure) {
    if (members.size() >= kFewestTwins) share(stages, members, twins);
  }
  return twins;
}

}  // namespace emmex::onnx

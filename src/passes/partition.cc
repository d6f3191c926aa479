#include "passes/partition.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"

namespace emmex::passes {
namespace {

using Group = std::set<int>;

class Grouping {
 public:
  Grouping(const Topology& topology, Partitioner& partitioner)
      : topology_(topology), partitioner_(partitioner), group_of_(topology.nodes().size(), kNone) {
    for (int seed = 0; seed < std::ssize(group_of_); ++seed) {
      // A group that had to drop its seed may be followed by one that keeps it.
      while (is_free(seed) && partitioner.starts(seed)) {
        Group group = without_cycles(grown_from(seed));
        if (group.empty()) break;
        for (const int member : group) group_of_[member] = static_cast<int>(groups_.size());
        groups_.push_back(std::move(group));
      }
    }
  }

  const std::vector<Group>& groups() const { return groups_; }

 private:
  static constexpr int kNone = -1;

  const Node& node_at(int index) const { return *topology_.nodes()[index]; }
  bool is_free(int index) const {
    return group_of_[index] == kNone && !node_at(index).is_variable();
  }

  Group grown_from(int seed) const {
    std::vector<int> members = {seed};
    Group found = {seed};
    for (std::size_t next = 0; next < members.size(); ++next) {
      const int member = members[next];
      const auto offer = [&](const Node& neighbour, bool (Partitioner::*takes)(int, int)) {
        const int index = topology_.index_of(neighbour);
        if (!is_free(index) || found.contains(index) || !(partitioner_.*takes)(member, index))
          return;
        found.insert(index);
        members.push_back(index);
      };
      for (const Entry& input : node_at(member).inputs)
        offer(*input.node, &Partitioner::takes_input);
      for (const NodePointer& reader : topology_.readers_of(node_at(member)))
        offer(*reader, &Partitioner::takes_reader);
    }
    Group kept;
    for (const int member : partitioner_.kept_of({found.begin(), found.end()})) {
      if (!found.contains(member))
        fail("a partitioner kept node {}, which it hadn't chosen", member);
      kept.insert(member);
    }
    return kept;
  }

  // Drops all that depends on the group through a node outside it. An earlier group is one node.
  Group without_cycles(Group group) const {
    std::vector<bool> is_behind(group_of_.size());
    std::vector<int> waiting;
    const auto reach = [&](int index) {
      if (!is_behind[index]) waiting.push_back(index);
      is_behind[index] = true;
    };
    for (const int member : group) {
      for (const NodePointer& reader : topology_.readers_of(node_at(member))) {
        if (!group.contains(topology_.index_of(*reader))) reach(topology_.index_of(*reader));
      }
    }
    std::vector<bool> is_group_behind(groups_.size());
    while (!waiting.empty()) {
      const int index = waiting.back();
      waiting.pop_back();
      group.erase(index);
      for (const NodePointer& reader : topology_.readers_of(node_at(index)))
        reach(topology_.index_of(*reader));
      const int earlier = group_of_[index];
      if (earlier == kNone || is_group_behind[earlier]) continue;
      is_group_behind[earlier] = true;
      std::ranges::for_each(groups_[earlier], reach);
    }
    return group;
  }

  const Topology& topology_;
  Partitioner& partitioner_;
  std::vector<int> group_of_;
  std::vector<Group> groups_;
};

// What other nodes or the caller read of the group, in the graph's order.
Entries outputs_of(const Topology& topology, const Group& group) {
  std::map<int, Entry> outputs;
  const auto note = [&](const Entries& entries) {
    for (const Entry& entry : entries) {
      if (group.contains(topology.index_of(*entry.node))) outputs[topology.entry_id(entry)] = entry;
    }
  };
  note(topology.symbol().heads());
  for (const int member : group) {
    for (const NodePointer& reader : topology.readers_of(*topology.nodes()[member])) {
      if (!group.contains(topology.index_of(*reader))) note(reader->inputs);
    }
  }
  return map_to_vector(std::views::values(outputs));
}

class CachedOpPartitioner final : public Partitioner {
 public:
  CachedOpPartitioner(const Topology& topology, std::function<bool(const Node&)> is_wanted)
      : topology_(topology), is_wanted_(std::move(is_wanted)) {}

  bool starts(int node) override { return is_wanted_(*topology_.nodes()[node]); }
  NodePointer node_for(const Excerpt& excerpt, int number) override {
    return new_node("_CachedOp", text("_CachedOp{}", number), {}, excerpt.inputs, {excerpt.symbol});
  }

 private:
  const Topology& topology_;
  std::function<bool(const Node&)> is_wanted_;
};

}  // namespace

Symbol partitioned(const Topology& topology, Partitioner& partitioner, bool shares_inputs) {
  const Grouping grouping(topology, partitioner);
  std::vector<Replacement> replacements;
  for (int number = 0; const Group& group : grouping.groups()) {
    const auto members = map_to_vector(group, [&](int member) { return topology.nodes()[member]; });
    const Entries outputs = outputs_of(topology, group);
    if (auto node = partitioner.node_for(excerpt_of(members, outputs, shares_inputs), number++))
      replacements.push_back({std::move(node), outputs});
  }
  return with_replacements(topology, replacements);
}

Symbol partitioned(const Symbol& symbol, const std::function<bool(const Node&)>& is_wanted,
                   bool shares_inputs) {
  const Topology topology(symbol);
  CachedOpPartitioner partitioner(topology, is_wanted);
  return partitioned(topology, partitioner, shares_inputs);
}

}  // namespace emmex::passes

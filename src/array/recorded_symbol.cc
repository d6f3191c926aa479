// The tape as a Symbol.

#include "array/recorded_symbol.h"

#include <map>

#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"

namespace emmex::autograd {
namespace {

class Replayer {
 public:
  explicit Replayer(FunctionRef<Symbol(const NDArray&)> variable_for)
      : variable_for_(variable_for) {}

  // Nodes wait on a stack of our own, since a tape may be deeper than the thread's.
  graph::Entry replay(const NDArray& head) {
    std::vector<const TapeNode*> path;
    const auto is_pending = [&](const NDArray& array) {
      const TapeNode* const node = array.state().history.node.get();
      return node != nullptr && node->is_operation() && !outputs_.contains(node);
    };
    if (is_pending(head)) path.push_back(head.state().history.node.get());
    while (!path.empty()) {
      const TapeNode& node = *path.back();
      const auto pending = std::ranges::find_if(node.inputs, is_pending);
      if (pending != node.inputs.end()) {
        path.push_back(pending->state().history.node.get());
        continue;
      }
      outputs_[&node] =
          node.replay(map_to_vector(node.inputs, [&](const NDArray& x) { return entry_of(x); }));
      path.pop_back();
    }
    return entry_of(head);
  }

 private:
  graph::Entry entry_of(const NDArray& array) {
    const auto& [node, index] = array.state().history;
    if (const auto found = outputs_.find(node.get()); found != outputs_.end())
      return found->second.at(index);
    const engine::Region& region = array.state().region;
    graph::Entry& variable =
        variables_[{region.buffer->id(), region.offset_bytes, to_string(array.shape())}];
    if (variable.node == nullptr) variable = variable_for_(array).heads()[0];
    return variable;
  }

  FunctionRef<Symbol(const NDArray&)> variable_for_;
  std::map<const TapeNode*, std::vector<graph::Entry>> outputs_;
  std::map<std::tuple<std::uint64_t, std::size_t, std::string>, graph::Entry> variables_;
};

}  // namespace

Symbol recorded_symbol(const NDArray& array) {
  if (!has_history(array))
    fail("the array has no history: compute it from a variable while recording");
  int count = 0;
  return recorded_symbol(
      {array}, [&](const NDArray& /*leaf*/) { return Symbol::variable(text("var{}", count++)); });
}

Symbol recorded_symbol(const std::vector<NDArray>& heads,
                       FunctionRef<Symbol(const NDArray&)> variable_for) {
  Replayer replayer(variable_for);
  return Symbol(map_to_vector(heads, [&](const NDArray& head) { return replayer.replay(head); }));
}

}  // namespace emmex::autograd

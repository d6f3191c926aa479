#include "emmex/autograd.h"

#include <map>
#include <unordered_map>

#include "array/tape.h"
#include "base/error.h"
#include "emmex/ops/elementwise.h"

namespace emmex::autograd {
namespace {

using Place = std::pair<const TapeNode*, int>;

Place place_of(const NDArray& array) {
  return {array.state().history.node.get(), array.state().history.index};
}

NDArray head_gradient(const NDArray& head, const BackwardOptions& options, std::size_t number) {
  if (options.head_gradients.empty() || options.head_gradients[number].is_none()) {
    return NDArray::ones(head.shape(), head.dtype(), head.context());
  }
  const NDArray& given = options.head_gradients[number];
  if (given.state().type != head.state().type) {
    fail("head {} is {} {}, but its gradient is {} {}", number, head.dtype(), head.shape(),
         given.dtype(), given.shape());
  }
  return given;
}

// Visits each node once all its users have sent their gradients.
class BackwardPass {
 public:
  BackwardPass(const std::vector<NDArray>& heads, const BackwardOptions& options)
      : heads_(heads), options_(options), scope_(options.create_graph, is_training()) {
    if (!options.head_gradients.empty() && options.head_gradients.size() != heads.size()) {
      fail("there are {} heads, but {} head gradients", heads.size(),
           options.head_gradients.size());
    }
    count_uses();
    for (std::size_t i = 0; i < heads.size(); ++i)
      seeds_.push_back(head_gradient(heads[i], options, i));
  }

  bool reaches(const NDArray& array) const { return uses_.contains(place_of(array).first); }

  void write_to_variables() {
    writes_variables_ = true;
    propagate();
  }

  std::vector<NDArray> collect(const std::vector<NDArray>& wanted) {
    for (const NDArray& array : wanted) collected_.try_emplace(place_of(array));
    propagate();
    std::vector<NDArray> results;
    for (const NDArray& array : wanted) results.push_back(collected_[place_of(array)].copy());
    return results;
  }

 private:
  struct Uses {
    int total = 0;
    int waiting = 0;
  };

  void count_uses() {
    std::vector<const TapeNode*> unvisited;
    const auto use = [&](const TapeNode* node) {
      if (node == nullptr) return;
      ++uses_[node].waiting;
      if (++uses_[node].total == 1) unvisited.push_back(node);
    };
    for (const NDArray& head : heads_) {
      if (place_of(head).first == nullptr) {
        fail(
            "the array has no history to differentiate: call attach_grad on a variable, and "
            "compute from it while recording");
      }
      use(place_of(head).first);
    }
    while (!unvisited.empty()) {
      const TapeNode* const node = unvisited.back();
      unvisited.pop_back();
      if (!node->is_variable() && !node->recording) {
        fail("an earlier backward pass has freed this graph; give that pass retain_graph");
      }
      for (const NDArray& input : node->inputs) use(place_of(input).first);
    }
  }

  void send(const NDArray& to, const NDArray& gradient) {
    NDArray& total = totals_[place_of(to)];
    total = total.is_none() ? gradient : op::elemwise_add(total, gradient);
    if (--uses_[place_of(to).first].waiting == 0) ready_.push_back(to.state().history.node);
  }

  NDArray take_total(const TapeNode& node, int output) {
    auto entry = totals_.extract({&node, output});
    NDArray total = entry.empty() ? NDArray() : std::move(entry.mapped());
    if (const auto wanted = collected_.find({&node, output}); wanted != collected_.end()) {
      if (total.is_none()) total = zeros_for(node, output);
      wanted->second = total;
    }
    return total;
  }

  static NDArray zeros_for(const TapeNode& node, int output) {
    const ir::Type& type = node.recording->executable->output_types()[output];
    return NDArray::zeros(type.shape, type.dtype, node.inputs[0].context());
  }

  void propagate() {
    for (std::size_t i = 0; i < heads_.size(); ++i) send(heads_[i], seeds_[i]);
    while (!ready_.empty()) {
      const std::shared_ptr<TapeNode> node = std::move(ready_.back());
      ready_.pop_back();
      if (node->is_variable()) {
        deliver(*node, take_total(*node, 0));
      } else {
        pass_through(*node);
        if (!options_.retain_graph && !options_.create_graph) node->free();
      }
    }
  }

  void deliver(const TapeNode& variable, const NDArray& total) const {
    const NDArray& target = variable.gradient;
    if (!writes_variables_ || variable.request == GradReq::kNull ||
        &total.state() == &target.state())
      return;
    if (variable.request == GradReq::kAdd) {
      op::elemwise_add.into(target, {target, total});
    } else {
      total.copy_to(target);
    }
  }

  // A variable with one use gets its gradient straight from that use's Plan.
  NDArray target_for(const NDArray& input) const {
    const TapeNode& node = *place_of(input).first;
    const bool is_direct =
        writes_variables_ && node.request == GradReq::kWrite && uses_.at(&node).total == 1;
    return is_direct ? node.gradient
                     : NDArray::empty(input.shape(), input.dtype(), input.context());
  }

  void pass_through(const TapeNode& node) {
    const Recording& recording = *node.recording;
    std::vector<NDArray> arriving;
    for (int i = 0; i < std::ssize(recording.executable->output_types()); ++i) {
      const NDArray total = take_total(node, i);
      arriving.push_back(total.is_none() ? zeros_for(node, i) : total);
    }
    std::vector<bool> is_tracked;
    std::vector<NDArray> tracked;
    for (const NDArray& input : node.inputs) {
      is_tracked.push_back(place_of(input).first != nullptr);
      if (is_tracked.back()) tracked.push_back(input);
    }
    std::vector<NDArray> leaving;
    if (options_.create_graph) {
      arriving.insert(arriving.begin(), node.inputs.begin(), node.inputs.end());
      leaving = run(recording.program.gradient(is_tracked), arriving, {}, recording.options);
    } else {
      for (const NDArray& input : tracked) leaving.push_back(target_for(input));
      recording.executable->backward(recording.saved, regions_of(arriving), regions_of(leaving));
    }
    for (std::size_t i = 0; i < tracked.size(); ++i) send(tracked[i], leaving[i]);
  }

  const std::vector<NDArray>& heads_;
  const BackwardOptions& options_;
  Scope scope_;
  std::vector<NDArray> seeds_;
  bool writes_variables_ = false;
  std::unordered_map<const TapeNode*, Uses> uses_;
  std::map<Place, NDArray> totals_;
  std::map<Place, NDArray> collected_;
  std::vector<std::shared_ptr<TapeNode>> ready_;
};

}  // namespace

void backward(const std::vector<NDArray>& heads, const BackwardOptions& options) {
  // An attached gradient with history would own its own variable, and neither would be freed.
  if (options.create_graph) fail("create_graph needs autograd::gradients, not backward");
  BackwardPass(heads, options).write_to_variables();
}

std::vector<NDArray> gradients(const std::vector<NDArray>& heads,
                               const std::vector<NDArray>& variables,
                               const BackwardOptions& options) {
  BackwardPass pass(heads, options);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (!pass.reaches(variables[i])) fail("the heads were not computed from variable {}", i);
  }
  return pass.collect(variables);
}

}  // namespace emmex::autograd

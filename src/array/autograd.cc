// The backward pass over the tape.

#include "emmex/autograd.h"

#include <map>
#include <unordered_map>

#include "array/invoke.h"
#include "array/sparse/entries.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/profiler.h"
#include "emmex/ops/elementwise.h"

namespace emmex::autograd {
namespace {

using Place = std::pair<const TapeNode*, int>;

Place place_of(const NDArray& array) {
  return {array.state().history.node.get(), array.state().history.index};
}

[[noreturn]] void fail_freed() {
  fail("an earlier backward pass has freed this graph; give that pass retain_graph");
}

// Visits each node once all its users have sent their gradients.
class BackwardPass {
 public:
  BackwardPass(const std::vector<NDArray>& heads, const BackwardOptions& options)
      : options_(options), scope_(options.create_graph, is_training()) {
    if (!options.head_gradients.empty() && options.head_gradients.size() != heads.size()) {
      fail("there are {} heads, but {} head gradients", heads.size(),
           options.head_gradients.size());
    }
    // A head without history is a constant, beside the others.
    for (std::size_t i = 0; i < heads.size(); ++i) {
      if (!has_history(heads[i])) continue;
      heads_.push_back(heads[i]);
      seeds_.push_back(head_gradient(
          heads[i], options.head_gradients.empty() ? NDArray() : options.head_gradients[i], i));
    }
    if (heads_.empty()) {
      if (!heads.empty() && place_of(heads[0]).first != nullptr) fail_freed();
      fail(
          "the array has no history to differentiate: call attach_grad on a variable, and compute "
          "from it while recording");
    }
    count_uses();
  }

  bool reaches(const NDArray& array) const { return uses_.contains(place_of(array).first); }

  void write_to_variables() {
    writes_variables_ = true;
    propagate();
  }

  void stop_copying() { stops_copying_ = true; }

  std::vector<NDArray> collect(const std::vector<NDArray>& wanted) {
    for (const NDArray& array : wanted) collected_.try_emplace(place_of(array));
    propagate();
    return map_to_vector(wanted, [&](const NDArray& x) { return collected_[place_of(x)].copy(); });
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
    for (const NDArray& head : heads_) use(place_of(head).first);
    while (!unvisited.empty()) {
      const TapeNode* const node = unvisited.back();
      unvisited.pop_back();
      if (!node->is_variable() && !node->is_operation()) fail_freed();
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
    const ir::Type& type = node.output_types[output];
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
        if (stops_copying_) node->stop_copying();
      }
    }
  }

  void deliver(TapeNode& variable, const NDArray& total) const {
    if (!writes_variables_) return;
    variable.was_passed_over = variable.request == GradReq::kNull;
    if (variable.was_passed_over) return;
    const NDArray& target = variable.gradient;
    variable.has_fresh_gradient = true;
    if (&total.state() == &target.state()) return;
    if (variable.request == GradReq::kAdd) {
      op::elemwise_add.into(target, {target, total.as_type(target.dtype())});
    } else {
      total.copy_to(target);
    }
  }

  // A variable with one use gets its gradient straight from that use's Plan.
  NDArray target_for(const NDArray& input) const {
    const TapeNode& node = *place_of(input).first;
    const bool is_direct = writes_variables_ && node.request == GradReq::kWrite &&
                           uses_.at(&node).total == 1 && !sparse::is_sparse(node.gradient) &&
                           node.gradient.dtype() == input.dtype();
    return is_direct ? node.gradient
                     : NDArray::empty(input.shape(), input.dtype(), input.context());
  }

  std::vector<NDArray> through_program(const TapeNode& node, std::vector<NDArray> arriving,
                                       const std::vector<bool>& is_tracked) const {
    const Recording& recording = *node.recording;
    std::vector<NDArray> leaving;
    if (options_.create_graph) {
      arriving.insert(arriving.begin(), node.inputs.begin(), node.inputs.end());
      node.saved.while_restored([&] {
        leaving = run(recording.program.gradient(is_tracked), arriving, {}, recording.options);
      });
      return leaving;
    }
    for (std::size_t i = 0; i < is_tracked.size(); ++i) {
      if (is_tracked[i]) leaving.push_back(target_for(node.inputs[i]));
    }
    recording.executable->backward(recording.saved, regions_of(arriving), regions_of(leaving));
    return leaving;
  }

  std::vector<NDArray> through_opaque(const TapeNode& node, const std::vector<NDArray>& arriving,
                                      const std::vector<bool>& is_tracked) const {
    const ops::OpaqueBackward& backward = node.opaque->backward;
    if (backward && options_.create_graph && !node.opaque->is_differentiable) {
      fail(ErrorKind::kNotImplemented,
           "create_graph is not supported through a custom operator or function, sparse arrays, or "
           "a result whose shape depends on the data");
    }
    std::vector<NDArray> all(is_tracked.size());
    std::optional<profiler::CompositeOperator> profiled;
    if (const ops::Call& call = node.opaque->call; is_composite(call, node.opaque->takes_sparse))
      profiled.emplace(profiler::kImperative, "_backward_", call.op->name);
    if (backward) node.saved.while_restored([&] { all = backward(arriving, is_training()); });
    std::vector<NDArray> leaving;
    for (std::size_t i = 0; i < is_tracked.size(); ++i) {
      if (!is_tracked[i]) continue;
      const NDArray& input = node.inputs[i];
      leaving.push_back(all[i].is_none() ? sparse::zeros(storage_of(input), input.shape(),
                                                         input.dtype(), input.context())
                                         : all[i]);
    }
    return leaving;
  }

  void pass_through(const TapeNode& node) {
    std::vector<NDArray> arriving;
    for (int i = 0; i < std::ssize(node.output_types); ++i) {
      const NDArray total = take_total(node, i);
      arriving.push_back(total.is_none() ? zeros_for(node, i) : total);
      if (node.observers.contains(i)) deliver(*node.observers.at(i), arriving[i]);
      if (sparse::is_sparse(arriving[i]) && !(node.opaque && node.opaque->takes_sparse))
        arriving[i] = sparse::converted(total, Storage::kDense);
    }
    const std::vector<bool> is_tracked =
        map_to_vector(node.inputs, [](const NDArray& x) { return place_of(x).first != nullptr; });
    const std::vector<NDArray> leaving =
        node.recording ? through_program(node, std::move(arriving), is_tracked)
                       : through_opaque(node, arriving, is_tracked);
    for (std::size_t i = 0, next = 0; i < is_tracked.size(); ++i) {
      if (is_tracked[i]) send(node.inputs[i], leaving[next++]);
    }
  }

  std::vector<NDArray> heads_;
  const BackwardOptions& options_;
  Scope scope_;
  std::vector<NDArray> seeds_;
  bool writes_variables_ = false;
  bool stops_copying_ = false;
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

void backward_retaining_until_write(const std::vector<NDArray>& heads,
                                    std::vector<NDArray> head_gradients) {
  const BackwardOptions options = {std::move(head_gradients), true};
  BackwardPass pass(heads, options);
  pass.stop_copying();
  pass.write_to_variables();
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

#include "array/tape.h"

#include <utility>

#include "base/error.h"
#include "base/release.h"
#include "emmex/autograd.h"

namespace emmex::autograd {
namespace {

thread_local bool recording_mode = false;
thread_local bool training_mode = false;

TapeNode& enter(const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs) {
  expect(!outputs.empty(), "an operation on the tape has outputs");
  const auto node = std::make_shared<TapeNode>();
  for (const NDArray& input : inputs) {
    node->inputs.push_back(has_history(input)
                               ? NDArray(std::make_shared<NDArray::State>(input.state()))
                               : input.detach());
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    node->output_types.push_back(outputs[i].state().type);
    outputs[i].state().history = {node, i};
  }
  return *node;
}

}  // namespace

bool is_recording() { return recording_mode; }
bool is_training() { return training_mode; }
bool set_recording(bool recording) { return std::exchange(recording_mode, recording); }
bool set_training(bool training) { return std::exchange(training_mode, training); }

Scope::Scope(bool recording, bool training)
    : was_recording_(set_recording(recording)), was_training_(set_training(training)) {}

Scope::~Scope() {
  recording_mode = was_recording_;
  training_mode = was_training_;
}

void TapeNode::free() {
  for (const NDArray& input : inputs) release_flat(std::move(input.state().history.node));
  inputs.clear();
  saved = {};
  recording.reset();
  opaque.reset();
}

void TapeNode::stop_copying() {
  saved.stop_copying();
  if (recording) recording->saved.stop_copying();
}

std::vector<graph::Entry> TapeNode::replay(std::vector<graph::Entry> operands) const {
  if (recording) return recording->program.replay(std::move(operands));
  if (opaque->call.op == nullptr) fail("a function of the host language can't become a Symbol");
  return graph::outputs_of(graph::make_node(opaque->call, std::move(operands)));
}

bool has_history(const NDArray& array) {
  const TapeNode* const node = array.state().history.node.get();
  return node != nullptr && (node->is_variable() || node->is_operation());
}

void record(Recording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs) {
  TapeNode& node = enter(inputs, outputs);
  std::vector<NDArray> needed;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (recording.executable->gradients_depend_on(i)) needed.push_back(node.inputs[i]);
  }
  node.saved = SavedArrays(needed);
  node.recording = std::move(recording);
}

void record(OpaqueRecording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs) {
  TapeNode& node = enter(inputs, outputs);
  node.saved = SavedArrays(std::exchange(recording.saved, {}));
  node.opaque = std::move(recording);
}

void mark_variable(const NDArray& array, const NDArray& gradient, GradReq request) {
  if (gradient.shape() != array.shape())
    fail("the variable is {}, but its gradient is {}", array.shape(), gradient.shape());
  auto variable = std::make_shared<TapeNode>();
  variable->gradient = gradient.detach();
  variable->request = request;
  array.state().history = {std::move(variable)};
}

void retain_gradient(const NDArray& array, const NDArray& gradient, GradReq request) {
  const auto& [node, index] = array.state().history;
  if (node == nullptr || !node->is_operation()) return mark_variable(array, gradient, request);
  const NDArray observer = array.detach();
  mark_variable(observer, gradient, request);
  node->observers[index] = observer.state().history.node;
}

void drop_gradient(const NDArray& array) {
  TapeNode* const variable = variable_of(array);
  if (variable == nullptr) fail("the array has no gradient attached");
  variable->request = GradReq::kNull;
  variable->was_passed_over = true;
  array.state().history.node->observers.erase(array.state().history.index);
}

TapeNode* variable_of(const NDArray& array) {
  const auto& [node, index] = array.state().history;
  if (node == nullptr || node->is_variable()) return node.get();
  const auto observer = node->observers.find(index);
  return observer == node->observers.end() ? nullptr : observer->second.get();
}

NDArray head_gradient(const NDArray& head, const NDArray& given, std::size_t number) {
  if (given.is_none()) return NDArray::ones(head.shape(), head.dtype(), head.context());
  if (given.size() != head.size())
    fail("output {} is {}, but its gradient is {}", number, head.shape(), given.shape());
  return (given.shape() == head.shape() ? given : given.view(head.shape())).as_type(head.dtype());
}

}  // namespace emmex::autograd

#include "array/tape.h"

#include <utility>

#include "base/release.h"
#include "emmex/autograd.h"

namespace emmex::autograd {
namespace {

thread_local bool recording_mode = false;
thread_local bool training_mode = false;

}  // namespace

bool is_recording() { return recording_mode; }
bool is_training() { return training_mode; }

Scope::Scope(bool recording, bool training)
    : was_recording_(std::exchange(recording_mode, recording)),
      was_training_(std::exchange(training_mode, training)) {}

Scope::~Scope() {
  recording_mode = was_recording_;
  training_mode = was_training_;
}

void TapeNode::free() {
  for (const NDArray& input : inputs) release_flat(std::move(input.state().history.node));
  inputs.clear();
  recording.reset();
}

void record(Recording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs) {
  const auto node = std::make_shared<TapeNode>();
  node->recording = std::move(recording);
  for (const NDArray& input : inputs) {
    node->inputs.emplace_back(std::make_shared<NDArray::State>(input.state()));
  }
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i].state().history = {node, i};
}

}  // namespace emmex::autograd

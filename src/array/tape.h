#pragma once

// The tape is the graph of what was recorded; arrays keep their part of it alive.

#include <map>
#include <optional>

#include "array/invoke.h"
#include "array/saved_arrays.h"
#include "graph/node.h"

namespace emmex::autograd {

/// A Program's forward pass that has run, as its backward pass needs it.
struct Recording {
  graph::Program program;
  std::shared_ptr<const graph::Executable> executable;
  RunOptions options;
  engine::Snapshot saved;
};

/// The record of an operation that no Plan holds, with its own backward function.
struct OpaqueRecording {
  ops::OpaqueBackward backward;
  /// Has no operator for a function of the host language.
  ops::Call call{};
  /// Whether the gradients that arrive may be sparse.
  bool takes_sparse = false;
  /// Whether `backward` is made of operators that the tape can record in turn.
  bool is_differentiable = false;
  /// As in ops::OpaqueResult. The tape doesn't keep the handles.
  std::vector<NDArray> saved{};
};

/// A variable, a recorded operation, or an operation that a backward pass has freed.
struct TapeNode {
  std::optional<Recording> recording;
  std::optional<OpaqueRecording> opaque;
  /// Handles of the tape's own, with the history that the inputs had then.
  std::vector<NDArray> inputs;
  std::vector<ir::Type> output_types;
  /// What an opaque operation reads; else the inputs from which higher orders compute it again.
  SavedArrays saved;

  /// Variables that get the gradients of some outputs, which also flow on.
  std::map<int, std::shared_ptr<TapeNode>> observers;

  // A variable's.
  NDArray gradient;
  GradReq request = GradReq::kNull;
  /// Set by a backward pass; Gluon's Trainer clears it, to notice a gradient that is used twice.
  bool has_fresh_gradient = false;
  /// Whether a backward pass has found its request kNull. MXNet then shows no gradient.
  bool was_passed_over = false;

  TapeNode() = default;
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;
  ~TapeNode() { free(); }

  bool is_variable() const { return !gradient.is_none(); }
  bool is_operation() const { return recording || opaque; }
  void free();
  /// See engine::Snapshot::stop_copying.
  void stop_copying();
  /// The operation as nodes of a graph.
  std::vector<graph::Entry> replay(std::vector<graph::Entry> operands) const;
};

/// As in MXNet, a result whose operation has been freed counts as a constant.
bool has_history(const NDArray& array);

// Each makes the operation the history of its outputs.
void record(Recording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs);
void record(OpaqueRecording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs);

/// Cuts the array's history off, and has backward passes send its gradient to `gradient`.
void mark_variable(const NDArray& array, const NDArray& gradient, GradReq request);

/// Like mark_variable(), but the result of a recorded operation keeps its history, as it does in
/// MXNet 2.0.
void retain_gradient(const NDArray& array, const NDArray& gradient, GradReq request);
/// Undoes either.
void drop_gradient(const NDArray& array);
/// The node that holds the array's attached gradient, or null.
TapeNode* variable_of(const NDArray& array);

/// A backward pass that retains the graph, but not at the price of a copy: the next pass throws if
/// an array that it needs has been written since this one.
void backward_retaining_until_write(const std::vector<NDArray>& heads,
                                    std::vector<NDArray> head_gradients);

/// `given` in the head's dtype, or ones if it is none; `number` is for the error.
NDArray head_gradient(const NDArray& head, const NDArray& given, std::size_t number);

/// What the array was computed by; the arrays that it started from are variables.
Symbol recorded_symbol(const NDArray& array);

// Each sets this thread's mode, and returns the one before.
bool set_recording(bool recording);
bool set_training(bool training);

}  // namespace emmex::autograd

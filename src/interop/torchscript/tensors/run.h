#pragma once

// One call into a script: its trace, and the arrays that it borrows and writes back.

#include <unordered_map>

#include "array/tracer/layer_scope.h"
#include "interop/torchscript/tensors/tensor.h"

namespace emmex::torchscript {

/// The tensor work of one call from C++ into a module. It is its thread's current one while it
/// lives.
class Run {
 public:
  enum class Purpose {
    kCompute,
    /// The work stays pending, to become a graph, and no array may change.
    kCapture,
  };

  explicit Run(Purpose purpose);
  ~Run();
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  static Run& current();
  /// Tells the current Run, if there is one, which operator the script has reached.
  static void note_operator(std::string_view name);
  std::string_view operator_name() const { return operator_name_; }
  bool is_capturing() const { return purpose_ == Purpose::kCapture; }
  /// Has the recorded work run in training mode, for the dropout of a recurrent layer.
  void require_training() { options_.training = true; }

  /// What a script's `no_grad` sets. Gradients also need the thread to record.
  bool allows_gradients = true;

  Proxies add(const ops::Call& call, const Proxies& inputs);
  /// Submits the recorded work if it has at least that many operations, to keep Plans small.
  void flush_beyond(std::size_t operations);
  /// Submits what the proxy needs.
  NDArray compute(const Proxy& proxy);

  /// The same tensor each time for one array; throws for a value that is no tensor.
  Tensor tensor_of(const IValue& value);
  /// Throws if a write to that array would not reach all that share its elements.
  void check_writable(const NDArray& array);
  /// Notes that a container or an object may now hold a Tensor.
  void note_stored_tensor() { has_stored_tensor_ = true; }

  /// Submits the recorded work and the writes to arrays, and replaces every Tensor in `values`
  /// and in `module` by an array.
  void settle(IValue& values, IValue module);
  /// The same after an error. If that fails too, the module's Tensors become None.
  void abandon(IValue module);

 private:
  struct Borrowed {
    Tensor tensor;
    /// The array's own elements, until the first write.
    Proxy original;
    bool is_written = false;
    /// Whether a backward pass may read the array.
    bool is_recorded = false;
  };

  void flush();
  Borrowed& borrow(const NDArray& array);
  void write_back();

  Purpose purpose_;
  Run* outer_;
  std::string_view operator_name_;
  tracer::Tracer tracer_;
  RunOptions options_ = {.allows_tf32_matmul = false};
  std::vector<Borrowed> borrowed_;
  std::unordered_multimap<const void*, std::size_t> borrowed_by_buffer_;
  bool has_stored_tensor_ = false;
};

/// Has scripts refuse to write to either array while the other lives: they are copies of what
/// shares memory in PyTorch. With one array twice, it can never be written to.
void forbid_writes(const NDArray& a, const NDArray& b);

}  // namespace emmex::torchscript

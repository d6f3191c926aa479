#pragma once

// Whole layers that a device's library has one call for, such as cuDNN's RNN. Each is an ir::Host
// node that only a back end which offers it ever sees; elsewhere the layer is made of primitives.

#include <variant>

#include "base/function_ref.h"
#include "ir/primitives.h"

namespace emmex::backend {

class Backend;

/// The unscaled FFT of (rows, length, 2), whose last axis has real and imaginary parts.
struct Fourier {
  bool is_inverse = false;
};

/// An RNN. Takes (steps, batch, inputs), MXNet's flat parameter vector, the initial hidden states
/// and an LSTM's initial cells. Returns the outputs and the final states.
struct Recurrent {
  enum class Cell { kRelu, kTanh, kLstm, kGru };
  Cell cell = Cell::kLstm;
  std::int64_t layers = 1;
  bool is_bidirectional = false;
};

/// softmax(scale * query * key') * value, each as (batch, heads, steps, width).
struct Attention {
  double scale = 1;
};

struct Routine {
  std::variant<Fourier, Recurrent, Attention> kind;

  /// Throws, as the host has no such call.
  void operator()(ir::HostArrays in, ir::HostArrays out) const;
};

/// The routine that a primitive is, or null.
const Routine* routine_of(const ir::Primitive& primitive);
ir::Values apply(const Routine& routine, const ir::Values& inputs);

/// While it lives, the operators that this thread lowers may use that back end's routines.
class LoweringFor {
 public:
  LoweringFor(const Backend& backend, bool is_differentiated);
  LoweringFor(const LoweringFor&) = delete;
  LoweringFor& operator=(const LoweringFor&) = delete;
  ~LoweringFor();

  /// Whether the present back end has it. A recurrent layer's gradient needs the values of all its
  /// steps, so that routine serves only where none is wanted.
  static bool offers(const Routine& routine, const ir::Values& inputs);

 private:
  const Backend& backend_;
  bool is_differentiated_;
  const LoweringFor* outer_;
};

/// The routine's results, with the gradients of `composed`, which returns the same from primitives.
ir::Values apply(const Routine& routine, const ir::Values& inputs,
                 const std::function<ir::Values(const ir::Values&)>& composed);

}  // namespace emmex::backend

#pragma once

// Executor, which runs a Symbol forward and backward on bound arrays.

#include <memory>
#include <vector>

#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex {

/// An array that a backward pass writes or adds to.
struct Gradient {
  NDArray array;
  GradReq request = GradReq::kWrite;
};

/// A Symbol bound to arrays. It reads them anew on each pass, so write into them between passes.
/// One thread at a time may use an Executor; several Executors may share arrays.
class Executor {
 public:
  /// Binds `arrays` (every argument and auxiliary state) and the gradients that are wanted.
  Executor(const Symbol& symbol, ByName<NDArray> arrays, ByName<Gradient> gradients = {});

  /// Binds `given`, and zeros of the inferred shapes and types for all other variables.
  /// Those other arguments get gradients too, unless `request` is kNull.
  static Executor simple_bind(const Symbol& symbol, ByName<NDArray> given,
                              GradReq request = GradReq::kWrite);

  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// Submits the forward pass and returns outputs(). Training updates the auxiliary states.
  const std::vector<NDArray>& forward(bool training = false);
  /// Submits the backward pass of the last forward pass; head gradients default to ones.
  void backward(const std::vector<NDArray>& head_gradients = {});

  /// The arrays that every forward pass overwrites.
  const std::vector<NDArray>& outputs() const;
  /// The bound arguments and auxiliary states.
  const ByName<NDArray>& arrays() const;
  const ByName<Gradient>& gradients() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace emmex

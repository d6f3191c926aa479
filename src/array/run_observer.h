#pragma once

// Lets a tracer see the work that autograd doesn't record.

#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "emmex/ndarray.h"

namespace emmex {

/// While it lives, it is shown the inputs and outputs of each Program that this thread runs.
class RunObserver {
 public:
  using Arrays = const std::vector<NDArray>&;

  explicit RunObserver(FunctionRef<void(Arrays inputs, Arrays outputs)> see)
      : see_(see), outer_(std::exchange(innermost(), this)) {}
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  ~RunObserver() { innermost() = outer_; }

  static void show(Arrays inputs, Arrays outputs) {
    for (const RunObserver* each = innermost(); each != nullptr; each = each->outer_)
      each->see_(inputs, outputs);
  }

 private:
  static const RunObserver*& innermost() {
    thread_local const RunObserver* observer = nullptr;
    return observer;
  }

  FunctionRef<void(Arrays, Arrays)> see_;
  const RunObserver* outer_;
};

}  // namespace emmex

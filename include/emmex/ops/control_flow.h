#pragma once

// Loops and branches. With arrays they run now; with symbols they become one node that holds its
// bodies as graphs. A body may use any other tensor that it captures.

#include <cstdint>
#include <functional>
#include <vector>

#include "emmex/function.h"

namespace emmex::op {

template <Tensor T>
struct Step {
  /// Those of all steps are stacked along a new first axis.
  std::vector<T> outputs;
  std::vector<T> states;
};

// Each exists for NDArray and for Symbol; name the type, as in `foreach<Symbol>(...)`.

/// Calls the body on each index of the first axis of `data`, with the states of the step before.
template <Tensor T>
Step<T> foreach (
    const std::function<Step<T>(const std::vector<T>& items, const std::vector<T>& states)>& body,
    const std::vector<T>& data, const std::vector<T>& states);

/// Calls the body while the condition's only element isn't zero. The outputs are filled up with
/// zeros to `max_iterations`.
template <Tensor T>
Step<T> while_loop(const std::function<T(const std::vector<T>& states)>& condition,
                   const std::function<Step<T>(const std::vector<T>& states)>& body,
                   const std::vector<T>& states, std::int64_t max_iterations);

/// The results of the first branch if the condition's only element isn't zero, else of the second.
template <Tensor T>
std::vector<T> cond(const T& condition, const std::function<std::vector<T>()>& then_branch,
                    const std::function<std::vector<T>()>& else_branch);

}  // namespace emmex::op

#pragma once

// Static analysis of the code that a method can reach: what it calls, and what is unsupported.

#include <set>

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// What is on any branch of the code that a method can reach.
struct Survey {
  std::set<std::string> missing_operators;
  /// The calls of a module itself, which mean its `forward`.
  std::set<const Expression*> module_calls;
  /// The first place that PyTorch's loader would refuse, if one is known.
  struct Obstacle {
    const SourceFile* source;
    std::size_t offset;
    const char* what;
  };
  std::optional<Obstacle> obstacle;
};

/// Searches all the code that a method can reach.
Survey survey_of(Object& module, std::string_view method);

}  // namespace emmex::torchscript

#pragma once

// MXNet 2.0 changed the results of a few operators without renaming them. A call through the C API
// of 2.0 gets those results, and any other gets 1.9's; docs/compatibility.md lists them.

namespace emmex {

/// Whether the call that this thread is in came through the C API of 2.0.
bool follows_mxnet_2();

/// Lasts for one call, or gives a thread of ours the version of the call that it works for.
class GenerationScope {
 public:
  explicit GenerationScope(bool is_mxnet_2);
  GenerationScope(const GenerationScope&) = delete;
  GenerationScope& operator=(const GenerationScope&) = delete;
  ~GenerationScope();

 private:
  bool was_mxnet_2_;
};

}  // namespace emmex

#pragma once

// A limit on the depth of recursion.

namespace emmex {

/// Counts one level of a recursion whose depth an input decides, and throws before the thread's
/// stack would run out. `what` completes "... nested too deeply".
class Nesting {
 public:
  explicit Nesting(const char* what);
  ~Nesting();
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
};

}  // namespace emmex

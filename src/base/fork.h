#pragma once

// What keeps the library usable on both sides of a fork().

#include <mutex>

namespace emmex {

struct ForkHooks {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
};

/// `before` runs while every LeafMutex is still free, and the other two once they are free again.
void on_fork(ForkHooks hooks);

/// A mutex that no thread holds across a fork. Under it, take no other lock and run no caller's
/// code. It must never be destroyed.
class LeafMutex : public std::mutex {
 public:
  LeafMutex();
};

}  // namespace emmex

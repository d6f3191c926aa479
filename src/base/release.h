#pragma once

// Frees long chains of shared pointers without recursion.

#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace emmex {

/// Drops a reference from inside a destructor of T without recursing, so that a chain of a million
/// nodes is freed on a small stack.
template <class T>
void release_flat(std::shared_ptr<T> link) {
  thread_local std::vector<std::shared_ptr<T>>* backlog = nullptr;
  if (backlog != nullptr) {
    try {
      backlog->push_back(std::move(link));
    } catch (const std::bad_alloc&) {
      link.reset();  // One level deeper is better than an exception in a destructor.
    }
    return;
  }
  std::vector<std::shared_ptr<T>> waiting;
  backlog = &waiting;
  link.reset();
  while (!waiting.empty()) {
    link = std::move(waiting.back());
    waiting.pop_back();
    link.reset();
  }
  backlog = nullptr;
}

}  // namespace emmex

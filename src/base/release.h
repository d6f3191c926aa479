#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace emmex {

/// Drops a reference from inside a destructor of T without recursing, so that a chain of a million
/// nodes is freed on a small stack.
template <class T>
void release_flat(std::shared_ptr<T> link) {
  thread_local std::vector<std::shared_ptr<T>>* backlog = nullptr;
  if (backlog != nullptr) {
    backlog->push_back(std::move(link));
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

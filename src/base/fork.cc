#include "base/fork.h"

#include <pthread.h>

#include <vector>

namespace emmex {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<ForkHooks> hooks;
  std::vector<std::mutex*> leaves;
};

Registry& registry();

// The hooks of the fork that this thread is in.
thread_local std::vector<ForkHooks> active_hooks;

void before_fork() {
  {
    const std::scoped_lock lock(registry().mutex);
    active_hooks = registry().hooks;
  }
  // A hook may wait for work that registers something, so the registry is free meanwhile.
  for (const ForkHooks& hooks : active_hooks) {
    if (hooks.before != nullptr) hooks.before();
  }
  registry().mutex.lock();
  for (std::size_t i = active_hooks.size(); i < registry().hooks.size(); ++i) {
    if (registry().hooks[i].before == nullptr) active_hooks.push_back(registry().hooks[i]);
  }
  for (std::mutex* leaf : registry().leaves) leaf->lock();
}

template <void (*ForkHooks::*kHook)()>
void after_fork() {
  for (std::mutex* leaf : registry().leaves) leaf->unlock();
  registry().mutex.unlock();
  for (const ForkHooks& hooks : active_hooks) {
    if (hooks.*kHook != nullptr) (hooks.*kHook)();
  }
}

Registry& registry() {
  static Registry* const instance = [] {
    pthread_atfork(before_fork, after_fork<&ForkHooks::in_parent>,
                   after_fork<&ForkHooks::in_child>);
    return new Registry;
  }();
  return *instance;
}

}  // namespace

void on_fork(ForkHooks hooks) {
  const std::scoped_lock lock(registry().mutex);
  registry().hooks.push_back(hooks);
}

LeafMutex::LeafMutex() {
  const std::scoped_lock lock(registry().mutex);
  registry().leaves.push_back(this);
}

}  // namespace emmex

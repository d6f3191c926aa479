#include "c_api/support/host_objects.h"

#include <atomic>

namespace emmex::c_api {
namespace {

struct Release {
  std::function<void()> run;
  Release* next = nullptr;
};

// A stack without a lock, which is safe to push to from anywhere.
std::atomic<Release*> pending = nullptr;
std::atomic<bool> is_stopped = false;

void defer(Release* release) {
  release->next = pending.load();
  while (!pending.compare_exchange_weak(release->next, release)) {
  }
}

}  // namespace

std::shared_ptr<void> host_object(std::function<void()> release) {
  return {new Release{std::move(release)}, defer};
}

void run_pending_releases() {
  if (pending.load(std::memory_order_relaxed) == nullptr) return;
  for (Release* next = pending.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Release> release(next);
    next = release->next;
    if (!is_stopped) release->run();
  }
}

void stop_releases() { is_stopped = true; }

}  // namespace emmex::c_api

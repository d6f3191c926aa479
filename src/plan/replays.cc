#include "plan/replays.h"

#include <algorithm>

namespace emmex::plan {
namespace {

constexpr std::size_t kMaxEntries = 8;
// A capture takes about as long as this many replays save.
constexpr double kReplaysPerCapture = 8;

}  // namespace

void CaptureCache::run(engine::Device& device, std::vector<std::byte*> addresses,
                       FunctionRef<void(engine::Stream&)> launch) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, addresses, &Entry::addresses);
  if (found == entries_.end()) {
    // The first run also loads the kernels, which must not happen in a capture.
    launch(device.compute());
    entries_.push_front({std::move(addresses)});
    if (entries_.size() > kMaxEntries) entries_.pop_back();
    return;
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (found->capture == nullptr && credit_ >= 1) {
    --credit_;
    found->capture = device.capture(launch);
  }
  if (found->capture == nullptr) return launch(device.compute());
  found->capture->replay();
  credit_ += 1 / kReplaysPerCapture;
}

}  // namespace emmex::plan

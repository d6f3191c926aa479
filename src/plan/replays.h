#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "engine/device.h"

namespace emmex::plan {

/// The captured runs of one schedule. A capture holds addresses, so it serves only the runs that
/// have the same; those of a loop soon do, as the pool gives them the same memory again.
class CaptureCache {
 public:
  /// Launches on the device's compute queue, by a capture if these addresses have come before.
  void run(engine::Device& device, std::vector<std::byte*> addresses,
           FunctionRef<void(engine::Stream&)> launch);

 private:
  struct Entry {
    std::vector<std::byte*> addresses;
    std::unique_ptr<engine::Capture> capture;
  };

  std::mutex mutex_;
  // The last to be used comes first.
  std::list<Entry> entries_;
  // How many more captures may be tried; replays earn more.
  double credit_ = 8;
};

}  // namespace emmex::plan

#pragma once

// The arrays that a monitor's callback gets. As on stock, each run writes to the same ones: the
// frontends' calibration never frees most of its handles, which would keep every run's memory.

#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "base/fork.h"
#include "c_api/support/results.h"
#include "emmex/sparse.h"
#include "graph/node.h"

namespace emmex::c_api {

class MonitorArrays {
 public:
  /// For the callback to free.
  void* handle_for(const std::string& name, const graph::Node& node, const NDArray& array) {
    if (storage_of(array) != Storage::kDense) return lent_handle(array);
    NDArray& kept = kept_for(name, node);
    if (!kept.is_none() && kept.shape() == array.shape() && kept.dtype() == array.dtype() &&
        kept.context() == array.context()) {
      array.copy_to(kept);
    } else {
      kept = array.copy();
    }
    return lent_handle(kept);
  }

 private:
  NDArray& kept_for(const std::string& name, const graph::Node& node) {
    const ForkDelay delay;
    const std::scoped_lock lock(mutex_);
    return kept_[{std::this_thread::get_id(), &node, name}];
  }

  std::mutex mutex_;
  std::map<std::tuple<std::thread::id, const graph::Node*, std::string>, NDArray> kept_;
};

}  // namespace emmex::c_api

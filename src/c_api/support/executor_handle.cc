#include "c_api/support/executor_handle.h"

#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "base/fork.h"
#include "c_api/support/results.h"
#include "emmex/sparse.h"
#include "graph/node.h"

namespace emmex::c_api {
namespace {

// The arrays that a monitor's callback gets. As on stock, each run writes to the same ones: the
// frontends' calibration never frees most of its handles, which would keep every run's memory.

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

}  // namespace

Placement placement_of(int device_type, int device_id, std::uint32_t group_count,
                       const char* const* groups, const int* device_types, const int* device_ids) {
  const auto ids = list_of(device_ids, group_count, "device ids");
  std::vector<Context> contexts;
  for (const int type : list_of(device_types, group_count, "device types"))
    contexts.push_back(context_of(type, ids[contexts.size()]));
  std::ranges::for_each(contexts, engine::check_available);
  return {context_of(device_type, device_id), by_name(groups, std::move(contexts))};
}

Monitor monitor_for(void (*callback)(const char* name, void* array, void* context), void* context,
                    bool sees_all) {
  if (callback == nullptr) return {};
  const auto report = [=, shown = std::make_shared<MonitorArrays>()](
                          const std::string& name, const graph::Node& node, const NDArray& array) {
    callback(name.c_str(), shown->handle_for(name, node, array), context);
  };
  return {.report = report, .sees_inputs = sees_all, .sees_variables = sees_all};
}

}  // namespace emmex::c_api

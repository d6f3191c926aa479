#include "c_api/support/executor_handle.h"

#include "c_api/support/calls.h"

namespace emmex::c_api {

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

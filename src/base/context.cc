// Prints and parses contexts, such as "cpu(0)".

#include "emmex/context.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/parse.h"

namespace emmex {
namespace {

constexpr std::array<std::pair<DeviceType, std::string_view>, 4> kDeviceNames = {{
    {DeviceType::kCpu, "cpu"},
    {DeviceType::kGpu, "gpu"},
    {DeviceType::kCpuPinned, "cpu_pinned"},
    {DeviceType::kCpuShared, "cpu_shared"},
}};

}  // namespace

std::string to_string(Context context) {
  for (const auto& [type, name] : kDeviceNames) {
    if (type == context.type) return text("{}({})", name, context.id);
  }
  return text("device type {}", static_cast<int>(context.type));
}

Context parse_context(std::string_view text) {
  const std::string_view whole = trimmed(text);
  const std::size_t open = whole.find('(');
  for (const auto& [type, name] : kDeviceNames) {
    if (whole.substr(0, open) != name || !whole.ends_with(')')) continue;
    const std::int64_t id = parse_integer(whole.substr(open + 1, whole.size() - open - 2));
    if (id >= 0 && std::in_range<int>(id)) return {type, static_cast<int>(id)};
  }
  fail("'{}' is not a context such as cpu(0)", text);
}

}  // namespace emmex

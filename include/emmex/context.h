#pragma once

// The devices that arrays live on.

#include <string>

namespace emmex {

/// A kind of device. The numbers are MXNet's.
enum class DeviceType { kCpu = 1, kGpu = 2, kCpuPinned = 3, kCpuShared = 5 };

/// Where an array lives. All `cpu(i)` share the host's memory and threads, but not random seeds.
struct Context {
  DeviceType type = DeviceType::kCpu;
  int id = 0;

  bool operator==(const Context&) const = default;
};

constexpr Context cpu(int id = 0) { return {DeviceType::kCpu, id}; }
constexpr Context gpu(int id = 0) { return {DeviceType::kGpu, id}; }

/// The context as MXNet prints it, such as "cpu(0)".
std::string to_string(Context context);

}  // namespace emmex

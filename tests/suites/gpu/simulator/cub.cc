// What cuda/libraries/cub.h promises. The file that keeps that promise with CUB never runs here.

#include "backend/cuda/libraries/cub.h"

#include <algorithm>
#include <numeric>

#include "suites/gpu/simulator/machine.h"

namespace emmex::cuda::cub {
namespace {

constexpr std::size_t kWorkspaceBytes = 700;

template <class T>
T* on_host(const std::byte* address, int count) {
  return reinterpret_cast<T*>(simulator::resolve(address, count * sizeof(T)));
}

const char* run(const char* name, const Workspace& workspace, std::function<void()> work) {
  const int device = simulator::current_device();
  if (workspace.data == nullptr) {
    workspace.size_bytes = kWorkspaceBytes;
    return nullptr;
  }
  const simulator::Call call(name);
  simulator::launch(workspace.stream,
                    [=, data = workspace.data, size_bytes = workspace.size_bytes] {
                      simulator::use_workspace(device, data, size_bytes, kWorkspaceBytes);
                      work();
                    });
  return nullptr;
}

template <class T>
void scan_as(const Scan& job) {
  const int* const lines = on_host<int>(job.line_numbers, job.count);
  const T* const terms = on_host<T>(job.terms, job.count);
  T* const sums = on_host<T>(job.sums, job.count);
  for (int i = 0; i < job.count; ++i)
    sums[i] = terms[i] + (i > 0 && lines[i] == lines[i - 1] ? sums[i - 1] : 0);
}

}  // namespace

const char* sort(const Sort& job, const Workspace& workspace) {
  return run("cub::sort", workspace, [=] {
    const int count = job.lines * job.length;
    const auto* const keys = on_host<std::uint64_t>(job.keys, count);
    const int* const starts = on_host<int>(job.line_starts, job.lines + 1);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (int line = 0; line < job.lines; ++line) {
      std::ranges::stable_sort(order.begin() + starts[line], order.begin() + starts[line + 1], {},
                               [&](int i) { return keys[i] << (64 - job.key_bits); });
    }
    const int* const positions = on_host<int>(job.positions, count);
    std::ranges::transform(order, on_host<std::uint64_t>(job.sorted_keys, count),
                           [&](int i) { return keys[i]; });
    std::ranges::transform(order, on_host<int>(job.sorted_positions, count),
                           [&](int i) { return positions[i]; });
  });
}

const char* scan(const Scan& job, const Workspace& workspace) {
  return run("cub::scan", workspace,
             [=] { job.is_real ? scan_as<double>(job) : scan_as<std::uint64_t>(job); });
}

}  // namespace emmex::cuda::cub

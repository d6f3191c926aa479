// Instantiates CUB's sort and scan, with nvcc.

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "backend/cuda/libraries/cub.h"

namespace {

using emmex::cuda::cub::Scan;
using emmex::cuda::cub::Workspace;

const char* problem_of(cudaError_t result) {
  return result == cudaSuccess ? nullptr : cudaGetErrorString(result);
}

template <class T>
T* as(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

template <class T>
cudaError_t scan_as(const Scan& job, const Workspace& workspace) {
  return cub::DeviceScan::InclusiveSumByKey(workspace.data, workspace.size_bytes,
                                            as<const int>(job.line_numbers), as<const T>(job.terms),
                                            as<T>(job.sums), job.count, {}, workspace.stream);
}

}  // namespace

// The segmented form gives each line only one block.
const char* emmex::cuda::cub::sort(const Sort& job, const Workspace& workspace) {
  const auto* const keys = as<const std::uint64_t>(job.keys);
  auto* const sorted_keys = as<std::uint64_t>(job.sorted_keys);
  const auto* const positions = as<const int>(job.positions);
  auto* const sorted_positions = as<int>(job.sorted_positions);
  if (job.lines == 1) {
    return problem_of(::cub::DeviceRadixSort::SortPairs(
        workspace.data, workspace.size_bytes, keys, sorted_keys, positions, sorted_positions,
        job.length, 0, job.key_bits, workspace.stream));
  }
  const auto* const starts = as<const int>(job.line_starts);
  return problem_of(::cub::DeviceSegmentedRadixSort::SortPairs(
      workspace.data, workspace.size_bytes, keys, sorted_keys, positions, sorted_positions,
      job.lines * job.length, job.lines, starts, starts == nullptr ? starts : starts + 1, 0,
      job.key_bits, workspace.stream));
}

const char* emmex::cuda::cub::scan(const Scan& job, const Workspace& workspace) {
  return problem_of(job.is_real ? scan_as<double>(job, workspace)
                                : scan_as<std::uint64_t>(job, workspace));
}

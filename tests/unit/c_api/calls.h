#pragma once

// What the tests of the C functions share.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "emmex/c/mxnet_1_9.h"

namespace emmex::c_calls {

inline constexpr int kCpu = 1;

inline void check(int status) {
  if (status != 0) throw std::runtime_error(MXGetLastError());
}

/// The error of a call that must fail.
inline std::string error_of(int status) { return status == -1 ? MXGetLastError() : "it succeeded"; }

using Owned = std::unique_ptr<void, int (*)(void*)>;

inline Owned array_with(const std::vector<uint32_t>& shape, const std::vector<float>& values) {
  NDArrayHandle handle = nullptr;
  check(MXNDArrayCreate(shape.data(), shape.size(), kCpu, 0, 0, &handle));
  Owned array(handle, MXNDArrayFree);
  check(MXNDArraySyncCopyFromCPU(handle, values.data(), values.size()));
  return array;
}

inline std::vector<float> values_of(NDArrayHandle array, std::size_t count) {
  std::vector<float> values(count);
  check(MXNDArraySyncCopyToCPU(array, values.data(), count));
  return values;
}

}  // namespace emmex::c_calls

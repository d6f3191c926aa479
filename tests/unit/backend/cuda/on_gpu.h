#pragma once

// These tests run on a GPU, or on the simulator that EMMEX_CUDA_LIBRARY names.

#include <functional>
#include <optional>
#include <vector>

#include "emmex/emmex.h"
#include "support/arrays.h"

namespace emmex::testing {

using Arrays = std::vector<NDArray>;

class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override;
};

class OnTwoGpus : public ::testing::Test {
 protected:
  void SetUp() override;
};

bool is_simulated();

/// Whether the action calls that function of CUDA or its libraries. Only the simulator can tell,
/// so on a GPU the answer is `wanted`.
bool calls(const char* function, const std::function<void()>& action, bool wanted = true);

/// Seeded numbers from -1 to 1, on the CPU.
NDArray noise(const Shape& shape, DType dtype = DType::kFloat32);

/// Whether the function gives on the GPU what it does on the CPU, by way of that library call if
/// one is named.
::testing::AssertionResult agrees_with_cpu(const Arrays& inputs,
                                           const std::function<Arrays(const Arrays&)>& function,
                                           double tolerance, const char* call = nullptr);
/// The same for one operator.
::testing::AssertionResult agrees_with_cpu(const Arrays& inputs, const char* op, const Attrs& attrs,
                                           double tolerance, const char* call = nullptr);

}  // namespace emmex::testing

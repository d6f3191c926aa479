#pragma once

// The cache of values derived from weights alone, such as packed filters. They live outside any
// Plan, so Plans for different input shapes share them.

#include <memory>
#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "engine/buffer.h"

namespace emmex::engine {

/// Returns the cached value for the key `recipe` and the sources' current versions, or calls
/// `compute`. The caller must be work that reads the sources. The value is on their device.
std::shared_ptr<const Memory> derived_value(std::string_view recipe,
                                            std::span<const Region* const> sources,
                                            std::size_t size_bytes,
                                            FunctionRef<void(std::byte*)> compute);

/// Empties the cache, for a device that has run out of memory.
void forget_all_derived();

/// The bytes that the cache holds.
std::size_t derived_bytes();

}  // namespace emmex::engine

#pragma once

// Values computed from weights alone, such as packed filters. They live outside any Plan, so
// Plans for different input shapes share them.

#include <memory>
#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "engine/buffer.h"

namespace emmex::engine {

/// The value that `recipe` makes of the sources as they are now, from the cache or from `compute`.
/// The caller must be work that reads the sources, and the value lies where they do.
std::shared_ptr<const Memory> derived_value(std::string_view recipe,
                                            std::span<const Region* const> sources,
                                            std::size_t size_bytes,
                                            FunctionRef<void(std::byte*)> compute);

/// Empties the cache, for a device that has run out of memory.
void forget_all_derived();

/// The bytes that the cache holds.
std::size_t derived_bytes();

}  // namespace emmex::engine

#pragma once

// Arrays whose memory other libraries or processes see too.

#include "array/state.h"

namespace emmex {

/// Whether both start at the same place of one buffer.
bool is_same_memory(const NDArray& a, const NDArray& b);

/// Waits until no work reads or writes the array, and raises the error of work that failed.
void wait_until_idle(const NDArray& array);

/// The address of the idle array, whose buffer is then lent. Nothing that is derived from it is
/// kept from then on.
std::byte* exposed_address(const NDArray& array);

/// An array in someone else's memory, which `owner` keeps alive.
NDArray array_at(std::byte* data, const ir::Type& type, std::shared_ptr<void> owner,
                 Context context = cpu());

/// The idle array itself if it fills a file of shared memory, else a copy that does.
NDArray in_shared_memory(const NDArray& array);
/// Of an array that in_shared_memory gave; it stays the array's.
int shared_descriptor(const NDArray& array);
/// Takes over a descriptor that came from shared_descriptor in any process.
NDArray from_shared_memory(int descriptor, const ir::Type& type);

}  // namespace emmex

#pragma once

// For work that the engine is running: brings its buffers to where it computes, and orders it with
// what the devices' queues still do with them.

#include <span>

#include "engine/device.h"
#include "engine/engine.h"

namespace emmex::engine {

/// Whether all its buffers are ordinary memory of the host.
bool is_plain(const Access& access);

/// Runs work that launches on a device's compute queue, or without a device work that computes on
/// the host. In the place of a region that lies elsewhere it gets a copy.
void run_on(Device* device, const Access& access, FunctionRef<void(const Access&)> work);

/// Runs work that launches on the compute queue of each device that it has a region on.
void run_across(const Access& access, FunctionRef<void()> work);

/// Between any two places. It waits only if the target is ordinary memory of the host.
void transfer(const Region& source, const Region& target);

/// In any place.
void fill_with_zeros(const Region& target);
/// For a device's memory that no other queue knows yet.
void upload_zeros(Queue& queue, std::byte* target, std::size_t size_bytes);

/// Blocks until the queues have done all that work with this Access must follow.
void wait_for_devices(const Access& access);

}  // namespace emmex::engine

#pragma once

// For running work: copies its buffers to the device that it computes on, and synchronizes it with
// the devices' streams.

#include <span>

#include "engine/device.h"
#include "engine/engine.h"

namespace emmex::engine {

/// Whether all its buffers are ordinary memory of the host.
bool is_plain(const Access& access);

/// Runs work that launches on a device's compute queue, or without a device work that computes on
/// the host. It gets a staging copy of each region that is elsewhere.
void run_on(Device* device, const Access& access, FunctionRef<void(const Access&)> work);

/// Runs work that launches on the compute queue of each device that it has a region on.
void run_across(const Access& access, FunctionRef<void()> work);

/// Copies between any two devices or the host. It waits only if the target is ordinary memory of
/// the host.
void transfer(const Region& source, const Region& target);

/// Works on the host and on any device.
void fill_with_zeros(const Region& target);
/// Zeroes device memory that no other queue knows yet.
void upload_zeros(Queue& queue, std::byte* target, std::size_t size_bytes);

/// Blocks until the devices have finished all that work with this Access depends on.
void wait_for_devices(const Access& access);

}  // namespace emmex::engine

#pragma once

// The last reference to a caller's object may go on the engine's thread, or during a fork, where a
// call into the host language could wait for its lock for ever. So deleters wait for a C call's
// end.

#include <functional>
#include <memory>

namespace emmex::c_api {

/// `release` runs at the end of some C call, after the last copy of the result has gone.
std::shared_ptr<void> host_object(std::function<void()> release);

void run_pending_releases();
/// The host language is shutting down, so no deleter runs any more.
void stop_releases();

}  // namespace emmex::c_api

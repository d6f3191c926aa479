#pragma once

// ir::Host, for the back ends whose memory is the host's.

#include "backend/backend.h"

namespace emmex::backend {

LayoutChoice host_layouts(const ir::Node& node);
std::shared_ptr<const Kernel> host_kernel(const ir::Host& p, const KernelRequest& request);

}  // namespace emmex::backend

#pragma once

// The reference back end: the obvious loop for each primitive, as the oracle of the tests.

#include "backend/backend.h"

namespace emmex::backend {

/// It computes in double precision and exact integers.
const Backend& reference_backend();

}  // namespace emmex::backend

#pragma once

// Which version of MXNet's API this library serves.

#include "ops/spelling.h"

namespace emmex::c_api {

enum class Api { k0_9 = 903, k1_9 = 10901, k2_0 = 20000 };  // NOLINT(readability-identifier-naming)

/// Each of the three libraries defines it.
extern const Api kApi;

inline bool is_api_2() { return kApi == Api::k2_0; }
inline ops::Spelling spelling() {
  return is_api_2() ? ops::Spelling::kSince2 : ops::Spelling::kBefore2;
}

}  // namespace emmex::c_api

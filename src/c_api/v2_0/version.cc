// Marks this library as MXNet 2.0's.

#include "c_api/support/version.h"

const emmex::c_api::Api emmex::c_api::kApi = Api::k2_0;

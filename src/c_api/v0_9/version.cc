// Marks this library as MXNet 0.9's.

#include "c_api/support/version.h"

const emmex::c_api::Api emmex::c_api::kApi = Api::k0_9;

// Marks this library as MXNet 1.9's.

#include "c_api/support/version.h"

const emmex::c_api::Api emmex::c_api::kApi = Api::k1_9;

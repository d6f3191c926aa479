#include "c_api/support/version.h"

const emmex::c_api::Api emmex::c_api::kApi = Api::k1_9;

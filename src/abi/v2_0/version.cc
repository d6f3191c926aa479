#include "abi/common/version.h"

const emmex::abi::Api emmex::abi::kApi = Api::k2_0;

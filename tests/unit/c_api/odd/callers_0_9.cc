// A caller for each function of the 0.9 library.

#include "emmex/c/mxnet_0_9.h"
#include "unit/c_api/odd/callers.h"

namespace emmex::odd {

Callers callers_of_0_9() {
  return {
#include "mxnet_0_9_functions.inc"
  };
}

}  // namespace emmex::odd

// A caller for each function of the 1.9 library.

#include "emmex/c/mxnet_1_9.h"
#include "unit/c_api/odd/callers.h"

namespace emmex::odd {

Callers callers_of_1_9() {
  return {
#include "mxnet_1_9_functions.inc"
  };
}

}  // namespace emmex::odd

// A caller for each function of the 2.0 library.

#include "emmex/c/mxnet_2_0.h"
#include "unit/c_api/odd/callers.h"

namespace emmex::odd {
namespace {

// It is defined with an ellipsis, to take the beta's arguments too, and UBSan compares the types.
int reduce_precision(void* function, Words w) {
  using Defined = int(SymbolHandle, SymbolHandle*, uint32_t, const void*, const void*, ...);
  return reinterpret_cast<Defined*>(function)(as<SymbolHandle>(w[0]), as<SymbolHandle*>(w[1]), w[2],
                                              as<void*>(w[3]), as<void*>(w[4]), w[5], w[6], w[7],
                                              w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15]);
}

}  // namespace

Callers callers_of_2_0() {
  Callers callers = {
#include "mxnet_2_0_functions.inc"
  };
  callers.at("MXReducePrecisionSymbol") = reduce_precision;
  return callers;
}

}  // namespace emmex::odd

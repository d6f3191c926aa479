#pragma once

// MXNet 2.0's C API, as lib/mxnet-2.0/libmxnet.so exports it.
//
// A function returns 0, or -1 with the cause in MXGetLastError. Handles that it outputs are the
// caller's to free. Strings and lists are ours, and last until the same thread's next call.

#include "emmex/c/shared/autograd.h"
#include "emmex/c/shared/cached_op.h"
#include "emmex/c/shared/data.h"
#include "emmex/c/shared/exchange.h"
#include "emmex/c/shared/gpu.h"
#include "emmex/c/shared/inference.h"
#include "emmex/c/shared/kvstore.h"
#include "emmex/c/shared/ndarray.h"
#include "emmex/c/shared/operators.h"
#include "emmex/c/shared/packed.h"
#include "emmex/c/shared/profiler.h"
#include "emmex/c/shared/rtc.h"
#include "emmex/c/shared/runtime.h"
#include "emmex/c/shared/sparse.h"
#include "emmex/c/shared/symbol.h"
#include "emmex/c/shared/transform.h"
#include "emmex/c/v2_0/calls.h"
#include "emmex/c/v2_0/data.h"
#include "emmex/c/v2_0/engine.h"
#include "emmex/c/v2_0/gpu.h"
#include "emmex/c/v2_0/ndarray.h"
#include "emmex/c/v2_0/runtime.h"
#include "emmex/c/v2_0/symbol.h"
#include "emmex/c/v2_0/transform.h"

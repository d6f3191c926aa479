#pragma once

// MXNet 1.9's C API, as lib/mxnet-1.9/libmxnet.so exports it.
//
// A function returns 0, or -1 with the cause in MXGetLastError. Handles that it outputs are the
// caller's to free. Strings and lists are ours, and last until the same thread's next call.

#include "emmex/c/shared/autograd.h"
#include "emmex/c/shared/data.h"
#include "emmex/c/shared/gpu.h"
#include "emmex/c/shared/kvstore.h"
#include "emmex/c/shared/packed.h"
#include "emmex/c/shared/rtc.h"
#include "emmex/c/shared/runtime.h"
#include "emmex/c/shared/sparse.h"
#include "emmex/c/shared/symbol.h"
#include "emmex/c/v1_9/bind.h"
#include "emmex/c/v1_9/cached_op.h"
#include "emmex/c/v1_9/engine.h"
#include "emmex/c/v1_9/exchange.h"
#include "emmex/c/v1_9/executor.h"
#include "emmex/c/v1_9/inference.h"
#include "emmex/c/v1_9/ndarray.h"
#include "emmex/c/v1_9/operators.h"
#include "emmex/c/v1_9/predict.h"
#include "emmex/c/v1_9/profiler.h"
#include "emmex/c/v1_9/transform.h"

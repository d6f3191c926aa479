#pragma once

// The whole C++ API.

#include "emmex/autograd.h"
#include "emmex/custom.h"
#include "emmex/data.h"
#include "emmex/error.h"
#include "emmex/executor.h"
#include "emmex/io.h"
#include "emmex/kvstore.h"
#include "emmex/module.h"
#include "emmex/ndarray.h"
#include "emmex/onnx.h"
#include "emmex/ops.h"
#include "emmex/random.h"
#include "emmex/runtime.h"
#include "emmex/sparse.h"
#include "emmex/symbol.h"
#include "emmex/tensor.h"
#include "emmex/trace.h"

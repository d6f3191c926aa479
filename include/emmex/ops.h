#pragma once

// Every operator, as a function in emmex::op, or in emmex::op::np if it follows NumPy.

#include "emmex/ops/activation.h"
#include "emmex/ops/convolution.h"
#include "emmex/ops/creation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/loss.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/normalization.h"
#include "emmex/ops/numpy_creation.h"
#include "emmex/ops/numpy_layout.h"
#include "emmex/ops/numpy_products.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/numpy_selection.h"
#include "emmex/ops/optimizer.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/sampling.h"
#include "emmex/ops/selection.h"
#include "emmex/ops/softmax.h"

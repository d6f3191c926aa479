#pragma once

// Every operator, as a function in emmex::op.

#include "emmex/ops/activation.h"
#include "emmex/ops/convolution.h"
#include "emmex/ops/creation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/loss.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/normalization.h"
#include "emmex/ops/optimizer.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/selection.h"
#include "emmex/ops/softmax.h"

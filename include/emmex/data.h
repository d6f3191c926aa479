#pragma once

// Iterators over batches, and data sets.

#include "emmex/data/dataset.h"
#include "emmex/data/image_records.h"
#include "emmex/data/iterator.h"
#include "emmex/data/sources.h"

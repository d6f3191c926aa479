#pragma once

// Reads MNIST's idx files, for MNISTIter too.

#include "base/file.h"
#include "io/data/labeled_images.h"

namespace emmex::data {

/// Reads an idx file of images and one of labels, gzipped or not.
LabeledImages load_idx_pair(const Path& images_path, const Path& labels_path);

/// Reads a folder that holds MNIST's four files, or those of a data set in its format.
Splits load_mnist(const Path& folder);

}  // namespace emmex::data

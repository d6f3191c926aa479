#pragma once

// The data of a classifier, from whatever form it was saved in.

#include <optional>
#include <string>

#include "base/file.h"
#include "io/data/labeled_images.h"

namespace emmex::data {

struct SplitOptions {
  /// The height and width that image files get. By default the first one's, or 224 for a photo.
  std::optional<Shape> size{};
  /// The channels that image files get. By default grey if the first few are.
  std::optional<std::int64_t> channels{};
  /// A table's column of labels, by name or counted from 1.
  std::optional<std::string> label_column{};
  /// In place of a missing `size`; other data than image files keeps its own.
  std::optional<Shape> default_size{};
};

/// Reads MNIST's folder, a folder of class folders, a `.rec` file or a CSV file. Where the data
/// has no test set, a tenth of each class becomes one. Image files are decoded when they are used.
Splits load_splits(const Path& path, const SplitOptions& options = {});

}  // namespace emmex::data

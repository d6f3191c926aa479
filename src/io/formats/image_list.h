#pragma once

// MXNet's `.lst` files: on each line an id, one or more labels and a path.

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"

namespace emmex::formats {

struct ListedImage {
  std::uint64_t id = 0;
  std::vector<float> labels{};
  std::string path{};
};

/// Throws if an id comes twice.
std::vector<ListedImage> load_image_list(const Path& path);
/// Formats one line of a list, newline included.
std::string line_of(const ListedImage& image);

}  // namespace emmex::formats

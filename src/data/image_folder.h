#pragma once

#include <string>
#include <vector>

#include "formats/image_list.h"

namespace emmex::data {

/// Image files with their labels. Paths are relative to `root`.
struct ImageFiles {
  Path root;
  std::vector<formats::ListedImage> images{};
  /// The folders' names, in the order of their labels; none for a list.
  std::vector<std::string> class_names{};
  /// Files that aren't named as JPEG or PNG images.
  std::vector<std::string> left_out{};
};

/// The images at any depth below each folder inside `root`. Hidden files are passed over.
ImageFiles images_in_class_folders(const Path& root);
/// The images of a `.lst` file.
ImageFiles images_in_list(const Path& list, const Path& root);

}  // namespace emmex::data

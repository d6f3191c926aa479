#pragma once

// Finds labeled image files in class folders and in `.lst` files.

#include <optional>
#include <string>
#include <vector>

#include "io/formats/image_list.h"

namespace emmex::data {

/// Image files with their labels. Paths are relative to `root`.
struct ImageFiles {
  Path root;
  std::vector<formats::ListedImage> images{};
  /// The folders' names, in the order of their labels; none for a list.
  std::vector<std::string> class_names{};
  /// Files that aren't named as images.
  std::vector<std::string> left_out{};
};

/// The names of the folders that part a data set, each of which holds the class folders.
struct SplitFolders {
  std::string train;
  /// Empty if there is none. A folder for validation comes before one for tests.
  std::string test{};
  std::vector<std::string> unused{};
};

/// None if the folders inside `root` are classes. Names such as Train and test_set are splits.
std::optional<SplitFolders> split_folders_in(const Path& root);

/// The images at any depth below each folder inside `root`. Hidden files are skipped. Throws if
/// those folders are splits.
ImageFiles images_in_class_folders(const Path& root);
/// The images of a `.lst` file.
ImageFiles images_in_list(const Path& list, const Path& root);

}  // namespace emmex::data

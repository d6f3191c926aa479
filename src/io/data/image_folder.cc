#include "io/data/image_folder.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "base/stream.h"
#include "base/unicode.h"
#include "io/data/decode.h"
#include "io/formats/listing.h"

namespace emmex::data {
namespace {

using SplitWords = std::span<const std::string_view>;
constexpr std::array<std::string_view, 2> kTrainWords = {"train", "training"};
constexpr std::array<std::string_view, 8> kTestWords = {"val", "valid", "validation", "validate",
                                                        "dev", "eval",  "test",       "testing"};

// In lower case, with a blank for all but letters.
std::string letters_of(std::string name) {
  for (char& c : name) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalpha(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  return name;
}

bool is_named_as_image(const Path& path) {
  constexpr std::array<std::string_view, 7> kExtensions = {" jpg", " jpeg", " png", " bmp",
                                                           " tif", " tiff", " webp"};
  return std::ranges::count(kExtensions, letters_of(path.extension().string())) > 0;
}

std::vector<std::string> visible_folders_in(const Path& root) {
  std::vector<std::string> names = folder_names_in(root);
  std::erase(names, "__MACOSX");
  return names;
}

// The names that are the first such word; or else all that hold one, as seg_train and TestSet do.
std::vector<std::string> named_for(SplitWords words, const std::vector<std::string>& names) {
  std::vector<std::string> found;
  for (const bool is_exact : {true, false}) {
    for (const std::string_view word : words) {
      std::ranges::copy_if(names, std::back_inserter(found), [&](const std::string& name) {
        const std::string letters = " " + letters_of(name) + " ";
        if (is_exact) return letters == text(" {} ", word);
        return std::ranges::any_of(std::array{"", "set", "data", "images"}, [&](const char* rest) {
          return letters.find(text(" {}{} ", word, rest)) != std::string::npos;
        });
      });
      if (!found.empty()) return found;
    }
  }
  return found;
}

void collect(const Path& folder, int depth, ImageFiles& files) {
  constexpr int kMostDepth = 32;
  const Path whole = files.root / folder;
  if (depth > kMostDepth) fail("{} is too deep; does a link lead in a circle?", whole.string());
  const auto label = static_cast<float>(files.class_names.size());
  for (const std::string& name : file_names_in(whole)) {
    if (is_named_as_image(name) && !name.starts_with('.')) {
      files.images.push_back({files.images.size(), {label}, folder / name});
    } else if (!name.starts_with('.')) {
      files.left_out.push_back(folder / name);
    }
  }
  for (const std::string& name : folder_names_in(whole)) collect(folder / name, depth + 1, files);
}

}  // namespace

std::optional<SplitFolders> split_folders_in(const Path& root) {
  std::vector<std::string> names = visible_folders_in(root);
  const std::vector<std::string> trains = named_for(kTrainWords, names);
  const std::vector<std::string> tests = named_for(kTestWords, names);
  if (trains.empty()) return std::nullopt;
  // A class may be trains or test tubes, but it has no folder of classes inside.
  if (visible_folders_in(root / trains[0]).empty()) {
    const auto is_split = [](const std::string& name) {
      return !named_for(kTrainWords, {name}).empty() || !named_for(kTestWords, {name}).empty();
    };
    if (tests.empty() || !std::ranges::all_of(names, is_split)) return std::nullopt;
    fail("{} are splits, but {} has no folder for each class", formats::listing(names),
         (root / trains[0]).string());
  }
  if (tests.empty() && names.size() > 1 &&
      std::ranges::count(kTrainWords, letters_of(trains[0])) == 0)
    return std::nullopt;
  if (trains.size() > 1) {
    fail("{} has several splits to train on, {}; name one of them", root.string(),
         formats::listing(trains));
  }
  SplitFolders folders{trains[0], tests.empty() ? "" : tests[0]};
  if (folders.test == folders.train) folders.test.clear();
  std::erase(names, folders.train);
  std::erase(names, folders.test);
  folders.unused = std::move(names);
  return folders;
}

ImageFiles images_in_class_folders(const Path& root) {
  if (const auto splits = split_folders_in(root);
      splits && (!splits->test.empty() || splits->unused.empty())) {
    fail("the folders in {} are splits, not classes; name one, such as {}", root.string(),
         (root / splits->train).string());
  }
  ImageFiles files{root};
  for (const std::string& name : visible_folders_in(root)) {
    collect(name, 0, files);
    // A path is bytes, but a class's name goes on a line of a text file.
    files.class_names.push_back(printable(name));
  }
  if (files.images.empty()) {
    fail("{} has no {} files in folders, one for each class", root.string(), kImageFormats);
  }
  std::ranges::copy_if(file_names_in(root), std::back_inserter(files.left_out), is_named_as_image);
  return files;
}

ImageFiles images_in_list(const Path& list, const Path& root) {
  ImageFiles files{root, formats::load_image_list(list)};
  for (formats::ListedImage& image : files.images) {
    if (is_file(root / image.path)) continue;
    std::ranges::replace(image.path, '\\', '/');  // As Windows writes them.
    if (!is_utf8(image.path) && !is_file(root / image.path))
      fail("{}: there is no file {}, and {}", list.string(), printable(image.path), kNotUtf8);
  }
  return files;
}

}  // namespace emmex::data

#pragma once

// What the tests of files share: a folder to write in, bytes by hand, and the text of an error.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/file.h"
#include "base/function_ref.h"

namespace emmex::scratch {

/// A new folder, which goes when this does.
class Folder {
 public:
  Folder() {
    std::string name = ::testing::TempDir() + "emmex-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) fail("cannot make {}", name);
    path_ = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }
  Path operator/(std::string_view name) const { return path_ / name; }

  Path write(std::string_view name, std::string_view content) const {
    write_file(path_ / name, bytes_of(content));
    return path_ / name;
  }
  std::string read(std::string_view name) const {
    return std::string(chars_of(read_file(path_ / name)));
  }

 private:
  Path path_;
};

/// The numbers, each as a little-endian T.
template <class T>
std::string packed(std::initializer_list<T> numbers) {
  return std::string(chars_of(std::as_bytes(std::span(numbers))));
}

inline std::string big_endian(std::uint32_t number) { return packed({__builtin_bswap32(number)}); }

/// The message of the Error that `action` throws; empty if it throws none.
inline std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace emmex::scratch

#pragma once

// One of the three libraries, with its functions as its headers spell them. The compiler can't
// tell a count from a flag, nor one kind of handle from another.

#include <vector>

#include "unit/c_api/odd/callers.h"

namespace emmex::odd {

struct Parameter {
  /// Without `const`, `struct` and spaces, as in "char**".
  std::string type;
  std::string name;

  bool is_integer() const;
  /// Whether it says how many there are of something.
  bool is_count() const;
};

template <class T>
Word word_of(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<Word>(value);
  } else if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else {
    return static_cast<Word>(value);
  }
}

class Library {
 public:
  /// Reads the headers of "0.9", "1.9" or "2.0".
  Library(std::string version, Callers callers);

  /// Loads it, which changes the process for good.
  void open();

  const std::string& version() const { return version_; }
  std::vector<std::string> names() const;
  const std::vector<Parameter>& parameters_of(const std::string& function) const;

  int status_of(const std::string& function, Words words) const;
  std::string last_error() const;
  /// Throws if it fails.
  void require(const std::string& function, Words words) const;
  template <class... Arguments>
  void call(const std::string& function, Arguments... arguments) const {
    require(function, std::vector<Word>{word_of(arguments)...});
  }

 private:
  void read_header(const std::string& name);

  std::string version_;
  Callers callers_;
  std::map<std::string, std::vector<Parameter>, std::less<>> parameters_;
  void* handle_ = nullptr;
};

}  // namespace emmex::odd

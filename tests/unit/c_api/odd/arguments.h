#pragma once

// Plausible arguments for any C function, from the types and names of its parameters.

#include <deque>

#include "base/file.h"
#include "emmex/ndarray.h"
#include "unit/c_api/odd/library.h"

namespace emmex::odd {

/// A number or a pointer in the memory that an argument points to.
struct Field {
  std::string name;
  void* place;
  std::size_t size_bytes;
  bool is_pointer;
};

struct Argument {
  Word word = 0;
  std::vector<Field> fields{};
};

/// Writes the files that arguments name, and makes the folder the working one.
void enter_folder(const Path& folder);

/// Owns the memory of the arguments that it makes. Their handles are never freed, since any call
/// may have done that.
class Arguments {
 public:
  explicit Arguments(const Library& library) : library_(library) {}

  /// New ones each time.
  std::vector<Argument> plausible(const std::string& function);
  /// A handle of that type, or of a kind such as "none", "csr" or "atom"; 0 if there is none.
  Word handle(std::string_view kind);

 private:
  Argument argument_for(const std::string& function, const Parameter& parameter);
  Argument spelt(const Parameter& parameter, std::string_view words);
  Argument list_of(const std::string& pointer_type, const std::vector<Word>& items);
  Argument structure(std::string_view type);
  Word array_handle(std::string_view kind);
  Word particular_handle(std::string_view kind);
  Word created(const std::string& function);
  Word creator_named(const std::string& list, const std::string& describe, std::string_view name);
  void* block(std::size_t size_bytes);
  Word chars(std::string_view content);

  const Library& library_;
  std::deque<std::vector<std::uint64_t>> blocks_;
  NDArray last_variable_;
};

}  // namespace emmex::odd

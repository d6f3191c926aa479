#pragma once

// A library that was built against MXNet's extension header, lib_api.h.

#include <atomic>
#include <memory>

#include "base/file.h"
#include "base/function_ref.h"
#include "emmex/symbol.h"
#include "extension/entry_points.h"

namespace emmex::extension {

/// Adds its operators, partitioners and passes, in place of any of their names; `is_verbose` lists
/// them on stderr. The library is told that it runs on that version, such as 10901, and stays
/// loaded.
void load_library(const Path& file, int mxnet_version, bool is_verbose);

/// Is never destroyed.
class Library : public EntryPoints {
 public:
  Library(const Path& file, int mxnet_version);

  /// With the operators' names of the version that it was told.
  std::string json_of(const Symbol& symbol) const;

  /// Throws with the library's messages if the call returns 0, or throws itself.
  void check(std::string_view what, FunctionRef<int()> call) const;

  /// For what the library has allocated for us to free.
  template <class T>
  std::unique_ptr<T, void (*)(void*)> owned(T* memory) const {
    return {memory, free};
  }

 private:
  std::string new_messages() const;

  int mxnet_version_;
  mutable std::atomic<int> messages_read_ = 0;
};

/// Attributes as the entry points take them. It borrows their strings.
struct AttrList {
  explicit AttrList(const Attrs& attrs);

  std::vector<const char*> keys;
  std::vector<const char*> values;
  int count;
};

// Each returns the names of what it has added.
std::vector<std::string> add_operators(const Library& library);
std::vector<std::string> add_partitioners(const Library& library);
std::vector<std::string> add_passes(const Library& library);

}  // namespace emmex::extension

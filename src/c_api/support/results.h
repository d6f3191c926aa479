#pragma once

// From the core's values to C results. A C function keeps its lists in a thread_local of its own,
// so they last until the same thread calls it again.

#include <string>
#include <utility>
#include <vector>

#include "base/collections.h"
#include "c_api/support/guard.h"
#include "emmex/ndarray.h"

namespace emmex::c_api {

/// Writes a handle that the caller owns.
template <class T>
void return_handle(void** out, T object) {
  void*& result = not_null(out, "out");
  result = new T(std::move(object));
}

/// For a callback, which frees it. The array's history stays behind.
inline void* lent_handle(const NDArray& array) { return new NDArray(array.detach()); }

/// Writes the size and the address of a list that outlives the call.
template <class List, class Item>
void return_items(List& list, std::uint32_t* size, Item** items) {
  not_null(size, "out_size") = list.size();
  not_null(items, "out_array") = list.data();
}

/// Writes a pointer to the value, which `store` keeps alive.
void return_string(std::string& store, std::string value, const char** out);

/// A list of C strings that owns their text.
class Strings {
 public:
  const char** assign(std::vector<std::string> strings);
  const char** data() { return pointers_.data(); }
  std::uint32_t size() const { return strings_.size(); }

  template <class Count>
  void write(std::vector<std::string> strings, Count* count, const char*** out) {
    not_null(count, "size") = static_cast<Count>(strings.size());
    not_null(out, "out") = assign(std::move(strings));
  }

 private:
  std::vector<std::string> strings_;
  std::vector<const char*> pointers_;
};

/// The list is ours, and the handles in it are the caller's.
class Handles {
 public:
  template <class T>
  void** assign(const std::vector<T>& objects) {
    handles_ = map_to_vector(objects, [](const T& object) -> void* { return new T(object); });
    return handles_.data();
  }
  /// Handles without history, and null for an array that is none.
  void** lend(const std::vector<NDArray>& arrays);

  template <class T, class Count>
  void write(const std::vector<T>& objects, Count* count, void*** out) {
    void**& result = not_null(out, "out");
    not_null(count, "size") = static_cast<Count>(objects.size());
    result = assign(objects);
  }

 private:
  std::vector<void*> handles_;
};

/// The storage codes of the arrays behind those handles.
int* storage_types_of(void* const* handles, std::size_t count);

/// Throws for a dimension that the type can't hold.
template <class Dimension>
std::vector<Dimension> dimensions_of(const Shape& shape) {
  std::vector<Dimension> dimensions;
  for (const std::int64_t dimension : shape) {
    if (!std::in_range<Dimension>(dimension))
      fail("shape {} needs the 64-bit form of this function", shape);
    dimensions.push_back(static_cast<Dimension>(dimension));
  }
  return dimensions;
}

/// Shapes as two parallel lists. A shape without a rank has rank -1, or 0 if Rank is unsigned.
/// As in MXNet, the dimensions of all shapes lie in one buffer, which DJL reads from its start.
template <class Rank, class Dimension>
class ShapeList {
 public:
  void assign(const std::vector<Shape>& shapes) {
    ranks_.clear();
    dimensions_.clear();
    pointers_.clear();
    for (const Shape& shape : shapes) {
      ranks_.push_back(shape.has_rank() || std::is_unsigned_v<Rank> ? shape.rank() : -1);
      const std::vector<Dimension> own = dimensions_of<Dimension>(shape);
      dimensions_.insert(dimensions_.end(), own.begin(), own.end());
    }
    for (Dimension* next = dimensions_.data(); const Rank rank : ranks_) {
      pointers_.push_back(next);
      if (rank > 0) next += rank;
    }
  }

  Rank* ranks() { return ranks_.data(); }
  Dimension** dimensions() { return pointers_.data(); }

 private:
  std::vector<Rank> ranks_;
  std::vector<Dimension> dimensions_;
  std::vector<Dimension*> pointers_;
};

/// The numbers that the C API has for dtypes or storage types.
template <class Enum>
std::vector<int> codes_of(const std::vector<Enum>& values) {
  return map_to_vector(values, [](Enum value) { return static_cast<int>(value); });
}

// The rest is how the C API describes an operator, a function, an iterator or a data set.

struct Argument {
  std::string name;
  /// Bindings parse it to generate their functions.
  std::string type;
  std::string description;
};

/// Where a C function's caller wants a Listing.
struct ListingResults {
  const char** name;
  const char** description;
  std::uint32_t* count;
  const char*** names;
  const char*** types;
  const char*** descriptions;
};

/// It should never be freed: bindings keep the pointers.
class Listing {
 public:
  Listing(std::string name, std::string description, const std::vector<Argument>& arguments);

  const std::string& name() const { return name_; }
  void write(const ListingResults& results) const;

 private:
  std::string name_;
  std::string description_;
  // The C API's lists are not const.
  mutable Strings names_;
  mutable Strings types_;
  mutable Strings descriptions_;
};

}  // namespace emmex::c_api

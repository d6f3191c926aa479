#pragma once

// The arguments and results of packed functions.

#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "c_api/support/guard.h"
#include "emmex/c/shared/types.h"
#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::c_api::packed {

struct Container;
using ContainerPointer = std::shared_ptr<const Container>;

/// A result that is the caller's own argument at that position.
struct SameAs {
  std::int64_t position;
};

/// An object handle points to one of these too.
struct PackedValue {
  std::variant<std::monostate, std::int64_t, std::uint64_t, double, void*, std::string, NDArray,
               ContainerPointer, SameAs>
      held{};
  /// Whether a number or a string is returned as an object. A container always is.
  bool is_boxed = false;

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(held);
  }
  bool is_none() const { return is<std::monostate>(); }
  bool is_number() const { return is<std::int64_t>() || is<std::uint64_t>() || is<double>(); }

  /// `what` describes T for the error.
  template <class T>
  const T& as(const char* what) const {
    if (!is<T>()) fail(ErrorKind::kType, "{} is needed, not {}", what, description());
    return std::get<T>(held);
  }
  std::int64_t integer() const { return as<std::int64_t>("an integer"); }
  const Container& container() const { return *as<ContainerPointer>("a tuple or a map"); }

  /// As Python's `str` would give it.
  std::string as_text() const;
  std::string description() const;
};

/// A tuple, or a map whose keys and values take turns.
struct Container {
  std::vector<PackedValue> items;
  bool is_map = false;
  std::int64_t tag = 0;
  /// How many containers it holds inside each other.
  int depth = 0;
};

using Arguments = std::span<const PackedValue>;
using Function = std::function<PackedValue(Arguments)>;
using Functions = ByName<Function>;

PackedValue tuple_of(const std::vector<NDArray>& arrays);
/// Throws unless there are that many.
void check_count(Arguments arguments, std::size_t count);

// Between these and the C API's tagged values. A string that is given lasts until the next.
PackedValue read(MXNetValue value, int code);
void write(PackedValue value, MXNetValue& result, int& code);

/// The position of its type's key.
unsigned type_index_of(const PackedValue& object);
unsigned type_index_of(std::string_view key);

void add_container_functions(Functions& functions);
void add_cached_op_functions(Functions& functions);
void add_operator_functions(Functions& functions);

}  // namespace emmex::c_api::packed

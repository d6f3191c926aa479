#pragma once

// Operator parameters: how the members of an options struct are declared, parsed and printed.

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "emmex/dtype.h"
#include "emmex/shape.h"

namespace emmex::ops {

/// A tuple whose items may be None, as the bounds of a slice.
using OptionalTuple = std::vector<std::optional<std::int64_t>>;

using Reals = std::vector<double>;

/// Whether a number that isn't 0 is so in some floating dtype.
inline bool may_round_to_zero(double number) { return number != 0 && std::abs(number) < 0x1p-24; }

/// One member of an options struct, with its type erased.
struct Param {
  enum class Kind {
    kBool,
    kInteger,
    kReal,
    kString,
    kShape,
    kOptionalTuple,
    kDType,
    kChoice,
    kReals
  };

  std::string_view name;
  std::string_view doc;
  Kind kind = Kind::kBool;
  bool is_required = false;
  /// Whether the member is a std::optional, which "None" empties.
  bool is_nullable = false;
  bool is_fed_at_launch = false;
  /// Bindings that are generated from the C API's listing must not see some that MXNet omits.
  bool is_listed = true;
  /// The name under which MXNet 2.0 lists it, if that is new or another.
  std::string_view name_in_2{};
  /// The names of an enum's values, in their order.
  std::vector<std::string_view> choices{};
  std::optional<double> minimum{};
  std::optional<double> maximum{};

  std::ptrdiff_t offset_bytes = 0;
  /// The value inside the member, or null for an empty optional.
  const void* (*get)(const void* member) = nullptr;
  /// Returns the value inside the member to write to; or empties an optional, if not `present`.
  void* (*set)(void* member, bool present) = nullptr;

  /// Bounds a number, or each item of a tuple.
  Param at_least(double bound) &&;
  Param at_most(double bound) &&;
  Param one_of(std::vector<std::string_view> names) &&;
  /// Keeps numbers out of the Plan's key; the lowering reads it with Inputs::scalar.
  Param at_launch() &&;
  Param unlisted() &&;
  Param new_in_2() &&;
  Param renamed_in_2(std::string_view new_name) &&;

  bool is_called(std::string_view key) const {
    return key == name || (key == name_in_2 && !key.empty());
  }
  void parse(std::string_view text, void* options) const;
  void check(const void* options) const;
  std::string format(const void* options) const;
  void append_key(const void* options, std::string& key) const;
  /// Appends what it feeds at launch.
  void append_scalars(const void* options, std::vector<double>& scalars) const;
  /// Null for an empty optional.
  const void* value_in(const void* options) const;
};

template <class T>
constexpr Param::Kind kind_of() {
  if constexpr (std::is_same_v<T, bool>) return Param::Kind::kBool;
  if constexpr (std::is_same_v<T, std::int64_t>) return Param::Kind::kInteger;
  if constexpr (std::is_same_v<T, double>) return Param::Kind::kReal;
  if constexpr (std::is_same_v<T, std::string>) return Param::Kind::kString;
  if constexpr (std::is_same_v<T, Shape>) return Param::Kind::kShape;
  if constexpr (std::is_same_v<T, OptionalTuple>) return Param::Kind::kOptionalTuple;
  if constexpr (std::is_same_v<T, Reals>) return Param::Kind::kReals;
  if constexpr (std::is_same_v<T, DType>) return Param::Kind::kDType;
  if constexpr (std::is_enum_v<T> && sizeof(T) == sizeof(int)) return Param::Kind::kChoice;
}

template <class T>
struct MemberAccess {
  static constexpr Param::Kind kKind = kind_of<T>();
  static constexpr bool kNullable = false;
  static const void* get(const void* member) { return member; }
  static void* set(void* member, bool /*present*/) { return member; }
};

template <class T>
struct MemberAccess<std::optional<T>> {
  static constexpr Param::Kind kKind = kind_of<T>();
  static constexpr bool kNullable = true;
  static const void* get(const void* member) {
    const auto& value = *static_cast<const std::optional<T>*>(member);
    return value ? &*value : nullptr;
  }
  static void* set(void* member, bool present) {
    auto& value = *static_cast<std::optional<T>*>(member);
    value.reset();
    return present ? &value.emplace() : nullptr;
  }
};

template <class Options, class T>
std::ptrdiff_t offset_of(T Options::* member) {
  const Options options{};
  return reinterpret_cast<const char*>(&(options.*member)) -
         reinterpret_cast<const char*>(&options);
}

/// A parameter whose default is the member's.
template <class Options, class T>
Param param(T Options::* member, std::string_view name, std::string_view doc) {
  using Access = MemberAccess<T>;
  return {.name = name,
          .doc = doc,
          .kind = Access::kKind,
          .is_nullable = Access::kNullable,
          .offset_bytes = offset_of(member),
          .get = Access::get,
          .set = Access::set};
}

/// A parameter without a default.
template <class Options, class T>
Param required(T Options::* member, std::string_view name, std::string_view doc) {
  Param result = param(member, name, doc);
  result.is_required = true;
  return result;
}

}  // namespace emmex::ops

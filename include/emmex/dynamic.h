#pragma once

// Dynamic, the dynamically typed value of a Module's methods.

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex {

/// What a Module's methods take and return. Copies are deep, but share their arrays.
class Dynamic {
 public:
  enum class Kind { kNone, kTensor, kInt, kFloat, kBool, kString, kList, kTuple, kDict };
  using Items = std::vector<Dynamic>;
  /// In the order of their insertion.
  using Entries = std::vector<std::pair<Dynamic, Dynamic>>;

  /// None.
  Dynamic() = default;
  /// A handle to no array becomes None.
  Dynamic(NDArray tensor);
  template <std::integral T>
  Dynamic(T number)
      : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInt),
        content_(static_cast<std::int64_t>(number)) {}
  Dynamic(double number) : kind_(Kind::kFloat), content_(number) {}
  Dynamic(std::string string) : kind_(Kind::kString), content_(std::move(string)) {}
  Dynamic(const char* string) : Dynamic(std::string(string)) {}
  static Dynamic list(Items items);
  static Dynamic tuple(Items items);
  static Dynamic dict(Entries entries);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }

  // Each throws for a value of another kind.
  const NDArray& tensor() const;
  std::int64_t as_int() const;
  /// Also takes an int.
  double as_float() const;
  bool as_bool() const;
  const std::string& as_string() const;
  /// Of a list or a tuple.
  const Items& items() const;
  const Entries& entries() const;

  /// An item of a list or a tuple, or a dict's value for that key; throws if there is none.
  const Dynamic& at(const Dynamic& key) const;
  /// Every tensor in it, depth first.
  std::vector<NDArray> tensors() const;

 private:
  void require(Kind wanted) const;

  Kind kind_ = Kind::kNone;
  std::variant<std::int64_t, double, NDArray, std::string, Items, Entries> content_;
};

/// The kind as scripts spell it, such as "Tensor".
std::string_view name_of(Dynamic::Kind kind);
/// The value as Python prints it; a tensor shows its dtype and shape.
std::string to_string(const Dynamic& value);

}  // namespace emmex

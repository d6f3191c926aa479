#pragma once

// A light face for the JSON library, whose header takes seconds to compile.

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "emmex/shape.h"

namespace emmex::formats {

/// The deepest nesting that Json::parse accepts.
inline constexpr int kMaxJsonDepth = 128;

/// A JSON value. Reading it as another kind than it is throws.
class Json {
 public:
  using Array = std::vector<Json>;
  /// Members keep their order.
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool value) : value_(value) {}
  Json(std::integral auto value) : value_(static_cast<std::int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(Array items) : value_(std::move(items)) {}
  Json(Object members) : value_(std::move(members)) {}
  /// A list of dimensions, with null for whatever is unknown.
  Json(const Shape& shape);

  /// An error gives the line and the column.
  static Json parse(std::string_view source);
  /// Containers down to `open_depth` get a line for each item. NaN and infinity become null.
  std::string dump(int open_depth = 0) const;

  bool is_null() const { return std::holds_alternative<Null>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  std::int64_t integer() const;
  double number() const;
  const std::string& string() const;
  const Array& array() const;
  const Object& object() const;

  /// An object's member, or null.
  const Json* find(std::string_view key) const;
  /// An object's member; throws if there is none.
  const Json& at(std::string_view key) const;

 private:
  class Builder;
  // With std::monostate here, GCC 12's variant crashes when a copy runs out of memory.
  struct Null {
    ~Null() {}  // NOLINT(modernize-use-equals-default)
  };

  template <class T>
  const T& as(std::string_view wanted) const;
  void append_to(std::string& out, int depth, int open_depth) const;

  std::variant<Null, bool, std::int64_t, double, std::string, Array, Object> value_;
};

}  // namespace emmex::formats

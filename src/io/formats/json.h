#pragma once

// nlohmann's JSON type, set up for untrusted files: it throws Error, and parses in linear time.

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "emmex/shape.h"

namespace emmex::formats {
/// Throws one of nlohmann's exceptions as an Error.
[[noreturn]] void fail_in_json(const std::exception& error);
}  // namespace emmex::formats

#define JSON_THROW_USER ::emmex::formats::fail_in_json
#define JSON_USE_IMPLICIT_CONVERSIONS 0
#include <nlohmann/json.hpp>

namespace emmex::formats {

/// An object's members in order, repeated keys included. nlohmann::ordered_map would search all
/// members for each new one, which is quadratic.
template <class Key, class Value, class... /*Unused*/>
struct JsonMembers : std::vector<std::pair<Key, Value>> {
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = std::equal_to<>;
  using std::vector<std::pair<Key, Value>>::vector;

  /// Always appends. The parser adds members through this.
  Value& operator[](const Key& key) { return this->emplace_back(key, nullptr).second; }
  /// The first member of that name, for Json::at.
  auto find(std::string_view key) {
    return std::ranges::find(*this, key, &std::pair<Key, Value>::first);
  }
};

struct JsonAccessors;
/// Read and write it with parse_json and dump_json, not with its own parse and dump.
using Json = nlohmann::basic_json<JsonMembers, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, nlohmann::adl_serializer,
                                  std::vector<std::uint8_t>, JsonAccessors>;

/// Json's base class. Each accessor throws if the value has another type, where nlohmann's `get`
/// would truncate 0.5 to an integer and its iterators would treat a number as a list.
struct JsonAccessors {
  using Array = std::vector<Json>;
  using Object = JsonMembers<std::string, Json, std::less<>,
                             std::allocator<std::pair<const std::string, Json>>>;

  std::int64_t integer() const;
  double number() const;
  const std::string& string() const;
  const Array& elements() const;
  const Object& members() const;
  /// An object's first member of that name, or null.
  const Json* member(std::string_view key) const;
};

/// Accepts at most 128 levels of nesting. A syntax error names its line and column.
Json parse_json(std::string_view source);
/// Lists and objects in the outer `expanded_depth` levels get a line for each item. NaN and
/// infinity become null.
std::string dump_json(const Json& json, int expanded_depth = 0);

}  // namespace emmex::formats

/// nlohmann's version allocates a stack, so it would abort the process when memory runs out.
template <>
void emmex::formats::Json::json_value::destroy(value_t type);

namespace emmex {
/// Converts a shape to a list of dimensions, with null for whatever is unknown.
void to_json(formats::Json& json, const Shape& shape);
}  // namespace emmex

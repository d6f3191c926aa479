// JSON's depth limit, checked accessors, and the layout in which it is written.

#include "io/formats/json.h"

#include <cmath>

#include "base/error.h"

// Recursion is safe, since parse_json limits the depth.
template <>
void emmex::formats::Json::json_value::destroy(value_t type) {
  if (type == value_t::object) delete object;
  if (type == value_t::array) delete array;
  if (type == value_t::string) delete string;
}

namespace emmex::formats {
namespace {

constexpr int kMaxJsonDepth = 128;

// Keeps a message short, however long the text that it quotes.
std::string shortened(std::string_view message, std::size_t length) {
  return message.size() <= length ? std::string(message) : text("{}...", message.substr(0, length));
}

// nlohmann's parser has no depth limit, and with a callback it takes quadratic time.
void check_depth(std::string_view source) {
  bool in_string = false;
  std::int64_t depth = 0;
  for (std::size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
    if (depth > kMaxJsonDepth) fail("the JSON nests deeper than {} levels", kMaxJsonDepth);
  }
}

// nlohmann's dump either expands every level or writes no spaces at all.
void append_json(std::string& out, const Json& json, int depth, int expanded_depth) {
  if (json.is_number_float() && std::isfinite(json.number())) {
    out += text("{}", json.number());  // 3.0 as 3, which an integer parameter accepts.
  } else if (json.is_primitive() || json.empty()) {
    out += json.dump(-1, ' ', false, Json::error_handler_t::replace);
  } else {
    const bool is_numbers = json.is_array() && json.front().is_number_integer();
    const bool is_expanded = depth < expanded_depth && !is_numbers;
    const std::string margin = is_expanded ? text("\n{:{}}", "", 2 * depth) : "";
    out += json.is_array() ? '[' : '{';
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (item != json.begin()) out += is_expanded ? "," : ", ";
      if (is_expanded) out += margin + "  ";
      if (json.is_object()) out += dump_json(item.key()) + ": ";
      append_json(out, *item, depth + 1, is_expanded ? expanded_depth : 0);
    }
    out += margin + (json.is_array() ? ']' : '}');
  }
}

const Json& checked(const JsonAccessors* self, bool (Json::*has_type)() const, const char* type) {
  const Json& json = *static_cast<const Json*>(self);
  if (!(json.*has_type)()) fail("expected {}, but found {}", type, shortened(dump_json(json), 40));
  return json;
}

}  // namespace

void fail_in_json(const std::exception& error) {
  std::string_view message = error.what();
  message.remove_prefix(message.find("] ") + 2);  // Such as "[json.exception.out_of_range.403] ".
  if (message.starts_with("key ")) fail("{} is missing", message.substr(4, message.size() - 14));
  if (message.starts_with("cannot use at() with "))
    fail("expected an object, but found a JSON {}", message.substr(message.rfind(' ') + 1));
  fail("invalid JSON: {}", shortened(message, 200));
}

Json parse_json(std::string_view source) {
  check_depth(source);
  return Json::parse(source);
}

std::string dump_json(const Json& json, int expanded_depth) {
  std::string out;
  append_json(out, json, 0, expanded_depth);
  return out;
}

std::int64_t JsonAccessors::integer() const {
  const Json& json = checked(this, &Json::is_number, "an integer");
  const double real = json.number();
  // Some JSON tools write every number with a point.
  const bool fits = json.is_number_float()
                        ? std::trunc(real) == real && std::abs(real) <= 0x1p53
                        : real < 0 || std::in_range<std::int64_t>(json.get<std::uint64_t>());
  if (!fits) fail("expected an integer, but found {}", dump_json(json));
  return json.get<std::int64_t>();
}

double JsonAccessors::number() const {
  return checked(this, &Json::is_number, "a number").get<double>();
}

const std::string& JsonAccessors::string() const {
  return checked(this, &Json::is_string, "a string").get_ref<const std::string&>();
}

const Json::Array& JsonAccessors::elements() const {
  return checked(this, &Json::is_array, "a list").get_ref<const Array&>();
}

const Json::Object& JsonAccessors::members() const {
  return checked(this, &Json::is_object, "an object").get_ref<const Object&>();
}

const Json* JsonAccessors::member(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Object::value_type::first);
  return found == members().end() ? nullptr : &found->second;
}

}  // namespace emmex::formats

void emmex::to_json(formats::Json& json, const Shape& shape) {
  if (!shape.has_rank()) return;
  formats::Json::Array dimensions(shape.begin(), shape.end());
  std::ranges::replace_if(dimensions, [](const auto& size) { return size.integer() < 0; }, nullptr);
  json = std::move(dimensions);
}

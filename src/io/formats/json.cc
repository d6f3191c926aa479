#include "io/formats/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace emmex::formats {
namespace {

// Keeps a message short, however long the text that it quotes.
std::string shortened(std::string_view message, std::size_t length) {
  return message.size() <= length ? std::string(message) : text("{}...", message.substr(0, length));
}

std::string json_string(const std::string& value) {
  return nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

// Receives the parser's events. The parser doesn't recurse, but a Json's destructor does.
class Json::Builder {
 public:
  Json take() { return std::move(root_); }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return std::in_range<std::int64_t>(value) ? add(value) : add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*spelling*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(Array{}); }
  bool start_object(std::size_t /*size*/) { return open(Object{}); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }
  bool key(std::string& name) {
    std::get<Object>(open_.back().value_).emplace_back().first = std::move(name);
    return true;
  }
  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                          const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // It starts with the library's own code.
    fail("invalid JSON: {}", shortened(message.substr(message.find("] ") + 2), 200));
  }

 private:
  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* items = std::get_if<Array>(&open_.back().value_)) {
      items->push_back(std::move(value));
    } else {
      std::get<Object>(open_.back().value_).back().second = std::move(value);
    }
    return true;
  }
  bool open(Json container) {
    if (open_.size() == kMaxJsonDepth) fail("the JSON nests deeper than {} levels", kMaxJsonDepth);
    open_.push_back(std::move(container));
    return true;
  }
  bool close() {
    Json container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  Json root_;
  std::vector<Json> open_;
};

Json::Json(const Shape& shape) {
  if (!shape.has_rank()) return;
  Array& dimensions = value_.emplace<Array>();
  for (const std::int64_t dimension : shape) {
    dimensions.emplace_back();
    if (dimension >= 0) dimensions.back().value_ = dimension;
  }
}

Json Json::parse(std::string_view source) {
  Builder builder;
  nlohmann::json::sax_parse(source, &builder);
  return builder.take();
}

std::string Json::dump(int open_depth) const {
  std::string out;
  append_to(out, 0, open_depth);
  return out;
}

void Json::append_to(std::string& out, int depth, int open_depth) const {
  const auto append_all = [&](const auto& items, const char* brackets, const auto& append_item) {
    const bool is_open = depth < open_depth && !items.empty();
    const std::string margin = is_open ? text("\n{:{}}", "", 2 * depth) : "";
    out += brackets[0];
    for (const auto& item : items) {
      if (&item != items.data()) out += is_open ? "," : ", ";
      if (is_open) out += margin + "  ";
      append_item(item);
    }
    out += margin + brackets[1];
  };
  if (const auto* items = std::get_if<Array>(&value_)) {
    // A list of numbers stays on one line.
    if (!items->empty() && std::holds_alternative<std::int64_t>(items->front().value_)) {
      open_depth = 0;
    }
    append_all(*items, "[]", [&](const Json& item) { item.append_to(out, depth + 1, open_depth); });
  } else if (const auto* members = std::get_if<Object>(&value_)) {
    append_all(*members, "{}", [&](const auto& member) {
      out += json_string(member.first) + ": ";
      member.second.append_to(out, depth + 1, open_depth);
    });
  } else if (is_string()) {
    out += json_string(string());
  } else if (const auto* flag = std::get_if<bool>(&value_)) {
    out += *flag ? "true" : "false";
  } else if (const auto* whole = std::get_if<std::int64_t>(&value_)) {
    out += std::to_string(*whole);
  } else {
    out += is_null() || !std::isfinite(number()) ? "null" : text("{}", number());
  }
}

template <class T>
const T& Json::as(std::string_view wanted) const {
  const T* value = std::get_if<T>(&value_);
  if (value == nullptr) fail("expected {}, but found {}", wanted, shortened(dump(), 40));
  return *value;
}

std::int64_t Json::integer() const {
  // Some JSON tools write every number with a point.
  const auto* real = std::get_if<double>(&value_);
  const bool is_whole = real != nullptr && std::trunc(*real) == *real && std::abs(*real) <= 0x1p53;
  return is_whole ? static_cast<std::int64_t>(*real) : as<std::int64_t>("an integer");
}

double Json::number() const {
  const auto* whole = std::get_if<std::int64_t>(&value_);
  return whole != nullptr ? static_cast<double>(*whole) : as<double>("a number");
}

const std::string& Json::string() const { return as<std::string>("a string"); }
const Json::Array& Json::array() const { return as<Array>("a list"); }
const Json::Object& Json::object() const { return as<Object>("an object"); }

const Json* Json::find(std::string_view key) const {
  for (const auto& [name, value] : object()) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Json& Json::at(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) fail("'{}' is missing", key);
  return *value;
}

}  // namespace emmex::formats

#include "ops/param.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/key.h"
#include "base/parse.h"

namespace emmex::ops {
namespace {

using Kind = Param::Kind;

template <class T>
T& as(void* value) {
  return *static_cast<T*>(value);
}

template <class T>
const T& as(const void* value) {
  return *static_cast<const T*>(value);
}

// Each enum is a type of its own, so it is reached through its bytes.
int choice_in(const void* value) {
  int choice = 0;
  std::memcpy(&choice, value, sizeof(choice));
  return choice;
}

std::string listed(const std::vector<std::string_view>& names) {
  std::string list;
  for (const std::string_view name : names) list += text("{}'{}'", list.empty() ? "" : ", ", name);
  return list;
}

OptionalTuple parse_optional_tuple(std::string_view text) {
  OptionalTuple items;
  for (const std::string_view item : split_tuple(text)) {
    items.push_back(item == "None" ? std::nullopt : std::optional(parse_integer(item)));
  }
  return items;
}

Reals parse_reals(std::string_view text) {
  Reals items;
  for (const std::string_view item : split_tuple(text)) items.push_back(parse_real(item));
  return items;
}

std::string format_reals(const Reals& items) {
  std::string list;
  for (const double item : items) list += text("{}{}", list.empty() ? "" : ", ", item);
  return "(" + list + (items.size() == 1 ? ",)" : ")");
}

std::string format_optional_tuple(const OptionalTuple& items) {
  std::string list;
  for (const auto& item : items) {
    list += (list.empty() ? "" : ", ") + (item ? std::to_string(*item) : "None");
  }
  return "(" + list + (items.size() == 1 ? ",)" : ")");
}

void parse_value(const Param& param, std::string_view text, void* value) {
  switch (param.kind) {
    case Kind::kBool:
      as<bool>(value) = parse_bool(text);
      break;
    case Kind::kInteger:
      as<std::int64_t>(value) = parse_integer(text);
      break;
    case Kind::kReal:
      as<double>(value) = parse_real(text);
      break;
    case Kind::kString:
      as<std::string>(value) = text;
      break;
    case Kind::kShape:
      // Only a tuple whose default is None tells that from an empty one.
      as<Shape>(value) =
          text == "None" && as<Shape>(value).has_rank() ? Shape() : parse_shape(text);
      break;
    case Kind::kReals:
      as<Reals>(value) = parse_reals(text);
      break;
    case Kind::kOptionalTuple:
      as<OptionalTuple>(value) = parse_optional_tuple(text);
      break;
    case Kind::kDType:
      as<DType>(value) = dtype_named(text);
      break;
    case Kind::kChoice: {
      const auto found = std::ranges::find(param.choices, text);
      if (found == param.choices.end()) fail("'{}' is not one of {}", text, listed(param.choices));
      const auto choice = static_cast<int>(found - param.choices.begin());
      std::memcpy(value, &choice, sizeof(choice));
    }
  }
}

}  // namespace

Param Param::at_least(double bound) && {
  minimum = bound;
  return std::move(*this);
}

Param Param::at_most(double bound) && {
  maximum = bound;
  return std::move(*this);
}

Param Param::one_of(std::vector<std::string_view> names) && {
  choices = std::move(names);
  return std::move(*this);
}

Param Param::unlisted() && {
  is_listed = false;
  return std::move(*this);
}

Param Param::new_in_2() && { return std::move(*this).renamed_in_2(name).unlisted(); }

Param Param::renamed_in_2(std::string_view new_name) && {
  name_in_2 = new_name;
  return std::move(*this);
}

Param Param::at_launch() && {
  expect(kind == Kind::kReal || kind == Kind::kReals || kind == Kind::kInteger,
         "a launch scalar is a number");
  is_fed_at_launch = true;
  return std::move(*this);
}

const void* Param::value_in(const void* options) const {
  return get(static_cast<const char*>(options) + offset_bytes);
}

void Param::parse(std::string_view given, void* options) const {
  const std::string_view word = trimmed(given);
  try {
    void* const value = set(static_cast<char*>(options) + offset_bytes, word != "None");
    if (value != nullptr) parse_value(*this, word, value);
  } catch (const Error& error) {
    rethrow_at(text("parameter '{}'", name), error);
  }
}

void Param::check(const void* options) const {
  const void* const value = value_in(options);
  if (value == nullptr) return;
  const auto check_number = [&](double number) {
    if (minimum && !(number >= *minimum)) {
      fail("parameter '{}' is {}, but must be at least {}", name, format(options), *minimum);
    }
    if (maximum && !(number <= *maximum)) {
      fail("parameter '{}' is {}, but must be at most {}", name, format(options), *maximum);
    }
  };
  if (kind == Kind::kReal) check_number(as<double>(value));
  if (kind == Kind::kInteger) check_number(static_cast<double>(as<std::int64_t>(value)));
  if (kind == Kind::kShape) {
    for (const std::int64_t item : as<Shape>(value)) check_number(static_cast<double>(item));
  }
  if (kind == Kind::kDType) dtype_from_code(choice_in(value));
  if (kind == Kind::kChoice && static_cast<std::size_t>(choice_in(value)) >= choices.size()) {
    fail("parameter '{}' must be one of {}", name, listed(choices));
  }
}

std::string Param::format(const void* options) const {
  const void* const value = value_in(options);
  if (value == nullptr) return "None";
  switch (kind) {
    case Kind::kBool:
      return as<bool>(value) ? "True" : "False";
    case Kind::kInteger:
      return std::to_string(as<std::int64_t>(value));
    case Kind::kReal:
      return text("{}", as<double>(value));
    case Kind::kString:
      return as<std::string>(value);
    case Kind::kShape:
      return to_string(as<Shape>(value));
    case Kind::kOptionalTuple:
      return format_optional_tuple(as<OptionalTuple>(value));
    case Kind::kReals:
      return format_reals(as<Reals>(value));
    case Kind::kDType:
      return std::string(name_of(as<DType>(value)));
    default:
      return std::string(choices.at(choice_in(value)));
  }
}

void Param::append_scalars(const void* options, std::vector<double>& scalars) const {
  const void* const value = is_fed_at_launch ? value_in(options) : nullptr;
  if (value == nullptr) return;
  if (kind == Kind::kReals) {
    scalars.insert(scalars.end(), as<Reals>(value).begin(), as<Reals>(value).end());
  } else {
    scalars.push_back(kind == Kind::kReal ? as<double>(value)
                                          : static_cast<double>(as<std::int64_t>(value)));
  }
}

void Param::append_key(const void* options, std::string& key) const {
  const void* const value = value_in(options);
  if (is_nullable) append_to_key(key, value != nullptr);
  if (value != nullptr && kind == Kind::kReals) append_to_key(key, as<Reals>(value).size());
  if (value == nullptr) return;
  if (is_fed_at_launch) {
    // These decide whether the number promotes an array of integers, how it compares with one, and
    // whether it is true.
    if (kind != Kind::kReal) return;
    append_to_key(key, std::trunc(as<double>(value)) == as<double>(value));
    append_to_key(key, std::abs(as<double>(value)) < 0x1p63);
    append_to_key(key, as<double>(value) == 0);
    append_to_key(key, may_round_to_zero(as<double>(value)));
    return append_to_key(key, std::isinf(as<double>(value)));
  }
  switch (kind) {
    case Kind::kBool:
      return append_to_key(key, as<bool>(value));
    case Kind::kInteger:
      return append_to_key(key, as<std::int64_t>(value));
    case Kind::kReal:
      return append_to_key(key, as<double>(value));
    case Kind::kShape:
      return append_to_key(key, as<Shape>(value));
    case Kind::kDType:
    case Kind::kChoice:
      return append_to_key(key, choice_in(value));
    default:
      break;
  }
  const std::string spelt = format(options);
  append_to_key(key, spelt.size());
  key += spelt;
}

}  // namespace emmex::ops

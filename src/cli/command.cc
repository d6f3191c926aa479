#include "cli/command.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/parse.h"
#include "base/terminal.h"
#include "base/unicode.h"
#include "emmex/runtime.h"
#include "engine/memory.h"
#include "io/formats/listing.h"

namespace emmex::cli {
namespace {

// Returns `parse(value)` if that passes `is_valid`; else throws, saying what the option takes.
template <class Parse, class Check>
auto checked(std::string_view option, const std::string& value, std::string_view wanted,
             const Parse& parse, const Check& is_valid) {
  const UsageError refusal(text("{} takes {}, not '{}'", option, wanted, value));
  try {
    auto result = parse(value);
    if (is_valid(result)) return result;
  } catch (const Error&) {
    throw UsageError(refusal);
  }
  throw UsageError(refusal);
}

std::string as_tuple(const std::string& items) {
  return items.starts_with('(') || items.starts_with('[') ? items : "(" + items + ")";
}

}  // namespace

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = given_.find(name);
  return found != given_.end() ? found->second : std::vector<std::string>{};
}

std::optional<std::string> Arguments::word(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  std::string value = all(name).back();
  if (value.empty()) throw UsageError(text("{} cannot be empty", name));
  return value;
}

std::optional<std::string> Arguments::choice(std::string_view name,
                                             const std::vector<std::string_view>& choices) const {
  std::optional<std::string> value = word(name);
  if (value && std::ranges::count(choices, *value) == 0) {
    throw UsageError(text("{} takes one of {}, not '{}'", name, formats::listing(choices), *value));
  }
  return value;
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least,
                                               std::int64_t most) const {
  const std::optional<std::string> value = word(name);
  if (!value) return std::nullopt;
  const bool has_top = most != std::numeric_limits<std::int64_t>::max();
  return checked(name, *value,
                 text("a whole number from {} {}", least, has_top ? text("to {}", most) : "up"),
                 parse_integer, [&](std::int64_t n) { return n >= least && n <= most; });
}

std::optional<double> Arguments::amount(std::string_view name) const {
  const std::optional<std::string> value = word(name);
  if (!value) return std::nullopt;
  return checked(name, *value, "a number from 0 up, such as 0.01", parse_real,
                 [](double x) { return std::isfinite(x) && x >= 0; });
}

std::vector<double> Arguments::numbers(std::string_view name) const {
  const std::optional<std::string> value = word(name);
  if (!value) return {};
  const auto parse = [](const std::string& items) {
    const std::string tuple = as_tuple(items);
    std::vector<double> result;
    for (const std::string_view item : split_tuple(tuple)) result.push_back(parse_real(item));
    return result;
  };
  return checked(name, *value, "numbers between commas", parse, [](const std::vector<double>& xs) {
    return !xs.empty() && std::ranges::all_of(xs, [](double x) { return std::isfinite(x); });
  });
}

Shape parse_dimensions(std::string_view option, const std::string& value, bool takes_open) {
  const auto parse = [](std::string items) {
    std::ranges::replace(items, 'x', ',');
    return parse_shape(as_tuple(items));
  };
  const auto is_size = [&](std::int64_t size) {
    return size > 0 || (takes_open && size == kUnknownDimension);
  };
  return checked(option, value,
                 takes_open ? "positive whole numbers or -1 between commas"
                            : "positive whole numbers between commas",
                 parse, [&](const Shape& shape) {
                   return shape.rank() > 0 && std::ranges::all_of(shape, is_size);
                 });
}

std::optional<Shape> size_option(const Arguments& arguments) {
  const std::optional<std::string> size = arguments.word("--size");
  if (!size) return std::nullopt;
  const Shape dimensions = parse_dimensions("--size", *size);
  if (dimensions.rank() > 2) throw UsageError("--size takes a height and a width, or one for both");
  return Shape{dimensions[0], dimensions.back()};
}

Option threads_option() {
  return {"--threads", "N",
          "Threads to compute with (default: the cores that this process may use)"};
}

void apply_threads_option(const Arguments& arguments) {
  if (const auto count = arguments.integer("--threads", 1, 1024)) {
    set_thread_count(static_cast<int>(*count));
  }
}

Option device_option() { return {"--device", "NAME", "cpu, gpu or gpu:N (default: cpu)"}; }

Context device_from(const Arguments& arguments) {
  const std::string name = arguments.word("--device").value_or("cpu");
  if (name == "cpu") return cpu();
  const auto parse = [](const std::string& word) -> std::int64_t {
    if (word == "gpu") return 0;
    return word.starts_with("gpu:") ? parse_integer(word.substr(4)) : -1;
  };
  const auto is_id = [](std::int64_t id) { return id >= 0 && std::in_range<int>(id); };
  const Context context =
      gpu(static_cast<int>(checked("--device", name, "cpu, gpu or gpu:N", parse, is_id)));
  engine::check_available(context);
  return context;
}

void note(std::string_view message) { write_stderr(printable(message) + "\n"); }

void note_once(const std::string& message) {
  static std::set<std::string> said;
  if (said.insert(message).second) note(message);
}

}  // namespace emmex::cli

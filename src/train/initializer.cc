#include "train/initializer.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "emmex/random.h"
#include "io/formats/json.h"

namespace emmex::train {
namespace {

using formats::Json;

// `__init__` is `["name", {options}]` or a bare name. The defaults below are MXNet's.
class Initializer {
 public:
  explicit Initializer(const std::string& spelling) : name_(spelling) {
    if (spelling.starts_with('[')) {
      const Json pair = formats::parse_json(spelling);
      if (pair.elements().size() != 2) fail("expected a name and options, but found {}", spelling);
      name_ = pair.elements()[0].string();
      options_ = pair.elements()[1];
    }
    std::ranges::transform(name_, name_.begin(), [](unsigned char c) { return std::tolower(c); });
  }

  std::optional<NDArray> draw(const Shape& shape) const {
    if (name_ == "zero" || name_ == "zeros") return NDArray::zeros(shape);
    if (name_ == "one" || name_ == "ones") return NDArray::ones(shape);
    if (name_ == "constant" && !options_.at("value").is_array()) {
      return NDArray::full(shape, options_.at("value").number());
    }
    if (name_ == "normal") return random::normal(shape, 0, number("sigma", 0.01));
    if (name_ == "uniform") {
      return random::uniform(shape, -number("scale", 0.07), number("scale", 0.07));
    }
    if (shape.rank() < 2) return std::nullopt;
    if (name_ == "msraprelu") {
      const double slope = number("slope", 0.25);
      return random::normal(shape, 0, std::sqrt(2 / (1 + slope * slope) / fan(shape)));
    }
    if (name_ != "xavier") return std::nullopt;
    const double scale = std::sqrt(number("magnitude", 3) / fan(shape));
    return word("rnd_type", "uniform") == "uniform" ? random::uniform(shape, -scale, scale)
                                                    : random::normal(shape, 0, scale);
  }

 private:
  double number(std::string_view key, double fallback) const {
    const Json* value = options_.member(key);
    return value != nullptr ? value->number() : fallback;
  }
  std::string word(std::string_view key, const char* fallback) const {
    const Json* value = options_.member(key);
    return value != nullptr ? value->string() : fallback;
  }
  double fan(const Shape& shape) const {
    const auto in = static_cast<double>(shape.without(0).size());
    const auto out = static_cast<double>(shape.without(1).size());
    const std::string factor = word("factor_type", "avg");
    if (factor == "avg") return (in + out) / 2;
    if (factor != "in" && factor != "out") fail("factor_type is avg, in or out, not '{}'", factor);
    return factor == "in" ? in : out;
  }

  std::string name_;
  Json options_ = Json::Object{};
};

NDArray default_value(const formats::Variable& variable, const Shape& shape) {
  const std::string& use = variable.role.empty() ? variable.name() : variable.role;
  if (use.ends_with("gamma") || use.ends_with("var")) return NDArray::ones(shape);
  if (shape.rank() < 2 || use.ends_with("bias") || use.ends_with("beta")) {
    return NDArray::zeros(shape);
  }
  return random::normal(shape, 0, std::sqrt(2 / static_cast<double>(shape.without(0).size())));
}

}  // namespace

NDArray initial_value(const formats::Variable& variable, const Shape& shape,
                      FunctionRef<void(const std::string&)> warn) {
  const auto attr = variable.node->attrs.find("__init__");
  if (attr == variable.node->attrs.end()) return default_value(variable, shape);
  try {
    if (const std::optional<NDArray> value = Initializer(attr->second).draw(shape)) return *value;
  } catch (const Error& error) {
    rethrow_at(text("__init__ of '{}'", variable.name()), error);
  }
  warn(text("'{}' gets the default initial values, since its __init__ is not supported: {}",
            variable.name(), attr->second.substr(0, 60)));
  return default_value(variable, shape);
}

}  // namespace emmex::train

#include "interop/onnx/import/step.h"

#include <algorithm>

#include "interop/onnx/import/translation.h"
#include "io/formats/binary.h"
#include "io/formats/listing.h"

namespace emmex::onnx {
namespace {

using Kind = Attribute::Kind;

// Shapes, axes and counts are short lists.
NDArray known_list(Step& step, Value x) {
  constexpr std::int64_t kLongestList = 1 << 20;
  if (x.shape().size() > kLongestList)
    fail("a tensor of shape {} is too large to give dimensions or axes", x.shape());
  return step.evaluate({x})[0];
}

}  // namespace

Step::Step(Translation& translation, const Node& node, Values inputs, Attributes attributes)
    : translation_(translation),
      node_(node),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      is_read_(inputs_.size()) {}

std::int64_t Step::opset() const { return translation_.opset(); }
ir::Graph& Step::graph() const { return translation_.graph(); }

Value Step::optional(int index) {
  if (index >= input_count()) return {};
  is_read_[index] = true;
  return inputs_[index];
}

Value Step::operator[](int index) {
  const Value value = optional(index);
  if (!value) fail("its input {} is missing", index);
  return value;
}

Value Step::with_rank(int index, int rank) {
  ops::check_rank((*this)[index], rank, text("input {}", index));
  return inputs_[index];
}

Values Step::inputs(int first) {
  Values values;
  for (int i = first; i < std::max(input_count(), 1); ++i) values.push_back((*this)[i]);
  return values;
}

const Attribute& Step::attribute(std::string_view name, Kind kind) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) fail("its attribute '{}' is missing", name);
  if (found->second.kind != kind) fail("its attribute '{}' has the wrong type", name);
  read_.emplace(name);
  return found->second;
}

std::int64_t Step::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kInteger).integers[0];
}

double Step::real(std::string_view name, std::optional<double> fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kReal).reals[0];
}

std::string Step::word(std::string_view name, const std::optional<std::string>& fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kText).texts[0];
}

int Step::choice(std::string_view name, const std::vector<std::string_view>& words) {
  const std::string given = word(name, std::string(words[0]));
  const auto found = std::ranges::find(words, given);
  if (found == words.end())
    fail(ErrorKind::kNotImplemented, "its {} is '{}', but only {} are supported", name, given,
         formats::listing(words));
  return static_cast<int>(found - words.begin());
}

Shape Step::integers(std::string_view name, const std::optional<Shape>& fallback) {
  return fallback && !has(name) ? *fallback : Shape(attribute(name, Kind::kIntegers).integers);
}

int Step::axis(Value x, std::optional<std::int64_t> fallback) {
  return checked_axis(integer("axis", fallback), x.shape());
}

std::optional<Shape> Step::integers_or_input(std::string_view name, int index) {
  if (has(name)) return integers(name);
  const Value given = optional(index);
  return given ? std::optional(known_integers(given)) : std::nullopt;
}

std::vector<NDArray> Step::evaluate(const Values& values) { return translation_.evaluate(values); }

Shape Step::known_integers(Value x) {
  return Shape(known_list(*this, x).to_vector<std::int64_t>());
}

std::int64_t Step::known_integer(Value x) {
  if (x.shape().size() != 1) fail("a tensor of shape {} stands where one number must", x.shape());
  return known_integers(x)[0];
}

std::vector<double> Step::known_reals(Value x) { return known_list(*this, x).to_vector<double>(); }

Value Step::constant(const NDArray& array) { return translation_.constant(array); }
Value Step::constant(const Integers& items) {
  return constant(NDArray::from({std::ssize(items)}, items));
}

Value Step::apply(std::string op, Values inputs, Attrs attrs) {
  return translation_.apply({std::move(op), std::move(attrs), std::move(inputs)});
}

Values Step::inline_graph(const Graph& body, const Values& inputs) {
  return translation_.inline_graph(body, inputs);
}

void Step::require_all_read() const {
  for (int i = 0; i < input_count(); ++i) {
    if (inputs_[i] && !is_read_[i]) unsupported(text("its input {}", i));
  }
  for (const auto& [name, attribute] : attributes_) {
    if (!read_.contains(name)) unsupported(text("its attribute '{}'", name));
  }
}

void unsupported(std::string_view what) {
  fail(ErrorKind::kNotImplemented, "{} is not supported", what);
}

Value checked_indices(Value indices, std::int64_t dimension) {
  const auto size = static_cast<double>(dimension);
  const Value given = cast(indices, DType::kInt64);
  const Value counted = where(given < 0, given + size, given);
  return provided((counted >= 0) & (counted < size), counted,
                  text("an index is out of range for an axis of {}", dimension), ErrorKind::kIndex);
}

Shape checked_shape(const Shape& shape) {
  if (shape.rank() > formats::kMaxRank || !shape.is_known())
    fail("no array can have the shape {}", shape);
  return shape;
}

Value as_scalar(Value x) { return reshape(x, {}); }

}  // namespace emmex::onnx

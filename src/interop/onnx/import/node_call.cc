#include "interop/onnx/import/node_call.h"

#include <algorithm>

#include "base/collections.h"
#include "io/formats/binary.h"
#include "io/formats/listing.h"

namespace emmex::onnx {
namespace {

using Kind = Attribute::Kind;

// Shapes, axes and counts are short lists.
Elements known_list(NodeCall& step, Value x) {
  constexpr std::int64_t kLongestList = 1 << 20;
  if (x.shape().size() > kLongestList)
    fail("a tensor of shape {} is too large to give dimensions or axes", x.shape());
  return step.interpreter().elements(step.proxies_of({x})[0]);
}

}  // namespace

NodeCall::NodeCall(Interpreter& interpreter, const Node& node, Proxies inputs,
                   Attributes attributes)
    : LayerScope(interpreter.tracer(), /*has_lasting_tables=*/true),
      interpreter_(interpreter),
      node_(node),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      is_read_(inputs_.size()) {}

Value NodeCall::optional(int index) {
  if (index >= input_count()) return {};
  is_read_[index] = true;
  return value_of(inputs_[index]);
}

Value NodeCall::operator[](int index) {
  const Value value = optional(index);
  if (!value) fail("its input {} is missing", index);
  return value;
}

Value NodeCall::with_rank(int index, int rank) {
  ops::check_rank((*this)[index], rank, text("input {}", index));
  return (*this)[index];
}

Value NodeCall::with_producers(int index, int depth) {
  (*this)[index];
  return expanded(inputs_[index], depth);
}

Values NodeCall::inputs(int first) {
  Values values;
  for (int i = first; i < std::max(input_count(), 1); ++i) values.push_back((*this)[i]);
  return values;
}

const Attribute& NodeCall::attribute(std::string_view name, Kind kind) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) fail("its attribute '{}' is missing", name);
  if (found->second.kind != kind) fail("its attribute '{}' has the wrong type", name);
  read_.emplace(name);
  return found->second;
}

std::int64_t NodeCall::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kInteger).integers[0];
}

double NodeCall::real(std::string_view name, std::optional<double> fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kReal).reals[0];
}

std::string NodeCall::word(std::string_view name, const std::optional<std::string>& fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, Kind::kText).texts[0];
}

int NodeCall::choice(std::string_view name, const std::vector<std::string_view>& words) {
  const std::string given = word(name, std::string(words[0]));
  const auto found = std::ranges::find(words, given);
  if (found == words.end())
    fail(ErrorKind::kNotImplemented, "its {} is '{}', but only {} are supported", name, given,
         formats::listing(words));
  return static_cast<int>(found - words.begin());
}

Shape NodeCall::integers(std::string_view name, const std::optional<Shape>& fallback) {
  return fallback && !has(name) ? *fallback : Shape(attribute(name, Kind::kIntegers).integers);
}

int NodeCall::axis(Value x, std::optional<std::int64_t> fallback) {
  return checked_axis(integer("axis", fallback), x.shape());
}

std::optional<Shape> NodeCall::integers_or_input(std::string_view name, int index) {
  if (has(name)) return integers(name);
  const Value given = optional(index);
  return given ? std::optional(known_integers(given)) : std::nullopt;
}

Shape NodeCall::known_integers(Value x) {
  return shape_of(known_list(*this, is_floating(x.dtype()) ? cast(x, DType::kInt64) : x));
}

Dim NodeCall::known_integer(Value x) {
  if (x.shape().size() != 1) fail("a tensor of shape {} stands where one number must", x.shape());
  return known_integers(x).dim(0);
}

std::vector<double> NodeCall::known_reals(Value x) {
  return array_of(x.type(), known_list(*this, x)).to_vector<double>();
}

Value NodeCall::checked_indices(Value indices, const Dim& size) {
  const Value checked = nn::checked_indices(indices, size);
  if (interpreter_.mode() == Interpreter::Mode::kEager) return checked;
  Proxies results = proxies_of({checked});
  interpreter_.fold_constants(proxies_of({indices}), results);
  return value_of(results[0]);
}

Value NodeCall::constant(const NDArray& array) {
  const Proxy proxy = Proxy::of(array, /*is_weight=*/true);
  if (interpreter_.mode() == Interpreter::Mode::kEager || !KnownValues::is_small(array.shape()))
    return value_of(proxy);
  interpreter_.known().add(proxy, elements_of(array));
  return value_of(interpreter_.folded(proxy));
}

Value NodeCall::result(const NDArray& array) {
  return interpreter_.mode() == Interpreter::Mode::kEager ? value_of(Proxy::of(array))
                                                          : constant(array);
}

Value NodeCall::sizes(const Shape& items) {
  if (items.is_symbolic()) return size_vector(graph(), items);
  return constant(NDArray::from({items.rank()}, Integers(items.begin(), items.end())));
}

Values NodeCall::inline_graph(const Graph& body, const Values& inputs) {
  return map_to_vector(interpreter_.inline_graph(body, proxies_of(inputs)),
                       [&](const Proxy& output) { return value_of(output); });
}

void NodeCall::require_all_read() const {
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

Shape checked_shape(const Shape& shape) {
  if (shape.rank() > formats::kMaxRank || !shape.is_known())
    fail("no array can have the shape {}", shape);
  return shape;
}

Value as_scalar(Value x) { return reshape(x, {}); }

}  // namespace emmex::onnx

#include "interop/onnx/import/known_values.h"

#include <algorithm>
#include <bit>

#include "array/state.h"
#include "array/tracer/layer_scope.h"
#include "backend/reference/table.h"
#include "base/collections.h"
#include "base/element.h"
#include "base/error.h"
#include "base/shape_env.h"
#include "graph/formula.h"
#include "ir/build.h"

namespace emmex::onnx {
namespace {

namespace reference = backend::reference;
using ir::Opcode;
using reference::Number;
using reference::Table;
using Need = KnownValues::Need;
using Operands = std::vector<const Elements*>;

std::int64_t encoded(DType dtype, Number x) {
  if (dtype == DType::kFloat64) return std::bit_cast<std::int64_t>(x.real);
  if (is_floating(dtype))
    return std::bit_cast<std::uint32_t>(static_cast<float>(rounded_to(dtype, x.real)));
  std::array<std::byte, 8> wrapped{};
  store_integer(dtype, x.integer, wrapped.data());
  return load_integer(dtype, wrapped.data());
}

Number decoded(DType dtype, std::int64_t bits) {
  if (dtype == DType::kFloat64) return {.real = std::bit_cast<double>(bits)};
  return is_floating(dtype) ? Number{.real = std::bit_cast<float>(static_cast<std::uint32_t>(bits))}
                            : Number{bits};
}

Table table_of(const ir::Type& type, const Elements& elements) {
  Table table({type.dtype, Sizes()(type.shape)});
  std::ranges::transform(elements, table.cells.begin(),
                         [&](const Dim& x) { return decoded(type.dtype, x.pinned()); });
  return table;
}

Elements elements_of(const Table& table) {
  return map_to_vector(table.cells, [&](Number x) { return Dim(encoded(table.type.dtype, x)); });
}

bool has_symbols(const Elements* elements) {
  return std::ranges::any_of(*elements, &Dim::is_symbolic);
}

// As an expression that an export can write, or none.
std::optional<Dim> integer_result(Opcode op, const Dim& x, const Dim& y) {
  switch (op) {
    case Opcode::kNegate:
      return -x;
    case Opcode::kAbs:
      return max(x, -x);
    case Opcode::kAdd:
      return x + y;
    case Opcode::kSubtract:
      return x - y;
    case Opcode::kMultiply:
      return x * y;
    case Opcode::kMaximum:
      return max(x, y);
    case Opcode::kMinimum:
      return min(x, y);
    case Opcode::kDivide:
      return least(y) > 0 ? std::optional(x / y) : std::nullopt;
    case Opcode::kModulo:
      return least(x) >= 0 && least(y) > 0 ? std::optional(x % y) : std::nullopt;
    case Opcode::kLess:
    case Opcode::kLessEqual:
    case Opcode::kEqual:
    case Opcode::kNotEqual:
      // What the bounds decide, such as that a size is not -1.
      if (least(x - y) > 0) return op == Opcode::kNotEqual;
      if (least(y - x) > 0) return op != Opcode::kEqual;
      if (least(x - y) >= 0 && op == Opcode::kLess) return 0;
      if (least(y - x) >= 0 && op == Opcode::kLessEqual) return 1;
      return surely_equal(x, y) ? std::optional<Dim>(op == Opcode::kEqual) : std::nullopt;
    default:
      return std::nullopt;
  }
}

// `dtype` is that of the last operand.
Dim mapped(Opcode op, DType dtype, const Dims& in) {
  if (op == Opcode::kSelect && !in[0].is_symbolic()) return in[0] != 0 ? in[1] : in[2];
  if (dtype == DType::kInt64 && op != Opcode::kSelect) {
    if (std::optional<Dim> exact = integer_result(op, in[0], in.back())) return *exact;
  }
  return function_of(
      text("{} {}", ir::describe(ir::Map{op}), dtype), in, [=](std::span<const std::int64_t> x) {
        const Number first = decoded(op == Opcode::kSelect ? DType::kBool : dtype, x[0]);
        const Number second = decoded(dtype, x[std::min<std::size_t>(1, x.size() - 1)]);
        return encoded(is_comparison(op) ? DType::kBool : dtype,
                       reference::compute(op, dtype, first, second, decoded(dtype, x.back())));
      });
}

Dim converted(DType from, const Dim& x, DType to) {
  if (!is_floating(from) && to == DType::kInt64) return x;
  if (!is_floating(from) && to == DType::kInt32 && x.is_symbolic() && x >= INT32_MIN &&
      x <= INT32_MAX)
    return x;
  return function_of(text("cast {} {}", from, to), {x}, [=](std::span<const std::int64_t> given) {
    return encoded(to, reference::converted(from, decoded(from, given[0]), to));
  });
}

Elements viewed(const ir::Node& node, const Elements& source) {
  if (node.as<ir::Reshape>() || node.as<ir::StopGradient>() || node.as<ir::CustomGradient>())
    return source;
  const Shape& from = node.inputs[0].shape();
  const Table input({DType::kInt64, Sizes()(from)});
  Elements result;
  Shape place = Shape::filled(from.rank(), 0);
  reference::for_each_position(Sizes()(node.types[0].shape), [&](const Shape& at) {
    for (int axis = 0; axis < at.rank(); ++axis) {
      if (const auto* slice = node.as<ir::Slice>())
        place[axis] = slice->begin[axis] + (at[axis] * slice->step[axis]);
      if (const auto* transpose = node.as<ir::Transpose>()) place[transpose->axes[axis]] = at[axis];
      if (node.as<ir::Broadcast>()) place[axis] = from[axis] == 1 ? 0 : at[axis];
    }
    result.push_back(source[input.index_of(place)]);
  });
  return result;
}

// For a primitive that only moves elements: it moves their numbers.
Elements moved(const ir::Node& node, const Operands& in) {
  Elements all;
  std::vector<Table> tables;
  tables.reserve(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) {
    Table& table = tables.emplace_back(ir::Type{DType::kInt64, Sizes()(node.inputs[i].shape())});
    const bool is_index = i == 1 && (node.as<ir::Gather>() || node.as<ir::ScatterSet>());
    for (std::size_t j = 0; j < in[i]->size(); ++j) {
      table.cells[j].integer = is_index ? (*in[i])[j].pinned() : std::ssize(all);
      all.push_back((*in[i])[j]);
    }
  }
  Table result({DType::kInt64, Sizes()(node.types[0].shape)});
  reference::try_evaluate(node.primitive, tables, result);
  return map_to_vector(result.cells, [&](Number number) { return all[number.integer]; });
}

Elements reduced(const ir::Node& node, const ir::Reduce& p, const Elements& source) {
  constexpr std::array kSteps = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum,
                                 Opcode::kMinimum};
  const Table output({DType::kInt64, Sizes()(node.types[0].shape)});
  Elements result(output.cells.size());
  auto next = source.begin();
  reference::for_each_position(Sizes()(node.inputs[0].shape()), [&](const Shape& at) {
    Shape target = at;
    for (const int axis : p.axes) target[axis] = 0;
    Dim& total = result[output.index_of(target)];
    total = target == at
                ? *next
                : mapped(kSteps.at(static_cast<int>(p.op)), node.types[0].dtype, {total, *next});
    ++next;
  });
  return result;
}

// None unless the node has a rule for symbolic elements that needs no guard.
std::optional<Elements> symbolic_result(const ir::Node& node, const Operands& in) {
  const DType dtype = node.types[0].dtype;
  if (const auto* size = node.as<ir::Size>())
    return Elements{converted(DType::kInt64, size->count, dtype)};
  if (graph::passes_through(node) || node.as<ir::Reshape>() || node.as<ir::Transpose>() ||
      node.as<ir::Slice>())
    return viewed(node, *in[0]);
  if (graph::is_check(node) &&
      std::ranges::all_of(*in[0], [](const Dim& x) { return surely_equal(x, 1); }))
    return *in[1];
  if (std::ranges::none_of(in, has_symbols)) return std::nullopt;
  if (node.as<ir::Concat>() || node.as<ir::SliceUpdate>() ||
      ((node.as<ir::Gather>() || node.as<ir::ScatterSet>()) && !has_symbols(in[1])))
    return moved(node, in);
  // No expression is as wide as a float64's bits.
  if (dtype == DType::kFloat64) return std::nullopt;
  if (node.as<ir::Cast>())
    return map_to_vector(*in[0],
                         [&](const Dim& x) { return converted(node.inputs[0].dtype(), x, dtype); });
  if (const auto* reduce = node.as<ir::Reduce>()) return reduced(node, *reduce, *in[0]);
  const auto* map = node.as<ir::Map>();
  if (map == nullptr) return std::nullopt;
  Elements result;
  for (std::size_t i = 0; i < in[0]->size(); ++i)
    result.push_back(mapped(map->op, node.inputs.back().dtype(),
                            map_to_vector(in, [&](const Elements* x) { return (*x)[i]; })));
  return result;
}

std::optional<Elements> result_of(const ir::Node& node, const Operands& in, Need need) {
  const ir::Type& type = node.types[0];
  const bool is_open = ir::is_symbolic(node.primitive) && !node.as<ir::Size>();
  if (node.types.size() > 1 || !KnownValues::is_small(type.shape) ||
      (is_open && need == Need::kOptional))
    return std::nullopt;
  if (type.shape.is_empty()) return Elements();
  if (node.as<ir::Size>() && type.dtype == DType::kFloat64 && need == Need::kOptional)
    return std::nullopt;
  if (auto result = symbolic_result(node, in)) return result;
  if (need == Need::kOptional && std::ranges::any_of(in, has_symbols)) return std::nullopt;
  if (const std::optional<NDArray> table = tracer::table_of(node.output()))
    return onnx::elements_of(*table);
  if (graph::is_check(node) && std::ranges::count(*in[0], Dim(0)) == 0) return *in[1];
  std::vector<Table> tables;
  tables.reserve(in.size());
  for (std::size_t i = 0; i < in.size(); ++i)
    tables.push_back(table_of(node.inputs[i].type(), *in[i]));
  Table result({type.dtype, Sizes()(type.shape)});
  // A window may take long however small its result is.
  if (node.as<ir::Conv>() || node.as<ir::Pool>() || node.as<ir::Unpool>() ||
      !reference::try_evaluate(node.primitive, tables, result))
    return std::nullopt;
  return elements_of(result);
}

std::optional<std::vector<Elements>> results_of(const ir::Graph& graph, const Operands& inputs,
                                                Need need) {
  ir::ValueMap<Elements> values(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i]] = *inputs[i];
  for (const ir::Node* node : live_nodes(graph)) {
    const auto operands =
        map_to_vector(node->inputs, [&](ir::Value x) -> const Elements* { return &values[x]; });
    std::optional<Elements> result = result_of(*node, operands, need);
    if (!result) return std::nullopt;
    values[node->output()] = *std::move(result);
  }
  return values.at(graph.outputs);
}

}  // namespace

Elements elements_of(const NDArray& array) {
  const Bytes bytes = bytes_of(array);
  return elements_of(Table(backend::Layout::row_major(array.state().type), bytes.data()));
}

double real_of(DType dtype, std::int64_t element) {
  return reference::converted(dtype, decoded(dtype, element), DType::kFloat64).real;
}

NDArray array_of(const ir::Type& type, const Elements& elements) {
  const Table table = table_of(type, elements);
  std::vector<std::byte> bytes(table.type.size_bytes());
  table.store(backend::Layout::row_major(table.type), bytes.data());
  return NDArray::from_bytes(table.shape(), type.dtype, bytes);
}

void KnownValues::add(const tracer::Proxy& proxy, Elements elements) {
  known_.insert_or_assign(&proxy.slot(), std::pair(proxy, std::move(elements)));
}

const Elements* KnownValues::find(const tracer::Proxy& proxy) const {
  const auto found = known_.find(&proxy.slot());
  return found != known_.end() ? &found->second.second : nullptr;
}

// Proxies wait on a stack of our own, since a chain may be deeper than the thread's.
const Elements* KnownValues::compute(const tracer::Proxy& proxy, Need need) {
  for (tracer::Proxies waiting = {proxy}; !waiting.empty();) {
    const tracer::Proxy next = waiting.back();
    const tracer::Proxy::Slot& slot = next.slot();
    if (find(next) != nullptr) {
      waiting.pop_back();
      continue;
    }
    if (!is_small(next.shape())) return nullptr;
    if (!slot.array.is_none() && need == Need::kRequired) {
      add(next, elements_of(slot.array));
      continue;
    }
    if (slot.producer == nullptr) return nullptr;
    const tracer::Operation& operation = *slot.producer;
    const auto missing =
        std::ranges::find_if(operation.inputs, [&](const auto& x) { return find(x) == nullptr; });
    if (missing != operation.inputs.end()) {
      if (need == Need::kOptional) return nullptr;
      waiting.push_back(*missing);
      continue;
    }
    const graph::Formula* const formula = graph::formula_of(operation.call);
    const Operands inputs = map_to_vector(operation.inputs, [&](const auto& x) { return find(x); });
    auto results = formula != nullptr ? results_of(formula->primitives, inputs, need)
                                      : results_of(*operation.lowered(), inputs, need);
    if (!results) return nullptr;
    add(next, std::move((*results)[slot.output]));
  }
  return find(proxy);
}

}  // namespace emmex::onnx

// Formulas in MXNet's operators, one for each primitive, in the forms that MXNet 1.9 runs.

#include <algorithm>
#include <array>
#include <limits>

#include "base/collections.h"
#include "base/error.h"
#include "emmex/function.h"
#include "emmex/ops/control_flow.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/selection.h"
#include "graph/editing.h"
#include "graph/formula.h"
#include "graph/size_carriers.h"
#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/loop.h"
#include "ir/math.h"
#include "nn/pooling.h"
#include "ops/inference.h"

namespace emmex::graph {
namespace {

using ir::Opcode;
using ir::Value;

std::string number(std::int64_t value) { return std::to_string(value); }
std::string tuple(const ir::Axes& axes) {
  return to_string(Shape(std::vector<std::int64_t>(axes.begin(), axes.end())));
}
std::string classic_dtype(Value y) { return std::string(name_of(classic_type(y.type()).dtype)); }
std::string classic_shape(const Shape& shape) { return to_string(ops::at_least_vector(shape)); }
Value input_of(Value y, int index = 0) { return y.node().inputs[index]; }

const char* operator_for(Opcode op) {
  // In the order of the opcodes, up to the last that a front end uses.
  constexpr auto kNames = std::to_array<const char*>({"_copy",
                                                      "negative",
                                                      "abs",
                                                      "sign",
                                                      "relu",
                                                      "floor",
                                                      "ceil",
                                                      "trunc",
                                                      "sqrt",
                                                      "exp",
                                                      "expm1",
                                                      "log",
                                                      "log1p",
                                                      "sin",
                                                      "cos",
                                                      "tanh",
                                                      "erf",
                                                      "sigmoid",
                                                      "broadcast_add",
                                                      "broadcast_sub",
                                                      "broadcast_mul",
                                                      "broadcast_div",
                                                      "broadcast_power",
                                                      "broadcast_maximum",
                                                      "broadcast_minimum",
                                                      "broadcast_equal",
                                                      "broadcast_not_equal",
                                                      "broadcast_lesser",
                                                      "broadcast_lesser_equal",
                                                      "where",
                                                      "log2",
                                                      "log10",
                                                      "cbrt",
                                                      "tan",
                                                      "arcsin",
                                                      "arccos",
                                                      "arctan",
                                                      "sinh",
                                                      "cosh",
                                                      "arcsinh",
                                                      "arccosh",
                                                      "arctanh",
                                                      "erfinv",
                                                      "gamma",
                                                      "gammaln",
                                                      "broadcast_mod"});
  static_assert(kNames.size() == static_cast<int>(Opcode::kModulo) + 1);
  return kNames.at(static_cast<int>(op));
}

// Padding, as the data between pieces of what it replaces.
Value joined_with_borders(const Shape& begin, Value base, Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim end = begin.dim(axis) + x.dim(axis);
    const auto border = [&](const Dim& from, const Dim& to) {
      const Shape first =
          Shape::filled(axis, 0).followed_by(begin.axes(axis, x.rank())).with(axis, from);
      return ir::apply(
          ir::Slice{first, Shape::filled(x.rank(), 1), x.shape().with(axis, to - from)}, {base});
    };
    ir::Values parts = {x};
    if (begin.dim(axis) != 0) parts.insert(parts.begin(), border(0, begin.dim(axis)));
    if (end != base.dim(axis)) parts.push_back(border(end, base.dim(axis)));
    if (parts.size() > 1) x = concatenate(parts, axis);
  }
  return x;
}

Value count_of(Value like, const Dim& count) {
  return size_value(like.graph(), count, DType::kInt64);
}

// Where in the whole array a gather or a scatter along the axis reads or writes.
Value flat_positions(Value data, Value indices, int axis) {
  const Shape& shape = data.shape();
  const Value firsts = slice_axis(reshape(iota(data.graph(), shape.count()), shape), axis, 0, 1);
  return firsts + minimum(maximum(indices, 0), count_of(data, shape.dim(axis) - 1)) *
                      count_of(data, shape.axes(axis + 1, shape.rank()).count());
}

// As a bound of `slice`, which may count from the end; none if it is neither way a number.
std::optional<std::int64_t> slice_bound(const Dim& position, const Dim& dimension) {
  if (!position.is_symbolic()) return position.pinned();
  const Dim from_the_end = position - dimension;
  return from_the_end.is_symbolic() ? std::nullopt : std::optional(from_the_end.pinned());
}

class FormulaWriter {
 public:
  FormulaWriter(EntryTypes types, SizeCarriers& sizes, const TableWriter& write_table)
      : types_(types), sizes_(sizes), write_table_(write_table) {}

  std::vector<Entry> write(const Formula& formula, const std::vector<Entry>& inputs) {
    const auto without_checks = [](ir::Graph& target, const ir::Node& node, const ir::Values& in) {
      if (is_check(node)) return ir::Values{in[1]};
      const bool is_skipped = passes_through(node) && node.as<ir::Broadcast>() == nullptr;
      return is_skipped ? ir::Values{in[0]} : target.add_node(node.primitive, in);
    };
    const std::unique_ptr<ir::Graph> graph = rewrite(formula.primitives, without_checks);
    for (auto input = inputs.begin(); const Value x : graph->inputs()) {
      const Symbol given({*input++});
      written_[x.id()] = {converted(given, x.type(), classic_type(x.type())), x.shape()};
      sizes_.add(written_[x.id()].symbol, x.shape());
    }
    // In order, so that no recursion gets deep.
    const ir::ValueMap<int> uses = use_counts(*graph);
    for (const ir::Node* node : live_nodes(*graph)) {
      graph->origin = node->origin;
      try {
        for (const Value y : node->outputs()) {
          if (uses[y] > 0) compact(y);
        }
      } catch (const Error& error) {
        rethrow_at(node->origin ? *node->origin : "a layer", error);
      }
    }
    std::vector<Entry> outputs;
    for (const Value y : graph->outputs)
      outputs.push_back(converted(full(y), classic_type(y.type()), y.type()).heads()[0]);
    return outputs;
  }

 private:
  // A symbol that has a value's rank, and broadcasts to its shape.
  struct Compact {
    Symbol symbol;
    Shape shape;
  };

  Symbol converted(Symbol x, const ir::Type& from, const ir::Type& to) const {
    if (types_ == EntryTypes::kClassic) return x;
    if (from.dtype != to.dtype) x = compose("Cast", {x}, {{"dtype", text("{}", to.dtype)}});
    if (surely_equal(from.shape, to.shape)) return x;
    return compose("_np_reshape", {x}, {{"newshape", to_string(to.shape)}});
  }

  Compact compact(Value y) {
    if (const auto found = written_.find(y.id()); found != written_.end()) return found->second;
    if (y.shape().is_empty())
      fail(ErrorKind::kNotImplemented, "MXNet's graphs have no empty arrays");
    if (const std::optional<Symbol> table = write_table_ ? write_table_(y) : std::nullopt)
      return written_[y.id()] = {*table, y.shape()};
    Compact result =
        std::visit([&](const auto& p) { return this->form(p, y); }, y.node().primitive);
    return written_[y.id()] = std::move(result);
  }

  Symbol full(Value y) {
    const auto [symbol, shape] = compact(y);
    return sizes_.broadcast(symbol, {classic_type(y.type()).dtype, shape}, y.shape());
  }

  // An operator of the primitive's inputs in full.
  Compact plain(Value y, const char* op, const Attrs& attrs = {}) {
    std::vector<Symbol> inputs;
    for (const Value input : y.node().inputs) inputs.push_back(full(input));
    return {compose(op, inputs, attrs), y.shape()};
  }

  static Compact as_dtype_of(Value y, const Compact& x) {
    return {compose("Cast", {x.symbol}, {{"dtype", classic_dtype(y)}}), x.shape};
  }

  template <class P>
  Compact form(const P& /*p*/, Value y) {
    const ir::Node& node = y.node();
    // A loop's body still has these.
    if (is_check(node) || passes_through(node)) return compact(input_of(y, is_check(node) ? 1 : 0));
    if (!has_decomposition(node.primitive))
      fail(ErrorKind::kNotImplemented, "MXNet has no operator for '{}'", describe(node.primitive));
    return compact(decomposition(node.primitive, node.inputs)[y.index()]);
  }

  static Compact form(const ir::Constant& p, Value y) {
    const Shape ones = Shape::filled(y.rank(), 1);
    const Attrs attrs = {{"shape", classic_shape(ones)},
                         {"value", text("{}", p.value)},
                         {"dtype", classic_dtype(y)}};
    return {compose("_full", {}, attrs), ones};
  }

  Compact form(const ir::Size& p, Value y) { return as_dtype_of(y, {sizes_.number(p.count), {}}); }

  Compact form(const ir::Iota& p, Value y) {
    if (p.count.is_symbolic()) return {sizes_.range(p.count, y.dtype()), y.shape()};
    return plain(y, "_arange",
                 {{"start", "0"}, {"stop", number(p.count.pinned())}, {"dtype", classic_dtype(y)}});
  }

  Compact form(const ir::Broadcast& /*p*/, Value y) { return compact(input_of(y)); }

  Compact form(const ir::Map& p, Value y) {
    if (p.op == Opcode::kSelect) return plain(y, "where");
    std::vector<Symbol> inputs;
    Shape shape;
    for (const Value input : y.node().inputs) {
      inputs.push_back(compact(input).symbol);
      shape = ir::broadcast_shapes(shape, compact(input).shape);
    }
    const Compact result = {compose(operator_for(p.op), inputs), shape};
    return classic_dtype(y) == classic_dtype(input_of(y)) ? result : as_dtype_of(y, result);
  }

  Compact form(const ir::Cast& p, Value y) {
    if (p.dtype == DType::kBool) return compact(not_equal(input_of(y), 0));
    return as_dtype_of(y, compact(input_of(y)));
  }

  Compact form(const ir::Reshape& p, Value y) {
    const Value x = input_of(y);
    if (compact(x).shape.count() == 1 && p.shape.is_symbolic()) {
      const Shape ones = Shape::filled(y.rank(), 1);
      return {sizes_.reshape(compact(x).symbol, {}, ones), ones};
    }
    return {sizes_.reshape(full(x), x.shape(), ops::at_least_vector(p.shape)), p.shape};
  }

  Compact form(const ir::Transpose& p, Value y) {
    return plain(y, "transpose", {{"axes", tuple(p.axes)}});
  }

  Compact form(const ir::Slice& p, Value y) {
    const Value x = input_of(y);
    if (y.rank() == 0) return compact(x);
    op::Slice bounds;
    ir::Axes others;
    for (int axis = 0; axis < y.rank(); ++axis) {
      const std::int64_t step = p.step[axis];
      const Dim size = x.dim(axis);
      const Dim first = p.begin.dim(axis);
      const Dim end = first + (y.dim(axis) * step);
      const Dim left = step > 0 ? size - first : first + 1;
      const bool is_open = surely_equal(y.dim(axis), divided_up(left, std::abs(step)));
      const auto begin_bound = slice_bound(first, size);
      const auto end_bound = is_open ? std::nullopt : slice_bound(end, size);
      const bool has_bounds = begin_bound && (is_open || end_bound);
      if (!has_bounds) others.push_back(axis);
      bounds.begin.push_back(has_bounds ? begin_bound : 0);
      bounds.end.push_back(has_bounds ? end_bound : std::nullopt);
      bounds.step.emplace_back(has_bounds ? step : 1);
    }
    Symbol result = op::slice(full(x), bounds);
    for (const int axis : others) {
      const Value places = iota(y.graph(), y.dim(axis)) * static_cast<double>(p.step[axis]) +
                           count_of(y, p.begin.dim(axis));
      result = op::take(result, full(places), {axis});
    }
    return {result, y.shape()};
  }

  Compact form(const ir::SliceUpdate& p, Value y) {
    if (p.step != Shape::filled(y.rank(), 1)) return form<ir::SliceUpdate>(p, y);
    return compact(joined_with_borders(p.begin, input_of(y), input_of(y, 1)));
  }

  Compact form(const ir::Concat& p, Value y) {
    return plain(y, "Concat",
                 {{"dim", number(p.axis)}, {"num_args", number(std::ssize(y.node().inputs))}});
  }

  Compact form(const ir::Gather& p, Value y) {
    const Compact indices = compact(input_of(y, 1));
    const Attrs axis = {{"axis", number(p.axis)}};
    if (surely_equal(indices.shape, Shape::filled(y.rank(), 1).with(p.axis, y.dim(p.axis)))) {
      const Symbol list = compose("Reshape", {indices.symbol}, {{"shape", "(-1,)"}});
      return {compose("take", {full(input_of(y)), list}, axis), y.shape()};
    }
    if (y.dim(p.axis) == 1)
      return plain(y, "pick", {{"axis", number(p.axis)}, {"keepdims", "True"}});
    return compact(take(flat(input_of(y)), flat_positions(input_of(y), input_of(y, 1), p.axis), 0));
  }

  // `_scatter_set_nd` would be shorter, but in MXNet it is right only in place.
  Compact form(const ir::ScatterSet& p, Value y) {
    const Value places = with_axis(flat_positions(y, input_of(y, 1), p.axis), 0);
    const auto scattered = [&](Value updates) {
      const Attrs size = {{"shape", to_string(Shape{y.shape().size()})}};
      const Symbol all = compose("scatter_nd", {full(updates), full(places)}, size);
      return compose("Reshape", {all}, {{"shape", classic_shape(y.shape())}});
    };
    const Value updates = input_of(y, 2);
    return {
        compose("where", {scattered(full_like(updates, 1)), scattered(updates), full(input_of(y))}),
        y.shape()};
  }

  // Only count_sketch adds up what goes to one place, and MXNet has that only for GPUs. It takes
  // its places as floats, which float64 holds exactly.
  Compact form(const ir::ScatterAdd& p, Value y) {
    if (types_ == EntryTypes::kClassic) return form<ir::ScatterAdd>(p, y);
    const Value updates = with_axis(flat(cast(input_of(y, 2), DType::kFloat64)), 0);
    const Value places = flat(cast(flat_positions(y, input_of(y, 1), p.axis), DType::kFloat64));
    const Symbol sums =
        compose("_contrib_count_sketch", {full(updates), full(places), full(full_like(places, 1))},
                {{"out_dim", number(y.shape().size())}});
    const Compact added = {compose("Reshape", {sums}, {{"shape", classic_shape(y.shape())}})};
    return {compose("broadcast_add", {full(input_of(y)), as_dtype_of(y, added).symbol}), y.shape()};
  }

  Compact form(const ir::Reduce& p, Value y) {
    if (p.axes.empty()) return compact(input_of(y));
    constexpr std::array kNames = {"sum", "prod", "max", "min"};
    return plain(y, kNames.at(static_cast<int>(p.op)),
                 {{"axis", tuple(p.axes)}, {"keepdims", "True"}});
  }

  Compact form(const ir::ArgReduce& p, Value y) {
    return as_dtype_of(y, plain(y, p.op == ir::Reduction::kMax ? "argmax" : "argmin",
                                {{"axis", number(p.axis)}, {"keepdims", "True"}}));
  }

  Compact form(const ir::Scan& p, Value y) {
    return plain(y, "_np_cumsum", {{"axis", number(p.axis)}});
  }

  Compact form(const ir::Sort& p, Value y) {
    return plain(y, "topk",
                 {{"axis", number(p.axis)},
                  {"k", number(p.count.pinned())},
                  {"dtype", "int64"},
                  {"is_ascend", p.descending ? "False" : "True"}});
  }

  Compact form(const ir::MatMul& /*p*/, Value y) {
    return plain(y, y.rank() == 2 ? "dot" : "batch_dot");
  }

  // A forward convolution is always an operator, and a transposed one here has no padding.
  Compact form(const ir::Conv& p, Value y) {
    return plain(y, "Deconvolution",
                 {{"kernel", to_string(p.window.size)},
                  {"stride", to_string(p.window.stride)},
                  {"dilate", to_string(p.window.dilation)},
                  {"num_filter", number(y.shape()[1])},
                  {"num_group", number(p.groups)},
                  {"no_bias", "True"}});
  }

  Compact form(ir::Pool p, Value y) {
    const bool is_max = p.op == ir::Reduction::kMax;
    if (y.node().inputs.size() > 1 || p.window.dilation.size() > 1) return form<ir::Pool>(p, y);
    if (!is_floating(y.dtype()))
      return compact(cast(ir::apply(p, {as_real(input_of(y))}), y.dtype()));
    if (p.window.pad_begin != p.window.pad_end) {
      const Value x =
          nn::pad_for(p.window, input_of(y), is_max ? std::numeric_limits<float>::lowest() : 0);
      p.window.pad_begin = p.window.pad_end = Shape::filled(p.window.rank(), 0);
      return compact(ir::apply(p, {x}));
    }
    return plain(y, "Pooling",
                 {{"kernel", to_string(p.window.size)},
                  {"stride", to_string(p.window.stride)},
                  {"pad", to_string(p.window.pad_begin)},
                  {"pool_type", is_max ? "max" : "sum"}});
  }

  Compact form(const ir::Softmax& p, Value y) {
    return plain(y, p.log ? "log_softmax" : "softmax", {{"axis", number(p.axis)}});
  }

  // All results are written at once. A `foreach` needs a sequence, so one may be made up.
  Compact form(const ir::Loop& p, Value y) {
    const ir::Node& node = y.node();
    ir::LoopInputs given = loop_inputs(p, node.inputs);
    for (Value& sequence : given.sequences) sequence = p.is_reversed ? flip(sequence, 0) : sequence;
    const auto symbols_of = [&](const ir::Values& values) {
      return map_to_vector(values, [&](Value x) { return full(x); });
    };
    const auto value_for = [&](const Symbol& symbol, const ir::Type& type) {
      const Value x = y.graph().add_input(type);
      written_[x.id()] = {symbol, type.shape};
      return x;
    };
    const auto write_step = [&](const std::vector<Symbol>& items,
                                const std::vector<Symbol>& states) {
      ir::Values operands;
      for (std::size_t i = 0; i < states.size() + given.sequences.size(); ++i)
        operands.push_back(value_for(i < states.size() ? states[i] : items[i - states.size()],
                                     p.body->inputs()[i].type()));
      operands.insert(operands.end(), given.captured.begin(), given.captured.end());
      const std::vector<Symbol> results = symbols_of(gated_step(p, y.graph(), operands));
      const auto middle = results.begin() + p.states;
      op::Step<Symbol> step = {{middle, results.end()}, {results.begin(), middle}};
      // A body must read all its items and states.
      const NodeOrder body(Symbol::group(results));
      for (const std::vector<Symbol>& variables : {items, states}) {
        std::ranges::copy_if(variables, std::back_inserter(step.outputs), [&](const Symbol& x) {
          return std::ranges::count(body.variables(), x.heads()[0].node.get()) == 0;
        });
      }
      return step;
    };
    const op::Step<Symbol> loop = op::foreach<Symbol>(
        write_step,
        symbols_of(given.sequences.empty() ? ir::Values{iota(y.graph(), p.count)}
                                           : given.sequences),
        symbols_of(given.states));
    for (int i = 0; const Value result : node.outputs()) {
      Symbol symbol = i < p.states ? loop.states[i] : loop.outputs[i - p.states];
      if (i >= p.states && result.rank() == 1) symbol = op::reshape(symbol, {.shape = {-1}});
      if (i++ >= p.states && p.is_reversed) symbol = op::reverse(symbol, {{0}});
      written_[result.id()] = {symbol, result.shape()};
    }
    return written_.at(y.id());
  }

  EntryTypes types_;
  SizeCarriers& sizes_;
  const TableWriter& write_table_;
  // By the id of a value.
  std::unordered_map<int, Compact> written_;
};

}  // namespace

ir::Type classic_type(const ir::Type& type) {
  return {type.dtype == DType::kBool ? DType::kFloat32 : type.dtype,
          ops::at_least_vector(type.shape)};
}

Symbol without_formulas(const Symbol& symbol, EntryTypes types,
                        const std::vector<std::pair<Symbol, Shape>>& inputs,
                        const TableWriter& write_table) {
  SizeCarriers sizes;
  for (const auto& [variable, shape] : inputs) sizes.add(variable, shape);
  const NodeOrder order(symbol);
  std::vector<Entry> copies(order.entry_count());
  const auto copies_of = [&](std::vector<Entry> entries) {
    for (Entry& entry : entries) entry = copies[order.entry_id(entry)];
    return entries;
  };
  for (const auto& node : order.nodes()) {
    const auto first = copies.begin() + order.entry_id(*node, 0);
    if (const Formula* const formula = formula_of(node->call)) {
      std::ranges::copy(
          FormulaWriter(types, sizes, write_table).write(*formula, copies_of(node->inputs)), first);
      continue;
    }
    const auto copy = node->is_variable() ? node : with_inputs(*node, copies_of(node->inputs));
    for (int i = 0; i < node->output_count(); ++i) first[i] = {copy, i};
  }
  return Symbol(copies_of(symbol.heads()));
}

}  // namespace emmex::graph

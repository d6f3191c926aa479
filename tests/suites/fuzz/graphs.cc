// Symbol JSON, and the parameters of operators and of data sources.

#include <set>

#include "base/numpy_mode.h"
#include "base/unicode.h"
#include "emmex/io.h"
#include "emmex/ops/control_flow.h"
#include "emmex/tensor.h"
#include "graph/inference.h"
#include "io/data/parameters.h"
#include "io/formats/json.h"
#include "io/formats/symbol_json.h"
#include "io/formats/variables.h"
#include "suites/fuzz/json_mutation.h"

namespace emmex::fuzz {
namespace {

using formats::Json;
using Symbols = std::vector<Symbol>;

std::string plausible_value(const ops::Param& param, const void* defaults) {
  using enum ops::Param::Kind;
  if (!param.is_required) return param.format(defaults);
  if (param.kind == kInteger || param.kind == kReal) return "2";
  const bool is_tuple =
      param.kind == kShape || param.kind == kOptionalTuple || param.kind == kReals;
  return is_tuple ? "(2, 2)" : param.format(defaults);
}

Attrs plausible_attrs(const std::vector<ops::Param>& params, const void* defaults) {
  Attrs attrs;
  for (const ops::Param& param : params)
    attrs.emplace(param.name, plausible_value(param, defaults));
  return attrs;
}

Attrs plausible_attrs(const ops::Operator& op) {
  Attrs attrs = plausible_attrs(op.params, op.copy_options(nullptr).get());
  attrs.erase(op.count_param);
  return attrs;
}

Texts parameter_words() {
  std::set<std::string> words = {
      "None",    "True",  "np.int64(", "(1,)",   "()",        "[0,-1]",    "3L",      "inf",
      "float16", "int64", "bool",      "cpu(0)", "__shape__", "__dtype__", "lr_mult", "value_type"};
  for (const ops::Operator* op : ops::all_operators()) {
    for (const ops::Param& param : op->params) {
      words.emplace(param.name);
      for (const std::string_view choice : param.choices) words.emplace(choice);
    }
  }
  return {words.begin(), words.end()};
}

Symbol input(const char* name, const char* shape) {
  return Symbol::variable(name, {{"__shape__", shape}});
}

Symbols whole_graphs() {
  Symbol net = input("data", "(2, 3, 8, 8)");
  net =
      compose("Convolution", {net}, {{"kernel", "(3, 3)"}, {"num_filter", "4"}, {"lr_mult", "2"}});
  net = compose("Activation", {compose("BatchNorm", {net})}, {{"act_type", "relu"}});
  net = compose("Pooling", {net}, {{"kernel", "(2, 2)"}});
  net = compose("Concat", compose("SliceChannel", {net}, {{"num_outputs", "2"}}).split());
  net = compose("SoftmaxOutput", {compose("FullyConnected", {net}, {{"num_hidden", "3"}})});
  const Symbol x = input("x", "(1,)");
  const auto step = [](const Symbols& states) {
    return op::Step<Symbol>{{states[0]}, {states[0] * 2}};
  };
  return {net,
          op::foreach<Symbol>([&](const Symbols& items,
                                  const Symbols& states) { return step({items[0] + states[0]}); },
                              {input("items", "(3, 1)")}, {x})
              .outputs[0],
          op::while_loop<Symbol>([](const Symbols& states) { return states[0]; }, step, {x}, 4)
              .outputs[0],
          op::cond<Symbol>(x, [&] { return Symbols{x + 1}; }, [&] { return Symbols{x * x}; })[0]};
}

Texts symbol_seeds() {
  Texts seeds;
  for (const Symbol& graph : whole_graphs()) {
    for (const ops::Spelling spelling : {ops::Spelling::kBefore2, ops::Spelling::kSince2})
      seeds.push_back(dump_json(formats::parse_json(formats::write_symbol(graph, spelling))));
  }
  seeds.emplace_back(R"json({"nodes": [{"op": "null", "name": "x", "param": {}, "inputs": []},
{"op": "null", "name": "g", "inputs": []}, {"op": "null", "name": "b", "inputs": []},
{"op": "BatchNorm", "name": "n", "attr": {"gamma_lr_mult": "2"}, "inputs": [[0, 0], [1, 0], [2, 0]]},
{"op": "argmax", "name": "m", "param": {"axis": -1}, "inputs": [[3, 0]]}], "heads": [[4, 0]]})json");
  for (const ops::Operator* op : ops::all_operators()) {
    accepts([&] {
      const Attrs attrs = plausible_attrs(*op);
      Symbols inputs(ops::parse_call(*op, attrs, 2).inputs().size());
      for (Symbol& each : inputs) each = input("x", "(2, 2)");
      seeds.push_back(
          dump_json(formats::parse_json(to_json(compose(op->name, inputs, attrs, "n")))));
    });
  }
  return seeds;
}

bool run_symbol(std::string_view json) {
  const NumpyShapeScope mode(json.size() % 2 == 1);
  Symbol symbol;
  if (!accepts([&] { symbol = symbol_from_json(checked_utf8(json)); })) return false;
  const graph::NodeOrder order(symbol);
  accepts([&] { formats::variables_of(symbol); });
  accepts([&] { graph::infer_entry_shapes(order, ByName<Shape>()); });
  accepts([&] { graph::infer_entry_types(order, ByName<DType>()); });
  const std::string saved = to_json(symbol);
  require(accepts([&] { formats::parse_json(saved); }), "a saved graph is JSON");
  accepts([&] {
    require(graph::NodeOrder(symbol_from_json(saved)).nodes().size() == order.nodes().size(),
            "a saved graph loads with all its nodes");
  });
  return true;
}

// An input is the name of an operator or a source, and then a part `KEY=VALUE` for each parameter.
std::string call_text(std::string_view name, const Attrs& attrs) {
  Texts parts = {std::string(name)};
  for (const auto& [key, value] : attrs) parts.push_back(key + "=" + value);
  return joined_parts(parts);
}

Texts parameter_seeds() {
  Texts seeds;
  for (const ops::Operator* op : ops::all_operators()) {
    if (!op->params.empty()) seeds.push_back(call_text(op->name, plausible_attrs(*op)));
  }
  for (const data::SourceKind& kind : data::source_kinds())
    seeds.push_back(call_text(kind.name, plausible_attrs(kind.params, kind.defaults().get())));
  return seeds;
}

void use_operator(const ops::Operator& op, const Attrs& attrs) {
  const ops::Call call = ops::parse_call(op, attrs, 2);
  std::string key;
  ops::append_key(call, key);
  ops::launch_scalars(call);
  const Attrs written = ops::attrs_of(call);
  require(accepts([&] {
            require(ops::attrs_of(ops::parse_call(op, written, 2)) == written,
                    "parameters read as they were written");
          }),
          "parameters that were written can be read");
  call.inputs();
  call.outputs();
  ops::requested_context(call);
}

bool run_parameters(std::string_view input) {
  const Texts parts = parts_of(input);
  Attrs attrs;
  for (const std::string& part : std::span(parts).subspan(1))
    attrs[part.substr(0, part.find('='))] = part.substr(part.find('=') + 1);
  return accepts([&] {
    const auto kind = std::ranges::find(data::source_kinds(), parts[0], &data::SourceKind::name);
    if (kind == data::source_kinds().end())
      return use_operator(ops::operator_named(parts[0]), attrs);
    // The source isn't made, since its parameters name files.
    const std::shared_ptr<void> options = kind->defaults();
    data::unknown_keys(*kind, attrs);
    data::read_options(kind->params, attrs, options.get());
    data::check_bounds(kind->params, options.get());
  });
}

std::string mutated_value(std::string_view input, std::mt19937& draws) {
  Texts parts = parts_of(input);
  std::string& part = parts[draws() % parts.size()];
  const std::size_t start = part.find('=') + 1;
  part = part.substr(0, start) + mutated_bytes(part.substr(start));
  return joined_parts(parts);
}

}  // namespace

std::vector<Target> graph_targets() {
  return {{"symbol", symbol_seeds, run_symbol, parameter_words, mutated_json},
          {"parameters", parameter_seeds, run_parameters, parameter_words, mutated_value}};
}

}  // namespace emmex::fuzz

// From a library's operators to the registry's, with their rules.

#include <algorithm>
#include <limits>

#include "array/sparse/parts.h"
#include "base/collections.h"
#include "base/parse.h"
#include "extension/definition.h"
#include "ops/registry.h"

namespace emmex::extension {
namespace {

constexpr const char* kSubgraphKey = "subgraph_sym_json";
constexpr const char* kExtraInputsKey = "__ext_extra_inputs__";

// Takes over a list that the library has allocated.
std::vector<Shape> taken_shapes(const Library& library, unsigned** dimensions, int* ranks,
                                int count) {
  const auto owners = std::pair(library.owned(dimensions), library.owned(ranks));
  std::vector<Shape> shapes;
  for (int i = 0; i < count; ++i) {
    const auto owner = library.owned(dimensions[i]);
    shapes.emplace_back(std::vector<std::int64_t>(dimensions[i], dimensions[i] + ranks[i]));
  }
  return shapes;
}

Shape as_far_as_known(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0) shape[axis] = kUnknownDimension;
  }
  return shape.rank() == 0 ? Shape::unknown() : shape;
}

// A rule may well fail while an input is unknown; it is asked again once all are known.
bool ask(const Library& library, std::string_view rule, bool knows_all, FunctionRef<int()> call) {
  try {
    library.check(rule, call);
    return true;
  } catch (const Error&) {
    if (knows_all) throw;
    return false;
  }
}

void read_ports(Use& use) {
  const Definition& definition = *use.definition;
  const Library& library = *definition.library;
  const AttrList attrs(use.attrs);
  int inputs = -1;
  int outputs = -1;
  library.check("parser of attributes", [&] {
    return library.parse(definition.parse, attrs.keys.data(), attrs.values.data(), attrs.count,
                         &inputs, &outputs);
  });
  if (outputs < 1) fail("the library gives it {} outputs", outputs);
  use.inputs =
      inputs == 1 ? std::vector<ops::Input>{{"data"}} : ops::numbered_inputs("data", inputs);
  use.outputs = outputs == 1 ? ops::Outputs(1) : ops::numbered_outputs(outputs);
  if (definition.list_changed_inputs == nullptr) return;
  int* changed = nullptr;
  int count = 0;
  library.check("list of changed inputs", [&] {
    return library.list_changed_inputs(definition.list_changed_inputs, attrs.keys.data(),
                                       attrs.values.data(), attrs.count, &changed, &count);
  });
  const auto owner = library.owned(changed);
  for (const int input : std::span(changed, count)) {
    if (input < 0 || input >= inputs) fail("it has no input {} to change", input);
    use.inputs[input].role = ops::InputRole::kState;
  }
}

ops::Call read_call(const ops::Operator& op, const Definition& definition, const Attrs& attrs,
                    std::vector<Symbol> subgraphs) {
  const auto use = std::make_shared<Use>(Use{&definition, attrs});
  if (definition.holds_subgraph || !subgraphs.empty()) {
    use->graph = passes::only_subgraph(subgraphs);
    use->attrs[kSubgraphKey] = definition.library->json_of(subgraphs[0]);
  }
  if (definition.holds_subgraph) {
    use->inputs = use->graph->inputs();
    use->outputs = use->graph->outputs();
  } else {
    read_ports(*use);
  }
  use->described_inputs = static_cast<int>(use->inputs.size());
  if (const auto extra = attrs.find(kExtraInputsKey); extra != attrs.end()) {
    for (ops::Input& input : ops::numbered_inputs("extra", parse_integer(extra->second)))
      use->inputs.push_back(std::move(input));
  }
  return {&op, use, std::move(subgraphs)};
}

// Functions, each for a kind of device.
struct ByDevice {
  const char** devices = nullptr;
  Callback* functions = nullptr;
  int count = 0;

  Callback for_cpu() const {
    for (int i = 0; i < count; ++i) {
      if (std::string_view(devices[i]) == "cpu") return functions[i];
    }
    return nullptr;
  }
};

std::pair<std::string, Definition> definition_at(const Library& library, int index) {
  Definition made = {&library};
  const char* name = nullptr;
  int holds_subgraph = 0;
  ByDevice forward;
  ByDevice backward;
  ByDevice state;
  library.get_operator(index, &name, &holds_subgraph, &forward.devices, &forward.functions,
                       &forward.count, &backward.devices, &backward.functions, &backward.count,
                       &state.devices, &state.functions, &state.count, &made.parse,
                       &made.infer_types, &made.infer_storages, &made.infer_shapes,
                       &made.list_changed_inputs);
  made.holds_subgraph = holds_subgraph != 0;
  made.forward = forward.for_cpu();
  made.backward = backward.for_cpu();
  made.create_state = state.for_cpu();
  if (forward.count + state.count == 0)
    fail("operator '{}' has neither a forward function nor a state", name);
  if (!made.holds_subgraph && !(made.parse && made.infer_types && made.infer_shapes))
    fail("operator '{}' needs setParseAttrs, setInferType and setInferShape", name);
  return {name, made};
}

// Nodes and frontends keep pointers to an operator, so its registry is never destroyed.
void add_operator(const std::string& name, const Definition& given) {
  const auto* const definition = new Definition(given);
  ops::Operator& op =
      (new ops::Registry)
          ->add(op::Function<Use>(name), {.doc = "An operator of an extension library.",
                                          .list_inputs = [](const Use& use) { return use.inputs; },
                                          .outputs = [](const Use& use) { return use.outputs; },
                                          .infer = infer_shapes,
                                          .types = infer_types,
                                          .run = run});
  op.read_call = [&op, definition](const Attrs& attrs, std::vector<Symbol> subgraphs) {
    return read_call(op, *definition, attrs, std::move(subgraphs));
  };
  op.infer_storages = [](const void* use, const std::vector<Storage>& inputs) {
    return infer_storages(*static_cast<const Use*>(use), inputs);
  };
  ops::add_operator(op);
}

}  // namespace

ShapeList::ShapeList(const std::vector<Shape>& shapes) : dimensions(shapes.size()) {
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (const std::int64_t dimension : shapes[i]) {
      if (dimension > std::numeric_limits<unsigned>::max())
        fail("shape {} is too large for an extension library", shapes[i]);
      dimensions[i].push_back(static_cast<unsigned>(std::max<std::int64_t>(dimension, 0)));
    }
    pointers.push_back(dimensions[i].data());
    ranks.push_back(shapes[i].rank());
  }
}

void infer_shapes(const Use& use, ops::Shapes& s) {
  if (use.definition->holds_subgraph) return use.graph->infer(s);
  // Rules take their first input for granted.
  if (use.described_inputs > 0 && !s[0].is_known()) return;
  const Library& library = *use.definition->library;
  std::vector<Shape> given;
  given.reserve(use.described_inputs);
  for (int port = 0; port < use.described_inputs; ++port) given.push_back(s[port]);
  const bool knows_all = std::ranges::all_of(given, &Shape::is_known);
  ShapeList list(given);
  const AttrList attrs(use.attrs);
  const int output_count = static_cast<int>(use.outputs.size());
  unsigned** input_dimensions = nullptr;
  unsigned** output_dimensions = nullptr;
  int* input_ranks = nullptr;
  int* output_ranks = nullptr;
  const auto rule = [&] {
    return library.infer_shapes(use.definition->infer_shapes, attrs.keys.data(),
                                attrs.values.data(), attrs.count, list.pointers.data(),
                                list.ranks.data(), use.described_inputs, &input_dimensions,
                                &input_ranks, &output_dimensions, &output_ranks, output_count);
  };
  if (!ask(library, "rule for shapes", knows_all, rule)) return;
  const auto inputs = taken_shapes(library, input_dimensions, input_ranks, use.described_inputs);
  const auto outputs = taken_shapes(library, output_dimensions, output_ranks, output_count);
  for (int port = 0; port < use.described_inputs; ++port)
    s.unify(port, as_far_as_known(inputs[port]));
  for (int i = 0; i < output_count; ++i)
    s.unify(s.output(i), knows_all ? outputs[i] : as_far_as_known(outputs[i]));
}

void infer_types(const Use& use, ops::Types& t) {
  if (use.definition->holds_subgraph) return use.graph->infer(t);
  if (use.described_inputs > 0 && t[0] == DType::kUnknown) return;
  const Library& library = *use.definition->library;
  std::vector<int> inputs;
  inputs.reserve(use.described_inputs);
  for (int port = 0; port < use.described_inputs; ++port)
    inputs.push_back(static_cast<int>(t[port]));
  std::vector<int> outputs(use.outputs.size(), -1);
  const AttrList attrs(use.attrs);
  const auto rule = [&] {
    return library.infer_types(use.definition->infer_types, attrs.keys.data(), attrs.values.data(),
                               attrs.count, inputs.data(), use.described_inputs, outputs.data(),
                               static_cast<int>(outputs.size()));
  };
  if (!ask(library, "rule for dtypes", std::ranges::count(inputs, -1) == 0, rule)) return;
  const auto tell = [&](int port, const std::vector<int>& codes) {
    for (const int code : codes)
      t.unify(port++, code == -1 ? DType::kUnknown : dtype_from_code(code));
  };
  tell(0, inputs);
  tell(t.output(), outputs);
}

std::vector<Storage> infer_storages(const Use& use, const std::vector<Storage>& inputs) {
  std::vector<Storage> storages(use.outputs.size(), Storage::kDense);
  if (use.definition->infer_storages == nullptr) return storages;
  const Library& library = *use.definition->library;
  std::vector<int> given = map_to_vector(inputs, [](Storage x) { return static_cast<int>(x); });
  std::vector<int> codes(storages.size(), -1);
  const AttrList attrs(use.attrs);
  library.check("rule for storage types", [&] {
    return library.infer_storages(use.definition->infer_storages, attrs.keys.data(),
                                  attrs.values.data(), attrs.count, given.data(),
                                  std::min<int>(use.described_inputs, std::ssize(given)),
                                  codes.data(), static_cast<int>(codes.size()));
  });
  return map_to_vector(codes, sparse::storage_from_code);
}

// A library with a faulty operator adds none.
std::vector<std::string> add_operators(const Library& library) {
  std::vector<std::pair<std::string, Definition>> definitions;
  for (int index = 0, count = library.operator_count(); index < count; ++index)
    definitions.push_back(definition_at(library, index));
  std::vector<std::string> names;
  for (const auto& [name, definition] : definitions)
    add_operator(names.emplace_back(name), definition);
  return names;
}

}  // namespace emmex::extension

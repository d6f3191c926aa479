// A library's partitioners and passes, as backends. Graphs go back and forth as JSON.

#include "base/collections.h"
#include "base/error.h"
#include "emmex/io.h"
#include "extension/library.h"
#include "extension/tensors.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "passes/backends.h"
#include "passes/partition.h"

namespace emmex::extension {
namespace {

using graph::Entry;
using graph::Node;
using passes::Entries;

// The dense ones of some named arrays.
struct NamedTensors {
  explicit NamedTensors(const ByName<NDArray>& arrays) {
    for (const auto& [name, array] : arrays) {
      if (storage_of(array) != Storage::kDense) continue;
      names.push_back(name.c_str());
      tensors.emplace_back(array);
    }
    list = TensorList(tensors);
  }

  auto arguments() const {
    return std::tuple(names.data(), list.count, list.data.data(), list.shapes.data(),
                      list.ranks.data(), list.dtypes.data(), list.versions.data(),
                      list.devices.data(), list.device_ids.data());
  }
  /// For a pass, which may have changed them.
  void write_back(const ByName<NDArray>& arrays) const {
    for (std::size_t i = 0; i < names.size(); ++i)
      tensors[i].array(cpu()).copy_to(arrays.find(names[i])->second.detach());
  }

  std::vector<const char*> names;
  std::deque<Tensor> tensors;
  TensorList list{tensors};
};

// What inference finds, as the attributes `__ext_shape__` and `__ext_dtype__`.
class Findings {
 public:
  Findings(const graph::NodeOrder& order, const passes::BackendRequest& request) : order_(order) {
    ByName<Shape> shapes = request.shapes;
    ByName<DType> dtypes = request.dtypes;
    for (const auto* arrays : {&request.arguments, &request.auxiliary_states}) {
      for (const auto& [name, array] : *arrays) {
        shapes[name] = array.shape();
        dtypes[name] = array.dtype();
      }
    }
    if (!request.infers || (shapes.empty() && dtypes.empty())) return;
    shapes_ = graph::infer_entry_shapes(order, shapes);
    dtypes_ = graph::infer_entry_types(order, dtypes);
  }

  void note(const Entries& entries, Attrs& attrs) const {
    if (shapes_.empty()) return;
    const auto shape_of = [&](const Entry& x) { return listed(shapes_[order_.entry_id(x)]); };
    const auto code_of = [&](const Entry& x) {
      return std::to_string(static_cast<int>(dtypes_[order_.entry_id(x)]));
    };
    attrs["__ext_shape__"] = text("[{}]", join_text(entries, ",", shape_of));
    attrs["__ext_dtype__"] = text("[{}]", join_text(entries, ",", code_of));
  }

 private:
  static std::string listed(const Shape& shape) {
    if (!shape.has_rank()) return "[None]";
    return text("[{}]", join_text(shape, ",", [](auto size) { return std::to_string(size); }));
  }

  const graph::NodeOrder& order_;
  std::vector<Shape> shapes_;
  std::vector<DType> dtypes_;
};

struct Strategy {
  std::string op;
  Callback mark_nodes, create_selector, review;
};

// It notes its findings on the topology's nodes, which must be its own.
class LibraryPartitioner final : public passes::Partitioner {
 public:
  LibraryPartitioner(const Library& library, const Strategy& strategy,
                     const passes::Topology& topology, const passes::BackendRequest& request)
      : library_(library),
        strategy_(strategy),
        findings_(topology, request),
        options_(request.options),
        arguments_(request.arguments),
        states_(request.auxiliary_states),
        marks_(topology.nodes().size(), kUnmarked) {
    for (const passes::NodePointer& node : topology.nodes()) {
      Entries outputs(node->output_count(), {node});
      for (int index = 0; Entry& output : outputs) output.index = index++;
      findings_.note(outputs, node->attrs);
    }
    const std::string json = library.json_of(topology.symbol());
    library.check("choice of nodes", [&] {
      if (strategy.mark_nodes != nullptr) {
        return library.mark_nodes(strategy.mark_nodes, json.c_str(),
                                  static_cast<int>(marks_.size()), marks_.data(),
                                  options_.keys.data(), options_.values.data(), options_.count);
      }
      return library.create_selector(strategy.create_selector, json.c_str(), &selector_,
                                     options_.keys.data(), options_.values.data(), options_.count);
    });
  }

  bool starts(int node) override {
    if (selector_ == nullptr) return marks_[node] != kUnmarked;
    library_.reset(selector_);
    int is_selected = 0;
    library_.select(selector_, node, &is_selected);
    return is_selected != 0;
  }
  bool takes_input(int member, int input) override {
    return takes(library_.select_input, member, input);
  }
  bool takes_reader(int member, int reader) override {
    return takes(library_.select_reader, member, reader);
  }

  std::vector<int> kept_of(std::vector<int> members) override {
    if (selector_ == nullptr) return members;
    int* kept = nullptr;
    int count = 0;
    library_.filter(selector_, members.data(), static_cast<int>(members.size()), &kept, &count);
    const auto owner = library_.owned(kept);
    return {kept, kept + count};
  }

  passes::NodePointer node_for(const passes::Excerpt& excerpt, int number) override {
    const graph::NodeOrder inner(excerpt.symbol);
    for (std::size_t i = 0; const passes::NodePointer& node : inner.nodes()) {
      if (!node->is_variable()) continue;
      const Entry& source = excerpt.inputs[i++];
      node->attrs["isArg"] = source.node->is_variable() ? "True" : "False";
      node->attrs["isAux"] = inner.is_auxiliary(*node) ? "True" : "False";
      if (source.node->is_variable()) node->attrs["argName"] = source.node->name;
      findings_.note({source}, node->attrs);
    }
    Attrs attrs;
    findings_.note(excerpt.outputs, attrs);
    if (strategy_.review != nullptr && !is_accepted(excerpt.symbol, number, attrs)) return nullptr;
    return passes::new_node(strategy_.op, text("_op{}", number), attrs, excerpt.inputs,
                            {excerpt.symbol});
  }

 private:
  static constexpr int kUnmarked = -2;
  static constexpr int kForAnyGroup = -1;

  bool takes(void (*select)(void*, int, int, int*), int member, int other) const {
    if (selector_ == nullptr)
      return marks_[other] == marks_[member] || marks_[other] == kForAnyGroup;
    int is_selected = 0;
    select(selector_, member, other, &is_selected);
    return is_selected != 0;
  }

  bool is_accepted(const Symbol& subgraph, int number, Attrs& attrs) const {
    const std::string json = library_.json_of(subgraph);
    int accepts = 0;
    char** keys = nullptr;
    char** values = nullptr;
    int count = 0;
    library_.check("review of a subgraph", [&] {
      const std::tuple own(strategy_.review, json.c_str(), number, &accepts, options_.keys.data(),
                           options_.values.data(), options_.count, &keys, &values, &count);
      return std::apply(library_.review,
                        std::tuple_cat(own, arguments_.arguments(), states_.arguments()));
    });
    const auto owners = std::pair(library_.owned(keys), library_.owned(values));
    for (int i = 0; i < count; ++i)
      attrs[library_.owned(keys[i]).get()] = library_.owned(values[i]).get();
    return accepts != 0;
  }

  const Library& library_;
  const Strategy& strategy_;
  Findings findings_;
  AttrList options_;
  NamedTensors arguments_;
  NamedTensors states_;
  std::vector<int> marks_;
  // The interface has no call that frees it.
  void* selector_ = nullptr;
};

Strategy strategy_at(const Library& library, int partitioner, int index) {
  Strategy strategy{};
  const char* name = nullptr;
  const char* op = nullptr;
  library.get_strategy(partitioner, index, &name, &strategy.mark_nodes, &strategy.create_selector,
                       &strategy.review, &op);
  if (strategy.mark_nodes == nullptr && strategy.create_selector == nullptr)
    fail("strategy '{}' needs setSupportedOps or setCreateSelector", name);
  strategy.op = op;
  return strategy;
}

struct NewArrays {
  std::map<std::string, Tensor> arguments;
  std::map<std::string, Tensor> states;
};

void allocate_array(const void* context, const std::int64_t* shape, int rank,
                    const char* /*device*/, int /*device_id*/, int dtype, const char* name,
                    int is_argument, void** data) {
  auto& arrays = *const_cast<NewArrays*>(static_cast<const NewArrays*>(context));
  const ir::Type type = {dtype_from_code(dtype), Shape(std::vector(shape, shape + rank))};
  if (!type.shape.is_known()) fail("it asked for an array '{}' of shape {}", name, type.shape);
  auto& named = is_argument != 0 ? arrays.arguments : arrays.states;
  *data = named.insert_or_assign(name, Tensor(type, Storage::kDense)).first->second.values.data();
}

passes::BackendResult run_pass(const Library& library, Callback pass, const std::string& name,
                               const Symbol& symbol, const passes::BackendRequest& request) {
  const std::string json = library.json_of(symbol);
  const AttrList options(request.options);
  const NamedTensors arguments(request.arguments);
  const NamedTensors states(request.auxiliary_states);
  NewArrays added;
  char* new_json = nullptr;
  library.check("pass", [&] {
    const std::tuple own(pass, json.c_str(), &new_json, options.keys.data(), options.values.data(),
                         options.count, name.c_str());
    return std::apply(library.run_pass,
                      std::tuple_cat(own, arguments.arguments(), states.arguments(),
                                     std::tuple(&allocate_array, &added)));
  });
  passes::BackendResult result = {symbol_from_json(library.owned(new_json).get())};
  arguments.write_back(request.arguments);
  states.write_back(request.auxiliary_states);
  for (const auto& [key, tensor] : added.arguments) result.arguments[key] = tensor.array(cpu());
  for (const auto& [key, tensor] : added.states) result.auxiliary_states[key] = tensor.array(cpu());
  return result;
}

}  // namespace

std::vector<std::string> add_partitioners(const Library& library) {
  std::vector<std::string> names;
  for (int index = 0, count = library.partitioner_count(); index < count; ++index) {
    const char* name = nullptr;
    std::vector<Strategy> strategies(library.strategy_count(index, &name));
    for (int i = 0; Strategy& strategy : strategies) strategy = strategy_at(library, index, i++);
    const auto partition = [&library, strategies](Symbol symbol,
                                                  const passes::BackendRequest& request) {
      for (const Strategy& strategy : strategies) {
        const passes::Topology topology(graph::deep_copy(symbol));
        LibraryPartitioner partitioner(library, strategy, topology, request);
        symbol = passes::partitioned(topology, partitioner, passes::shares_inputs(request.options));
      }
      return passes::BackendResult{symbol};
    };
    passes::add_backend(names.emplace_back(name), partition);
  }
  return names;
}

std::vector<std::string> add_passes(const Library& library) {
  std::vector<std::string> names;
  for (int index = 0, count = library.pass_count(); index < count; ++index) {
    Callback pass = nullptr;
    const char* name = nullptr;
    library.get_pass(index, &pass, &name);
    if (pass == nullptr) fail("pass '{}' needs setBody", name);
    passes::add_backend(
        names.emplace_back(name),
        [&library, pass, name](const Symbol& symbol, const passes::BackendRequest& request) {
          return run_pass(library, pass, name, symbol, request);
        });
  }
  return names;
}

}  // namespace emmex::extension

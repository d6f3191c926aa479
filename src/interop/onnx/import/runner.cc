#include "interop/onnx/import/runner.h"

#include <algorithm>
#include <unordered_map>

#include "base/collections.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/shape_env.h"
#include "emmex/autograd.h"
#include "interop/onnx/import/interpreter.h"
#include "interop/onnx/import/twin_stages.h"

namespace emmex::onnx {
namespace {

using Arrays = std::vector<NDArray>;

LeafMutex& runners_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

auto locked(auto function) {
  const std::scoped_lock lock(runners_mutex());
  return function();
}

Names names_of(const std::vector<Port>& ports) { return map_to_vector(ports, &Port::name); }

bool has_body(const Model& model, const Node& node) {
  return model.functions.contains(node.op) ||
         std::ranges::any_of(node.attributes,
                             [](const auto& entry) { return entry.second.graph != nullptr; });
}

// A Concat along the first axis as plain copies; none for any other node, or if it needs more.
std::optional<NDArray> copied_together(const Graph& graph, const Arrays& parts) {
  const Node& node = graph.nodes.back();
  const auto axis = node.attributes.find("axis");
  if (graph.nodes.size() > 1 || graph.outputs.size() != 1 || node.op != "Concat" ||
      node.inputs.size() != parts.size() || node.attributes.size() != 1 ||
      axis == node.attributes.end() || axis->second.integers != Integers{0} ||
      autograd::is_recording())
    return std::nullopt;
  std::int64_t rows = 0;
  for (const NDArray& part : parts) {
    if (part.shape().rank() == 0 || part.context() != cpu() || part.dtype() != parts[0].dtype() ||
        part.shape().without(0) != parts[0].shape().without(0))
      return std::nullopt;
    rows += part.shape()[0];
  }
  const ir::Type type = {parts[0].dtype(), parts[0].shape().with(0, rows)};
  Bytes bytes(type.size_bytes());
  for (std::span rest(bytes); const NDArray& part : parts) {
    part.read_bytes(rest.first(part.size_bytes()));
    rest = rest.subspan(part.size_bytes());
  }
  return NDArray::from_bytes(type.shape, type.dtype, bytes);
}

ops::Lowered lower_stage(const Runner::Context& context, const Stage& stage,
                         ops::Environment& environment, const ir::Values& values) {
  Interpreter interpreter(*context.model, Interpreter::Mode::kLowering);
  const Proxies placeholders =
      map_to_vector(values, [](ir::Value x) { return Proxy::placeholder(x.type()); });
  std::unordered_map<const Proxy::Slot*, ir::Value> value_of;
  for (std::size_t i = 0, tuple = 0; i < values.size(); ++i) {
    value_of[&placeholders[i].slot()] = values[i];
    if (!stage.is_inspected[i]) continue;
    const Shape& elements = environment.tuples()[tuple++];
    // A tensor that is too large has an empty tuple.
    if (elements.rank() > 0 || values[i].shape().is_empty()) {
      values[i].shape().pin();
      interpreter.known().add(placeholders[i], dims_of(elements));
    }
  }
  const tracer::Work work(
      interpreter.trace(stage.graph, placeholders, context.attributes, context.depth));
  const ir::Values sources = map_to_vector(work.sources(), [&](const Proxy& source) {
    const auto found = value_of.find(&source.slot());
    return found != value_of.end()
               ? found->second
               : environment.constant(region_of(source.slot().array), source.type());
  });
  return graph::Program(work.symbol()).lower(environment, sources);
}

}  // namespace

class Runner::Step {
 public:
  Step(const Context& context, Stage stage, const ByName<bool>& weights)
      : context_(context), stage_(std::make_shared<const Stage>(std::move(stage))) {
    std::vector<bool> flags;
    for (const Port& input : stage_->graph.inputs) {
      const auto found = weights.find(input.name);
      if (found != weights.end()) weights_.insert(*found);
      flags.push_back(found != weights.end());
    }
    // The tape may keep the Program for longer than the model lasts.
    program_.emplace(
        [context, own = stage_](ops::Environment& environment, const ir::Values& in) {
          return lower_stage(context, *own, environment, in);
        },
        std::move(flags));
  }

  Arrays run(const Arrays& arrays) const {
    if (stage_->is_eager || has_failed_) {
      const auto retry = locked([&] { return retry_; });
      return retry != nullptr ? retry->run(arrays) : run_eagerly(arrays);
    }
    RunOptions options;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (!stage_->is_inspected[i]) continue;
      const bool is_small = KnownValues::is_small(arrays[i].shape());
      options.tuples.push_back(is_small ? shape_of(elements_of(arrays[i])) : Shape());
    }
    try {
      return emmex::run(*program_, arrays, {}, std::move(options));
    } catch (const NeedsData& need) {
      split_at(need.node);
    }
    return run(arrays);
  }

 private:
  // Such as a loop whose states grow, or a branch that selects. The nodes that may be like it go
  // apart too, so that one more try is enough.
  void split_at(const Node* culprit) const {
    std::shared_ptr<const Runner> made;
    if (!context_.is_retry) {
      std::set<const Node*> isolated = {culprit};
      for (const Node& node : stage_->graph.nodes) {
        if (has_body(*context_.model, node)) isolated.insert(&node);
      }
      Context again = context_;
      again.is_retry = true;
      made = std::make_shared<const Runner>(again, stage_->graph, names_of(stage_->graph.inputs),
                                            weights_, isolated);
    }
    locked([&] { return retry_ = retry_ != nullptr ? retry_ : made; });
    has_failed_ = true;
  }

  Arrays run_eagerly(const Arrays& arrays) const {
    if (std::optional<NDArray> joined = copied_together(stage_->graph, arrays)) return {*joined};
    Interpreter interpreter(*context_.model, Interpreter::Mode::kEager);
    interpreter.run_body = [&](const Interpreter::Body& body) { return run_body(body); };
    Proxies proxies;
    for (const NDArray& array : arrays)
      proxies.push_back(
          Proxy::of(array, weights_.contains(stage_->graph.inputs[proxies.size()].name)));
    const tracer::Work work(
        interpreter.trace(stage_->graph, proxies, context_.attributes, context_.depth));
    if (work.operations().empty()) return work.peek({});
    return work.run({});
  }

  // A function that two nodes call may get other attributes and other inputs from each.
  Arrays run_body(const Interpreter::Body& body) const {
    const std::pair key = {&body.caller, &body.graph};
    auto runner = locked([&] { return value_or(bodies_, key, nullptr); });
    if (runner == nullptr) {
      ByName<bool> weights;
      for (std::size_t i = 0; i < body.names.size(); ++i) {
        if (i >= body.given_count && body.inputs[i].slot().is_weight)
          weights[body.names[i]] = KnownValues::is_small(body.inputs[i].shape());
      }
      runner = std::make_shared<const Runner>(Context{context_.model, body.attributes, body.depth},
                                              body.graph, body.names, weights);
      locked([&] { return bodies_.try_emplace(key, runner); });
    }
    return runner->run(map_to_vector(body.inputs, [](const Proxy& x) { return x.slot().array; }));
  }

  Context context_;
  std::shared_ptr<const Stage> stage_;
  ByName<bool> weights_;
  std::optional<graph::Program> program_;
  mutable std::atomic<bool> has_failed_ = false;
  mutable std::shared_ptr<const Runner> retry_;
  mutable std::map<std::pair<const Node*, const Graph*>, std::shared_ptr<const Runner>> bodies_;
};

Runner::Runner(const Context& context, const Graph& graph, const Names& inputs,
               const ByName<bool>& weights, const std::set<const Node*>& isolated)
    : array_count_(inputs.size()) {
  std::unordered_map<std::string, int> numbers;
  for (int i = 0; i < std::ssize(inputs); ++i) numbers[inputs[i]] = i;
  const auto number_of = [&](const Port& port) {
    const auto found = numbers.find(port.name);
    if (found == numbers.end()) fail("nothing defines '{}' before it is read", port.name);
    return found->second;
  };
  std::vector<Stage> stages = stages_of(graph, weights, isolated);
  std::vector<Twin> twins = twins_among(stages, weights);
  std::unordered_map<int, std::size_t> last_readers;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    Call& call = calls_.emplace_back();
    call.inputs = map_to_vector(stages[i].graph.inputs, number_of);
    call.fillers = std::move(twins[i].fillers);
    call.first_output = array_count_;
    for (const Port& output : stages[i].graph.outputs)
      numbers[output.name] = static_cast<int>(array_count_++);
    call.step =
        twins[i].first < i
            ? calls_[twins[i].first].step
            : std::make_shared<const Step>(
                  context, std::move(twins[i].shared).value_or(std::move(stages[i])), weights);
    for (const int number : call.inputs) last_readers[number] = i;
  }
  outputs_ = map_to_vector(graph.outputs, number_of);
  for (const int number : outputs_) last_readers.erase(number);
  for (const auto& [number, call] : last_readers) calls_[call].last_reads.push_back(number);
}

std::vector<NDArray> Runner::run(std::vector<NDArray> arrays) const {
  arrays.resize(array_count_);
  const auto at = [&](int number) { return arrays[number]; };
  for (const Call& call : calls_) {
    Arrays inputs = map_to_vector(call.inputs, at);
    inputs.insert(inputs.end(), call.fillers.begin(), call.fillers.end());
    std::ranges::move(call.step->run(inputs),
                      arrays.begin() + static_cast<std::ptrdiff_t>(call.first_output));
    for (const int number : call.last_reads) arrays[number] = {};
  }
  return map_to_vector(outputs_, at);
}

}  // namespace emmex::onnx

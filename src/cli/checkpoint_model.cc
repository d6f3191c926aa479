// An MXNet checkpoint as a Model.

#include <algorithm>

#include "cli/model_files.h"
#include "emmex/executor.h"
#include "emmex/random.h"
#include "io/formats/checkpoint.h"
#include "io/formats/variables.h"

namespace emmex::cli {
namespace {

// Only the backward pass reads a label, so replace each with a fresh variable that fits any batch.
// The saved one may state a shape, be among the weights, or come through other layers.
void free_labels(const Symbol& symbol) {
  const graph::NodeOrder order(symbol);
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    const std::vector<ops::Input> inputs = node->call.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].role != ops::InputRole::kLabel) continue;
      node->inputs[i] = {graph::make_variable(text("label of node {}", order.index_of(*node)), {})};
    }
  }
}

class CheckpointModel : public Model {
 public:
  explicit CheckpointModel(Checkpoint saved) : checkpoint_{saved.symbol} {
    free_labels(symbol());
    for (const formats::Variable& variable :
         formats::variables_of(symbol(), formats::shapes_of(saved.arrays))) {
      if (variable.kind == formats::VariableKind::kInput) {
        add_input(variable.node);
      } else {
        checkpoint_.arrays.insert(saved.arrays.extract(variable.name()));
      }
    }
  }

  DType dtype_of(const std::string& input) const override {
    return inferred_types().arguments.at(position_of(input));
  }

  ByName<Shape> completed(const ByName<Shape>& given) const override {
    const std::vector<Shape> all = inferred_shapes(given).arguments;
    ByName<Shape> shapes;
    for (const std::string& input : inputs()) shapes.emplace(input, all.at(position_of(input)));
    return shapes;
  }

  std::vector<std::string> output_names() const override { return symbol().outputs(); }

  std::vector<Shape> output_shapes(const Shape& shape) const override {
    return inferred_shapes({{only_input().name, shape}}).outputs;
  }

  // A convolution means an image model; a first dense layer's weight tells the input's width.
  std::optional<Shape> likely_shape() const override {
    const graph::NodeOrder order(symbol());
    for (const auto& node : order.nodes()) {
      if (node->is_variable()) continue;
      if (node->call.op->name == "Convolution") return Model::likely_shape();
      if (node->call.op->name != "FullyConnected") continue;
      const auto weight = checkpoint_.arrays.find(node->inputs[1].node->name);
      if (weight == checkpoint_.arrays.end() || weight->second.shape().rank() != 2) break;
      const Shape shape = weight->second.shape().with(0, 1);
      return shape_error(shape) ? std::nullopt : std::optional(shape);
    }
    return std::nullopt;
  }

  std::int64_t likely_channels() const override {
    const ByName<Shape> known =
        known_shapes({{only_input().name, {1, 3, kUnknownDimension, kUnknownDimension}}});
    try {
      symbol().infer_shapes_partial(known);
      return 3;
    } catch (const Error&) {
      return 1;
    }
  }

  void move_to(Context context) override {
    context_ = context;
    for (auto& [name, array] : checkpoint_.arrays) array = array.to(context);
    executor_.reset();
  }

  // Binds anew only when the inputs' shapes change.
  std::vector<NDArray> run(const ByName<NDArray>& inputs) override {
    if (!executor_ || formats::shapes_of(inputs) != bound_shapes_) {
      ByName<NDArray> arrays = checkpoint_.arrays;
      for (const auto& [name, array] : inputs)
        arrays.emplace(name, NDArray::empty(array.shape(), dtype_of(name), context_));
      executor_ = Executor::simple_bind(symbol(), std::move(arrays), GradReq::kNull);
      bound_shapes_ = formats::shapes_of(inputs);
    }
    for (const auto& [name, array] : inputs) array.copy_to(executor_->arrays().at(name));
    std::vector<NDArray> outputs = executor_->forward();
    for (NDArray& output : outputs) output = output.copy();
    return outputs;
  }

  std::function<void()> forward_pass(const ByName<NDArray>& inputs) override {
    const Inferred<Shape> shapes = inferred_shapes(formats::shapes_of(inputs));
    const Inferred<DType> types = inferred_types();
    ByName<NDArray> arrays = checkpoint_.arrays;
    arrays.insert(inputs.begin(), inputs.end());
    for (std::size_t i = 0; const std::string& name : symbol().arguments()) {
      if (!arrays.contains(name))
        arrays[name] = random::uniform(shapes.arguments[i], -0.1, 0.1).as_type(types.arguments[i]);
      ++i;
    }
    for (std::size_t i = 0; const std::string& name : symbol().auxiliary_states()) {
      if (!arrays.contains(name))
        arrays[name] = NDArray::ones(shapes.auxiliary_states[i], types.auxiliary_states[i]);
      ++i;
    }
    for (auto& [name, array] : arrays) array = array.to(context_);
    return [executor = std::make_shared<Executor>(symbol(), std::move(arrays))] {
      executor->forward();
    };
  }

  std::vector<Layer> layers(const InputTypes& given) override {
    return layers_of(symbol(), inputs(), known_shapes(given.shapes));
  }
  ArrayList weights() const override { return formats::tagged_arrays(checkpoint_); }
  Checkpoint to_checkpoint(const ByName<NDArray>& /*examples*/,
                           const CheckpointOptions& /*options*/) const override {
    return checkpoint_;
  }

 private:
  const Symbol& symbol() const { return checkpoint_.symbol; }

  std::ptrdiff_t position_of(const std::string& input) const {
    const std::vector<std::string> arguments = symbol().arguments();
    return std::ranges::find(arguments, input) - arguments.begin();
  }

  ByName<Shape> known_shapes(ByName<Shape> inputs) const {
    inputs.merge(formats::shapes_of(checkpoint_.arrays));
    return inputs;
  }

  Inferred<Shape> inferred_shapes(const ByName<Shape>& inputs) const {
    return symbol().infer_shapes(known_shapes(inputs));
  }

  Inferred<DType> inferred_types() const {
    ByName<DType> known;
    for (const auto& [name, array] : checkpoint_.arrays) known.emplace(name, array.dtype());
    return symbol().infer_types(known);
  }

  Checkpoint checkpoint_;
  Context context_;
  std::optional<Executor> executor_;
  ByName<Shape> bound_shapes_;
};

}  // namespace

std::unique_ptr<Model> model_of(Checkpoint checkpoint) {
  return std::make_unique<CheckpointModel>(std::move(checkpoint));
}

}  // namespace emmex::cli

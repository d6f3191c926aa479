// The pass that assigns layouts and compiles kernels. A layout is an order of its axes, so that any
// kernel can read what another wrote. A copy comes in only where a kernel needs a certain order, or
// strides can't express a reshape.

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "ir/build.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using backend::Layout;
using ir::Value;

struct Placed {
  int slot = 0;
  Dim offset_bytes;
  Layout layout;
};

// A KernelRequest whose dimensions may be symbolic.
struct OpenRequest {
  ir::Primitive primitive;
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  bool keeps_weights = false;
  bool shares_weights = false;

  bool is_symbolic() const {
    return ir::is_symbolic(primitive) || std::ranges::any_of(inputs, &Layout::is_symbolic) ||
           std::ranges::any_of(outputs, &Layout::is_symbolic);
  }

  std::shared_ptr<const backend::Kernel> compile(const backend::Backend& backend,
                                                 const Sizes& sizes) const {
    const auto closed = [&](const Layout& layout) { return layout.with_sizes(sizes); };
    return backend.compile({ir::with_sizes(primitive, sizes), map_to_vector(inputs, closed),
                            map_to_vector(outputs, closed), keeps_weights, shares_weights});
  }
};

class Chooser {
 public:
  Chooser(const ir::Graph& graph, const backend::Backend& backend, const LayoutRequest& request)
      : graph_(graph),
        backend_(backend),
        request_(request),
        is_fixed_(fixed_values(graph, request.fixed_inputs)),
        uses_(ir::use_counts(graph)),
        placed_(graph) {}

  LaidOut run() && {
    for (std::size_t i = 0; i < graph_.inputs().size(); ++i) {
      placed_[graph_.inputs()[i]] = allocate(request_.inputs[i]);
      schedule_.slots.back().kind = Slot::Kind::kInput;
      schedule_.slots.back().place = i;
    }
    for (const ir::Node* node : ir::live_nodes(graph_)) {
      origin_ = node->origin;
      try {
        place(*node);
      } catch (const Error& error) {
        if (origin_ == nullptr) throw;
        rethrow_at(*origin_, error);
      }
    }
    std::vector<Layout> outputs;
    outputs.reserve(graph_.outputs.size());
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) outputs.push_back(bind_output(i));
    return {std::move(schedule_), std::move(step_inputs_), std::move(open_), std::move(outputs)};
  }

 private:
  int new_slot(const Dim& size_bytes) {
    const int slot = static_cast<int>(schedule_.slots.size());
    schedule_.slots.push_back({.size_bytes = static_cast<std::size_t>(size_bytes.hint())});
    slot_bytes_.push_back(size_bytes);
    if (size_bytes.is_symbolic()) open_.slot_bytes.emplace_back(slot, size_bytes);
    return slot;
  }

  Placed allocate(Layout layout) {
    return {new_slot(layout.type.byte_count()), 0, std::move(layout)};
  }

  Operand operand_of(const Placed& input) {
    if (!input.offset_bytes.is_symbolic()) return {input.slot, input.offset_bytes.hint()};
    open_.offsets_bytes.push_back(input.offset_bytes);
    return {input.slot, input.offset_bytes.hint(),
            static_cast<int>(open_.offsets_bytes.size()) - 1};
  }

  std::vector<Placed> add_step(const ir::Primitive& primitive, const std::vector<Placed>& inputs,
                               const std::vector<ir::Type>& types, const ir::Axes& order,
                               Value weights = {}) {
    constexpr int kManyReaders = 4;
    OpenRequest request = {primitive};
    request.keeps_weights = weights && is_fixed_[weights] && !request_.fixed_inputs.empty();
    request.shares_weights =
        weights && uses_[weights] >= kManyReaders && !placed_[weights].layout.is_symbolic();
    Wiring step = {.description = ir::describe(primitive), .origin = origin_};
    for (const Placed& input : inputs) {
      request.inputs.push_back(input.layout);
      step.inputs.push_back(operand_of(input));
      step.description += words(input.layout);
    }
    step.description += " ->";
    std::vector<Placed> outputs;
    for (const ir::Type& type : types) {
      // Results of another rank than the order's are row-major.
      const bool has_order = std::ssize(order) == type.shape.rank();
      outputs.push_back(allocate(has_order ? Layout::dense(type, order) : Layout::row_major(type)));
      request.outputs.push_back(outputs.back().layout);
      step.outputs.push_back(outputs.back().slot);
      step.description += words(outputs.back().layout);
    }
    if (std::ranges::all_of(types, [](auto& type) { return type.shape.is_empty(); }))
      return outputs;
    step_inputs_.push_back(request.inputs);
    auto kernel = compile(step, std::move(request));
    schedule_.steps.push_back({std::move(kernel), std::make_shared<const Wiring>(std::move(step))});
    return outputs;
  }

  // Returns the kernel for the hints.
  std::shared_ptr<const backend::Kernel> compile(Wiring& step, OpenRequest request) {
    const bool is_open = request.is_symbolic();
    const auto* loop = std::get_if<ir::Loop>(&request.primitive);
    if (!is_open && loop == nullptr) return request.compile(backend_, {});
    const auto [known, is_new] = open_kernels_.try_emplace(
        text("{} {} {}", step.description, request.keeps_weights, request.shares_weights));
    auto& [number, kernel] = known->second;
    if (is_new) {
      const std::size_t input_count = request.inputs.size();
      OpenKernel::Maker make;
      if (loop != nullptr) {
        make = loop_kernel(*loop, request.inputs, backend_, request_.passes);
      } else {
        make = [&backend = backend_, request = std::move(request)](const Sizes& sizes) {
          return request.compile(backend, sizes);
        };
      }
      kernel = make({});
      number = is_open ? static_cast<int>(open_.kernels.size()) : -1;
      if (is_open)
        open_.kernels.push_back({std::move(make), packed_formats(*kernel, input_count), origin_});
    }
    step.open_kernel = number;
    return kernel;
  }

  Placed copy(const Placed& source, const ir::Axes& order) {
    return add_step(ir::Map{ir::Opcode::kCopy}, {source}, {source.layout.type}, order)[0];
  }

  Placed dense_in(Value x, const ir::Axes& order) {
    if (placed_[x].layout.is_dense_in(order)) return placed_[x];
    const auto [known, is_new] = copies_.try_emplace({x.id(), order});
    if (is_new) known->second = copy(placed_[x], order);
    return known->second;
  }

  Placed view(const ir::Node& node) {
    const ir::Type& type = node.types[0];
    Placed result = placed_[node.inputs[0]];
    Layout& layout = result.layout;
    if (const auto* transpose = node.as<ir::Transpose>()) {
      layout = {type, ir::permuted(layout.strides, transpose->axes)};
    } else if (const auto* slice = node.as<ir::Slice>()) {
      if (!type.shape.is_empty()) result.offset_bytes += layout.offset_bytes(slice->begin);
      layout = layout.stepped(slice->step, type.shape);
    } else if (node.as<ir::Broadcast>()) {
      for (int axis = 0; axis < layout.rank(); ++axis) {
        if (surely_equal(layout.shape().dim(axis), 1)) layout.strides.set(axis, 0);
      }
      layout.type = type;
    } else if (const std::optional<Layout> reshaped = layout.reshaped(type.shape)) {
      layout = *reshaped;
    } else {
      result = dense_in(node.inputs[0], ir::all_axes(layout.rank()));
      layout = Layout::row_major(type);
    }
    return result;
  }

  void place(const ir::Node& node) {
    if (is_view(node)) {
      placed_[node.output()] = view(node);
      return;
    }
    if (const auto* constant = node.as<ir::Constant>()) {
      const ir::Type one = {constant->type.dtype, {}};
      placed_[node.output()] = {add_step(ir::Constant{one, constant->value}, {}, {one}, {})[0].slot,
                                0,
                                {constant->type, Shape::filled(node.output().rank(), 0)}};
      return;
    }
    std::vector<Placed> inputs = placed_.at(node.inputs);
    const std::vector<Layout> layouts = map_to_vector(inputs, &Placed::layout);
    const backend::LayoutChoice choice =
        node.as<ir::Loop>() ? loop_layouts(node) : backend_.choose_layouts(node, layouts);
    for (std::size_t i = 0; i < choice.inputs.size(); ++i) {
      if (choice.inputs[i]) inputs[i] = dense_in(node.inputs[i], *choice.inputs[i]);
    }
    const std::vector<Placed> outputs = add_step(node.primitive, inputs, node.types, choice.output,
                                                 inputs.size() > 1 ? node.inputs[1] : Value());
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const Value output = node.output(i);
      placed_[output] = outputs[i];
      if (!request_.passes.carry_layouts)
        placed_[output] = dense_in(output, ir::all_axes(output.rank()));
    }
  }

  // The step that computes an output writes it in place, if it can.
  Layout bind_output(std::size_t number) {
    const Value output = graph_.outputs[number];
    origin_ = output.node().origin;
    Placed placed = placed_[output];
    const bool is_free = number >= request_.first_free_output && placed.layout.is_dense();
    const ir::Axes order = is_free ? placed.layout.order() : ir::all_axes(output.rank());
    const Slot& slot = schedule_.slots[placed.slot];
    if (slot.kind != Slot::Kind::kArena ||
        !surely_equal(slot_bytes_[placed.slot], output.type().byte_count()) ||
        !placed.layout.is_dense_in(order)) {
      placed = copy(placed, order);
    }
    schedule_.slots[placed.slot].kind = Slot::Kind::kOutput;
    schedule_.slots[placed.slot].place = number;
    return Layout::dense(output.type(), order);
  }

  const ir::Graph& graph_;
  const backend::Backend& backend_;
  const LayoutRequest& request_;
  ir::ValueMap<bool> is_fixed_;
  ir::ValueMap<int> uses_;
  ir::ValueMap<Placed> placed_;
  std::map<std::pair<int, ir::Axes>, Placed> copies_;
  // By description: a place in OpenParts, and the kernel for the hints.
  std::map<std::string, std::pair<int, std::shared_ptr<const backend::Kernel>>> open_kernels_;
  Schedule schedule_;
  StepLayouts step_inputs_;
  Dims slot_bytes_;
  OpenParts open_;
  ir::Origin origin_;
};

}  // namespace

LaidOut choose_layouts(const ir::Graph& graph, const backend::Backend& backend,
                       const LayoutRequest& request) {
  return Chooser(graph, backend, request).run();
}

}  // namespace emmex::plan

// Backpropagation through a recurrent layer's steps, as far as the gradients of the gates. Those of
// the weights and the data are then one MatMul each.

#include <algorithm>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/recurrent_layer.h"

namespace emmex::backend::cpu {
namespace {

using Cell = ir::Recurrent::Cell;

class RecurrentGradientKernel final : public Kernel {
 public:
  RecurrentGradientKernel(const ir::Recurrent& options, const KernelRequest& request)
      : layer_(options, request) {
    const ir::Recurrent& p = layer_.p;
    for (int direction = 0; direction < p.directions; ++direction) {
      const ir::RecurrentWeights places = ir::weights_of(p, direction);
      weights_.push_back(
          {layer_.add_matrix(places.hidden, false), layer_.add_matrix(places.projection, false)});
    }
    for (const auto& [direction, items] : layer_.parts) {
      const Weights& own = weights_[direction];
      const Work& work = work_.emplace_back(Work{
          layer_.gemm(items.count, p.gate_width(), own.hidden),
          p.projection > 0 ? std::optional(layer_.gemm(items.count, p.projection, own.projection))
                           : std::nullopt,
          scratch_bytes_});
      ScratchFloats counter;
      counter.take(items.count * p.width);
      counter.take(static_cast<std::int64_t>(
          std::max(work.hidden.scratch_bytes(),
                   work.projection ? work.projection->scratch_bytes() : 0) /
          sizeof(float)));
      scratch_bytes_ += counter.size_bytes();
    }
  }

  void launch(const Launch& launch) const override {
    const ir::Recurrent& p = layer_.p;
    layer_.for_each_part([&](std::size_t number) {
      const RecurrentLayer::Part& part = layer_.parts[number];
      for (int i = 0; i < p.state_count(); ++i) {
        const std::int64_t width = i == 0 ? p.outputs() : p.width;
        std::copy_n(layer_.state(launch.inputs[ir::Recurrent::kStates + i], part, width),
                    part.items.count * width, layer_.state(launch.outputs[1 + i], part, width));
      }
      for (std::int64_t done = layer_.steps; done-- > 0;)
        step_back(launch, number, layer_.step_at(part.direction, done));
    });
  }

  std::size_t scratch_bytes() const override { return scratch_bytes_; }

  std::optional<Packing> packing(int input) const override {
    return input == ir::Recurrent::kParameters ? layer_.packing() : std::nullopt;
  }

 private:
  struct Weights {
    RecurrentLayer::Matrix hidden, projection;
  };

  struct Work {
    Gemm hidden;
    std::optional<Gemm> projection;
    std::size_t scratch_offset_bytes;
  };

  // Before the GEMM, `carried` is what reaches the last hidden state without it.
  void step_back(const Launch& launch, std::size_t number, std::int64_t step) const {
    const ir::Recurrent& p = layer_.p;
    const RecurrentLayer::Part& part = layer_.parts[number];
    const Work& work = work_[number];
    const Weights& weights = weights_[part.direction];
    const std::int64_t outputs = p.outputs();
    ScratchFloats scratch(launch.scratch + work.scratch_offset_bytes);
    float* const by_cells = scratch.take(part.items.count * p.width);
    const auto multiply = [&](const Gemm& gemm, const GemmOperands& operands) {
      gemm.run([&](std::int64_t) { return operands; },
               reinterpret_cast<std::byte*>(scratch.take(0)));
    };
    const auto history = [&](std::byte* data, std::int64_t item, std::int64_t width) {
      return layer_.history(data, part, step, item, width);
    };
    const auto is_valid = [&](std::int64_t item) {
      return layer_.is_within_length(launch, step, part.items.first + item);
    };
    float* const carried = layer_.state(launch.outputs[1], part, outputs);
    float* const by_outputs =
        work.projection ? history(launch.outputs.back(), 0, outputs) : by_cells;
    const auto gather = [&](std::int64_t item) {
      float* const total = by_outputs + (item * outputs);
      if (!is_valid(item)) return void(std::fill_n(total, outputs, 0));
      map_loop(ir::Opcode::kAdd, DType::kFloat32)(
          layer_.sequence(launch.inputs[0], part, step, item), carried + (item * outputs), nullptr,
          total, outputs);
      std::fill_n(carried + (item * outputs), outputs, 0);
    };
    if (work.projection) {
      layer_.for_each_item(part, gather);
      multiply(*work.projection,
               {by_outputs, layer_.weights(launch, weights.projection), by_cells});
    }
    const std::size_t first_kept = ir::Recurrent::kStates + p.state_count();
    std::byte* const by_hidden = p.cell == Cell::kGru ? launch.outputs.back() : launch.outputs[0];
    const RecurrentLoops& loops = layer_.loops;
    const auto cell = p.cell == Cell::kLstm
                          ? loops.lstm_gradient
                          : (p.cell == Cell::kGru ? loops.gru_gradient : loops.plain_gradient);
    layer_.for_each_item(part, [&](std::int64_t item) {
      if (!work.projection) gather(item);
      const CellGradient own = {
          history(launch.inputs[first_kept], item, kept_vectors(p) * p.width),
          history(launch.inputs[first_kept + 1], item, outputs),
          by_cells + (item * p.width),
          layer_.state(launch.outputs[p.state_count()], part, p.width) + (item * p.width),
          history(launch.outputs[0], item, p.gate_width()),
          history(by_hidden, item, p.gate_width())};
      if (is_valid(item)) return cell(layer_.cell, own);
      std::fill_n(own.by_input, p.gate_width(), 0);
      std::fill_n(own.by_hidden, p.gate_width(), 0);
    });
    multiply(work.hidden, {history(by_hidden, 0, p.gate_width()),
                           layer_.weights(launch, weights.hidden), carried, nullptr, carried});
  }

  RecurrentLayer layer_;
  std::vector<Weights> weights_;
  std::vector<Work> work_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

KernelPointer recurrent_gradient_kernel(const ir::Recurrent& p, const KernelRequest& request) {
  return std::make_shared<RecurrentGradientKernel>(p, request);
}

}  // namespace emmex::backend::cpu

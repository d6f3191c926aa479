// A recurrent layer: one GEMM for the inputs of many steps, and then for each step a GEMM with the
// packed hidden weights and one pass over the gates.

#include <algorithm>

#include "backend/cpu/recurrent_layer.h"

namespace emmex::backend::cpu {
namespace {

using Cell = ir::Recurrent::Cell;
using Matrix = RecurrentLayer::Matrix;

// The rows of a GEMM for the inputs: enough to repay reading the weights, and few enough to stay in
// the cache until their steps.
constexpr std::int64_t kChunkRows = 192;

class RecurrentKernel final : public Kernel {
 public:
  RecurrentKernel(const ir::Recurrent& options, const KernelRequest& request)
      : layer_(options, request) {
    const ir::Recurrent& p = layer_.p;
    for (int direction = 0; direction < p.directions; ++direction) {
      const ir::RecurrentWeights places = ir::weights_of(p, direction);
      ir::WeightBlock first = places.hidden;
      ir::WeightBlock second = places.projection;
      if (!p.resets_after_matmul) {
        first.rows = 2 * p.width;
        second = {first.offset + first.size(), p.width, p.width};
      }
      weights_.push_back({places, layer_.add_matrix(places.input, true),
                          layer_.add_matrix(first, true), layer_.add_matrix(second, true)});
    }
    for (const RecurrentLayer::Part& part : layer_.parts) add_work(part);
  }

  void launch(const Launch& launch) const override {
    layer_.for_each_part([&](std::size_t part) { Run(*this, launch, part).run(); });
  }

  std::size_t scratch_bytes() const override { return scratch_bytes_; }

  std::optional<Packing> packing(int input) const override {
    return input == ir::Recurrent::kParameters ? layer_.packing() : std::nullopt;
  }

 private:
  // The second matrix is an LSTM's projection, or the third gate's of a GRU that resets before it.
  struct Weights {
    ir::RecurrentWeights places;
    Matrix input, hidden, second;
  };

  struct Work {
    std::int64_t chunk_steps;
    Gemm chunk, last_chunk, hidden;
    std::optional<Gemm> second;
    std::size_t scratch_offset_bytes;
  };

  struct Buffers {
    float *from_inputs, *from_hidden, *before_second, *after_second, *hidden;
  };

  Buffers buffers_in(ScratchFloats& scratch, std::int64_t items, std::int64_t chunk_steps) const {
    const ir::Recurrent& p = layer_.p;
    return {scratch.take(chunk_steps * items * p.gate_width()),
            scratch.take(items * p.gate_width()), scratch.take(items * p.width),
            scratch.take(items * p.outputs()), scratch.take(items * p.outputs())};
  }

  void add_work(const RecurrentLayer::Part& part) {
    const ir::Recurrent& p = layer_.p;
    const Weights& own = weights_[part.direction];
    const std::int64_t items = part.items.count;
    const std::int64_t chunk_steps =
        divided_up(layer_.steps, divided_up(layer_.steps, divided_up(kChunkRows, items)));
    // Only the whole batch's rows are evenly spaced from step to step.
    const auto for_inputs = [&](std::int64_t steps) {
      return items == layer_.batch ? layer_.gemm(steps * items, p.inputs, own.input)
                                   : layer_.gemm(items, p.inputs, own.input, steps);
    };
    const Work& work = work_.emplace_back(Work{
        chunk_steps, for_inputs(chunk_steps), for_inputs(((layer_.steps - 1) % chunk_steps) + 1),
        layer_.gemm(items, p.outputs(), own.hidden),
        own.second.depth > 0 ? std::optional(layer_.gemm(items, p.width, own.second))
                             : std::nullopt,
        scratch_bytes_});
    ScratchFloats counter;
    buffers_in(counter, items, chunk_steps);
    counter.take(static_cast<std::int64_t>(
        std::max({work.chunk.scratch_bytes(), work.last_chunk.scratch_bytes(),
                  work.hidden.scratch_bytes(), work.second ? work.second->scratch_bytes() : 0}) /
        sizeof(float)));
    scratch_bytes_ += counter.size_bytes();
  }

  // One part, during a launch.
  class Run {
   public:
    Run(const RecurrentKernel& kernel, const Launch& launch, std::size_t number)
        : layer_(kernel.layer_),
          p_(layer_.p),
          launch_(launch),
          part_(layer_.parts[number]),
          weights_(kernel.weights_[part_.direction]),
          work_(kernel.work_[number]) {
      ScratchFloats scratch(launch.scratch + work_.scratch_offset_bytes);
      own_ = kernel.buffers_in(scratch, part_.items.count, work_.chunk_steps);
      gemm_scratch_ = reinterpret_cast<std::byte*>(scratch.take(0));
    }

    void run() const {
      const std::int64_t items = part_.items.count;
      std::copy_n(state(launch_.inputs[ir::Recurrent::kStates], p_.outputs()), items * p_.outputs(),
                  own_.hidden);
      if (p_.cell == Cell::kLstm)
        std::copy_n(state(launch_.inputs[ir::Recurrent::kStates + 1], p_.width), items * p_.width,
                    cells());
      for (std::int64_t done = 0; done < layer_.steps; done += work_.chunk_steps) {
        const std::int64_t count = std::min(work_.chunk_steps, layer_.steps - done);
        const std::int64_t first = std::min(layer_.step_at(part_.direction, done),
                                            layer_.step_at(part_.direction, done + count - 1));
        multiply_inputs(first, count);
        for (std::int64_t i = done; i < done + count; ++i) {
          const std::int64_t step = layer_.step_at(part_.direction, i);
          advance(step, own_.from_inputs + ((step - first) * items * p_.gate_width()));
        }
      }
      std::copy_n(own_.hidden, items * p_.outputs(), state(launch_.outputs[1], p_.outputs()));
    }

   private:
    float* state(std::byte* data, std::int64_t width) const {
      return layer_.state(data, part_, width);
    }
    float* cells() const { return state(launch_.outputs[2], p_.width); }

    void multiply(const Gemm& gemm, const GemmOperands& operands) const {
      gemm.run([&](std::int64_t) { return operands; }, gemm_scratch_);
    }

    void multiply_inputs(std::int64_t first, std::int64_t count) const {
      const auto* const data = reinterpret_cast<const float*>(launch_.inputs[ir::Recurrent::kData]);
      const auto operands_at = [&](std::int64_t i) {
        return GemmOperands{data + ((((first + i) * layer_.batch) + part_.items.first) * p_.inputs),
                            layer_.weights(launch_, weights_.input),
                            own_.from_inputs + (i * part_.items.count * p_.gate_width()),
                            layer_.bias(launch_, weights_.places.input_bias)};
      };
      (count == work_.chunk_steps ? work_.chunk : work_.last_chunk).run(operands_at, gemm_scratch_);
    }

    void advance(std::int64_t step, const float* from_inputs) const {
      const float* const bias = layer_.bias(launch_, weights_.places.hidden_bias);
      multiply(work_.hidden,
               {own_.hidden, layer_.weights(launch_, weights_.hidden), own_.from_hidden, bias});
      const auto cell_step = [&](std::int64_t item, float* output) {
        return CellStep{from_inputs + (item * p_.gate_width()),
                        own_.from_hidden + (item * weights_.hidden.columns),
                        (p_.cell == Cell::kLstm ? cells() : own_.hidden) + (item * p_.width),
                        output + (item * p_.width), kept(step, item)};
      };
      const RecurrentLoops& loops = layer_.loops;
      if (!work_.second) {
        const auto cell =
            p_.cell == Cell::kLstm ? loops.lstm : (p_.cell == Cell::kGru ? loops.gru : loops.plain);
        return finish(step,
                      [&](std::int64_t item) { cell(layer_.cell, cell_step(item, own_.hidden)); });
      }
      const bool projects = p_.cell == Cell::kLstm;
      layer_.for_each_item(part_, [&](std::int64_t item) {
        const CellStep own = cell_step(item, own_.before_second);
        if (!is_within_length(step, item)) return void(std::fill_n(own.output, p_.width, 0));
        (projects ? loops.lstm : loops.gru_reset)(layer_.cell, own);
        if (own.kept != nullptr)
          std::copy_n(own.output, p_.width, own.kept + ((kept_vectors(p_) - 1) * p_.width));
      });
      multiply(*work_.second, {own_.before_second, layer_.weights(launch_, weights_.second),
                               own_.after_second, projects ? nullptr : bias + (2 * p_.width)});
      finish(step, [&](std::int64_t item) {
        const float* const found = own_.after_second + (item * p_.outputs());
        if (projects)
          return void(std::copy_n(found, p_.outputs(), own_.hidden + (item * p_.outputs())));
        CellStep own = cell_step(item, own_.hidden);
        own.third_from_hidden = found;
        loops.gru_after_reset(layer_.cell, own);
      });
    }

    bool is_within_length(std::int64_t step, std::int64_t item) const {
      return layer_.is_within_length(launch_, step, part_.items.first + item);
    }

    float* kept(std::int64_t step, std::int64_t item) const {
      if (p_.role == ir::Recurrent::Role::kForward) return nullptr;
      return layer_.history(launch_.outputs.end()[-2], part_, step, item,
                            kept_vectors(p_) * p_.width);
    }

    // `update` changes an item's hidden state, which then goes to the result.
    void finish(std::int64_t step, auto update) const {
      const std::int64_t outputs = p_.outputs();
      layer_.for_each_item(part_, [&](std::int64_t item) {
        const float* const hidden = own_.hidden + (item * outputs);
        float* const result = layer_.sequence(launch_.outputs[0], part_, step, item);
        float* const own_kept = kept(step, item);
        if (own_kept != nullptr)
          std::copy_n(hidden, outputs,
                      layer_.history(launch_.outputs.back(), part_, step, item, outputs));
        if (is_within_length(step, item)) {
          update(item);
          std::copy_n(hidden, outputs, result);
        } else {
          std::fill_n(result, outputs, 0);
          if (own_kept != nullptr) std::fill_n(own_kept, kept_vectors(p_) * p_.width, 0);
        }
      });
    }

    const RecurrentLayer& layer_;
    const ir::Recurrent& p_;
    const Launch& launch_;
    const RecurrentLayer::Part& part_;
    const Weights& weights_;
    const Work& work_;
    Buffers own_{};
    std::byte* gemm_scratch_;
  };

  RecurrentLayer layer_;
  std::vector<Weights> weights_;
  std::vector<Work> work_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

KernelPointer recurrent_kernel(const ir::Recurrent& p, const KernelRequest& request) {
  if (p.role == ir::Recurrent::Role::kGradient) return recurrent_gradient_kernel(p, request);
  return std::make_shared<RecurrentKernel>(p, request);
}

}  // namespace emmex::backend::cpu

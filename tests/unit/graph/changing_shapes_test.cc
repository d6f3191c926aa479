// A Program that has seen other shapes gives what one compiled afresh does.

#include <gtest/gtest.h>

#include "array/invoke.h"
#include "base/collections.h"
#include "emmex/emmex.h"
#include "graph/executable_cache.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/math.h"
#include "nn/pooling.h"
#include "nn/recurrent.h"
#include "nn/resize.h"
#include "support/arrays.h"
#include "support/draws.h"
#include "support/effort.h"

namespace emmex::testing {
namespace {

using ir::Value;
using ir::Values;

constexpr std::int64_t kChannels = 16;
constexpr ir::Recurrent kLayer = {
    .cell = ir::Recurrent::Cell::kGru, .inputs = kChannels, .width = kChannels};

// Each takes and returns (batch, channels, height, width). The choices don't depend on the sizes.
class Layers {
 public:
  Layers(int seed, Value weights) : draws_(seed), weights_(weights) {}

  Value any(Value x) {
    return (this->*draws_.one_of({&Layers::elementwise, &Layers::view, &Layers::view,
                                  &Layers::statistic, &Layers::window, &Layers::dense,
                                  &Layers::attention, &Layers::recurrent, &Layers::loop}))(x);
  }

 private:
  Value weight(const Shape& shape) {
    return reshape(slice_axis(weights_, 0, 0, shape.count()), shape);
  }
  int open_axis() { return draws_.one_of({0, 2, 3}); }

  static Value rows_of(Value x) {
    return reshape(transpose(x, {0, 2, 3, 1}), {x.dim(0), x.dim(2) * x.dim(3), kChannels});
  }
  static Value image_like(Value x, Value rows) {
    return transpose(reshape(rows, {x.dim(0), x.dim(2), x.dim(3), kChannels}), {0, 3, 1, 2});
  }

  Value elementwise(Value x) {
    const int axis = open_axis();
    return draws_.chance(0.5)
               ? tanh(x + along_axis(weight({kChannels}), 1, 4))
               : x * cos(positions(x.graph(), x.shape(), axis, x.dtype()) / (x.dim(axis) + 1));
  }

  Value view(Value x) {
    const int axis = open_axis();
    switch (draws_.integer(0, 4)) {
      case 0:
        return transpose(x, {3, 1, 0, 2});
      case 1:
        return reshape(x, {x.dim(2), kChannels, x.dim(3), x.dim(0)});
      case 2:
        return slice_axis(x, axis, x.dim(axis) / 3, min(x.dim(axis), 7));
      case 3:
        return ir::concatenate({flip(x, axis), slice_axis(x, axis, 0, x.dim(axis) / 2)}, axis);
      default:
        return x.dim(axis) % 2 == 0 ? x : pad(x, Shape{0, 0, 0, 0}.with(axis, 1), {0, 0, 0, 0});
    }
  }

  Value statistic(Value x) {
    const int axis = open_axis();
    switch (draws_.integer(0, 3)) {
      case 0:
        return x - 0.5 * mean(x, {axis});
      case 1:
        return softmax(x, axis) + softmax(x, 3);
      case 2:
        return gather(x, sort_order(x, axis), axis);
      default:
        return ir::apply(ir::Normalize{{0, 2, 3}, 0.5},
                         {x, weight({1, kChannels, 1, 1}), weight({1, kChannels, 1, 1})});
    }
  }

  Value window(Value x) {
    const ir::Window window = {
        {3, 3}, Shape::filled(2, draws_.one_of({1, 1, 2})), {1, 1}, {1, 1}, {1, 1}};
    switch (draws_.integer(0, 3)) {
      case 0:
        return nn::pool(x, {.kind = nn::Pool::Kind::kAverage,
                            .window = window,
                            .last_window = nn::Pool::LastWindow::kKeepIfInside});
      case 1:
        return nn::resize(x, {{{3, (x.dim(3) * 3 / 2) + 1}}, nn::Resize::Mode::kLinear});
      default:
        return relu(ir::apply(ir::Conv{ir::Conv::Role::kForward, window, 1, x.shape()},
                              {x, weight({kChannels, kChannels, 3, 3})}) +
                    x.dim(0));
    }
  }

  Value dense(Value x) {
    const Value rows = reshape(rows_of(x), {x.shape().count() / kChannels, kChannels});
    return image_like(x, relu(matmul(rows, swap_last_axes(weight({kChannels, kChannels}))) +
                              weight({1, kChannels})));
  }

  Value attention(Value x) {
    const Value rows = rows_of(x);
    const Value is_later = diagonal_offsets(x.graph(), rows.dim(1), rows.dim(1)) > 0;
    const Value scores = matmul(rows, swap_last_axes(rows)) * 0.1;
    return image_like(
        x, matmul(softmax(draws_.chance(0.5) ? where(is_later, -1e9, scores) : scores, 2), rows));
  }

  Value recurrent(Value x) {
    const Value rows = rows_of(x);
    const Value state = constant(x.graph(), {x.dtype(), {1, rows.dim(1), kChannels}}, 0);
    return image_like(x,
                      nn::recurrent(rows, kLayer, weight({parameter_count(kLayer)}), {state})[0]);
  }

  Value loop(Value x) {
    const auto step = [](const ir::LoopInputs& in) {
      const Value next = tanh(in.states[0] + in.sequences[0] * in.captured[0]);
      return ir::LoopResults{{next}, {next - mean(next, {1})}};
    };
    const Value first = constant(x.graph(), {x.dtype(), x.shape().without(0)}, 0);
    return ir::loop({{first}, {x}, {weight({kChannels, 1, 1})}}, {x.dim(0), draws_.chance(0.5)},
                    step)
        .rows[0];
  }

  Draws draws_;
  Value weights_;
};

graph::Program random_program(int seed) {
  const auto lower = [seed](ops::Environment& /*environment*/, const Values& in) {
    Layers layers(seed, in[1]);
    Value x = in[0];
    for (int count = 2 + (seed % 5); count > 0; --count) x = layers.any(x);
    return ops::Lowered{{x}};
  };
  return {lower, {false, true}};
}

NDArray noise(Draws& draws, const Shape& shape, double size) {
  std::vector<float> numbers(shape.size());
  for (float& number : numbers) number = static_cast<float>(draws.real(-size, size));
  return NDArray::from(shape, numbers);
}

struct Outcome {
  std::vector<NDArray> arrays;
  std::string error;
};

Outcome outcome_of(const graph::Program& program, const std::vector<NDArray>& given,
                   bool differentiates) {
  const std::vector<NDArray> inputs =
      map_to_vector(given, [](const NDArray& x) { return x.copy(); });
  for (const NDArray& x : inputs) {
    if (differentiates) x.attach_grad();
  }
  try {
    const autograd::Scope mode(differentiates, false);
    Outcome outcome = {run(program, inputs, {}, {})};
    if (differentiates)
      std::ranges::copy(autograd::gradients({outcome.arrays[0] * outcome.arrays[0]}, inputs),
                        std::back_inserter(outcome.arrays));
    return outcome;
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

TEST(ChangingShapes, RandomGraphsGiveWhatAFreshCompilationDoes) {
  int calls = 0;
  int reuses = 0;
  for (int seed = 0; seed < affordable(60); ++seed) {
    Draws draws(seed);
    const graph::Program program = random_program(seed);
    const NDArray weights = noise(draws, {kChannels * kChannels * 9}, 0.2);
    for (int call = 0; call < 14; ++call, ++calls) {
      const auto size = [&](int most) {
        return draws.chance(0.12) ? draws.integer(0, 1) : draws.integer(2, most);
      };
      const std::vector inputs = {noise(draws, {size(4), kChannels, size(9), size(14)}, 1),
                                  weights};
      const std::int64_t compiled = graph::first_stage_count();
      const Outcome got = outcome_of(program, inputs, seed % 2 == 1);
      reuses += graph::first_stage_count() == compiled ? 1 : 0;
      const Outcome want = outcome_of(random_program(seed), inputs, seed % 2 == 1);
      SCOPED_TRACE(::testing::Message()
                   << "seed " << seed << ", shape " << to_string(inputs[0].shape()));
      ASSERT_EQ(got.error, want.error);
      for (std::size_t i = 0; i < want.arrays.size(); ++i)
        ASSERT_TRUE(matches(got.arrays[i], want.arrays[i])) << "result " << i;
    }
  }
  EXPECT_GT(reuses, calls / 5);
}

TEST(ChangingShapes, AScaleIsStillFoldedIntoItsConvolution) {
  const graph::Program program(
      [](ops::Environment&, const Values& in) {
        const ir::Conv conv = {
            ir::Conv::Role::kForward, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1, in[0].shape()};
        return ops::Lowered{{relu(ir::apply(conv, {in[0], in[1]}) * in[2])}};
      },
      {false, true, true});
  const auto steps_for = [&](std::int64_t width) {
    const auto type = [](const Shape& shape) { return ir::Type{DType::kFloat32, shape}; };
    const auto executable =
        program.compile({cpu(), {type({1, 8, 9, width}), type({8, 8, 3, 3}), type({8, 1, 1})}});
    return std::ranges::count(executable->describe(), '\n');
  };
  const auto fixed = steps_for(9);
  EXPECT_EQ(steps_for(10), fixed);
}

TEST(ChangingShapes, ASizeThatBreaksAGuardCompilesOnceMore) {
  const graph::Program program(
      [](ops::Environment&, const Values& in) {
        return ops::Lowered{{in[0].dim(0) < 10 ? in[0] * in[0].dim(0) : -in[0]}};
      },
      {});
  const struct {
    const char* why;
    std::int64_t size;
    double result;
    int compilations;
  } calls[] = {{"the first size is a constant", 3, 3, 1},
               {"the second makes a symbol", 4, 4, 1},
               {"its guard holds", 9, 9, 0},
               {"its guard fails", 10, -1, 1},
               {"the new guard holds", 500, -1, 0},
               {"the old one still serves", 2, 2, 0},
               {"1 is never symbolic", 1, 1, 1},
               {"nor is 0", 0, 0, 1}};
  for (const auto& call : calls) {
    const NDArray x = NDArray::from({call.size}, std::vector<float>(call.size, 1));
    const std::int64_t compiled = graph::first_stage_count();
    const NDArray y = run(program, {x}, {}, {})[0];
    EXPECT_EQ(graph::first_stage_count() - compiled, call.compilations) << call.why;
    EXPECT_TRUE(holds(y, {call.size}, std::vector(call.size, call.result))) << call.why;
  }
}

TEST(ChangingShapes, SizesThatChangedTogetherMayPart) {
  const graph::Program program(
      [](ops::Environment&, const Values& in) {
        return ops::Lowered{{ir::concatenate({in[0], -in[1]}, 0)}};
      },
      {});
  for (const auto& [first, second] : {std::pair{2, 2}, {3, 3}, {4, 4}, {4, 2}, {2, 5}}) {
    std::vector<double> wanted(first, 1);
    wanted.resize(first + second, -1);
    EXPECT_TRUE(holds(run(program, {NDArray::ones({first}), NDArray::ones({second})}, {}, {})[0],
                      {first + second}, wanted));
  }
}

// Winograd's method takes over from 12 tiles on, and packs the filters in another way.
TEST(ChangingShapes, AnotherPackingCompilesNothing) {
  const auto convolution = [] {
    const auto lower = [](ops::Environment&, const Values& in) {
      const ir::Window window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
      return ops::Lowered{
          {ir::apply(ir::Conv{ir::Conv::Role::kForward, window, 1, in[0].shape()}, in)}};
    };
    return graph::Program(lower, {false, true});
  };
  Draws draws(0);
  const graph::Program program = convolution();
  const NDArray filters = noise(draws, {kChannels, kChannels, 3, 3}, 0.2);
  for (int call = 0; const std::int64_t side : {5, 6, 24, 7, 20}) {
    const NDArray x = noise(draws, {1, kChannels, side, side}, 1);
    const std::int64_t compiled = graph::first_stage_count();
    const NDArray y = run(program, {x, filters}, {}, {})[0];
    EXPECT_EQ(graph::first_stage_count() - compiled, call++ < 2 ? 1 : 0) << side;
    EXPECT_EQ(y.to_vector(), run(convolution(), {x, filters}, {}, {})[0].to_vector()) << side;
  }
}

}  // namespace
}  // namespace emmex::testing

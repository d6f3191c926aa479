// Each gradient rule against central differences in float64, and its own gradient too.

#include "ir/gradient.h"

#include <set>

#include "backend/reference/reference_backend.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/math.h"
#include "nn/recurrent.h"
#include "nn/resize.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

using ir::Opcode;
using ir::Reduction;
using ir::Value;
using ir::Values;

Value real(Sample& s, const Shape& shape, Range range = {}) {
  return s.input({DType::kFloat64, shape}, range);
}

Values maps(Sample& s) {
  const Value any = real(s, {2, 3});
  const Value positive = real(s, {2, 3}, {0.5, 2});
  Values results = {where(any > 0, any * positive, positive)};
  for (int code = 0; code < static_cast<int>(Opcode::kEqual); ++code) {
    const auto op = static_cast<Opcode>(code);
    const bool needs_positive =
        op == Opcode::kSqrt || op == Opcode::kLog || op == Opcode::kLog1p || op == Opcode::kPower;
    const Values operands = needs_positive ? Values{positive, any} : Values{any, positive};
    results.push_back(ir::apply(ir::Map{op}, {operands.begin(), operands.begin() + arity_of(op)}));
  }
  return results;
}

Values special_functions(Sample& s) {
  const Value x = real(s, {3}, {0.2, 0.8});
  const Value y = real(s, {3}, {1.3, 1.9});
  Values results = {ir::map(Opcode::kAcosh, {y}), ir::map(Opcode::kPolygamma, {y, 1}),
                    modulo(y + 2, x + 2)};
  for (int code = static_cast<int>(Opcode::kLog2); code < static_cast<int>(Opcode::kPolygamma);
       ++code) {
    const auto op = static_cast<Opcode>(code);
    if (op != Opcode::kAcosh)
      results.push_back(ir::apply(ir::Map{op}, arity_of(op) == 1 ? Values{x} : Values{x, y}));
  }
  return results;
}

// The gradients of slices along one axis are joined, not padded and added.
Values slices(Sample& s) {
  const Value x = real(s, {6, 2});
  return {slice_axis(x, 0, 4, 5), slice_axis(x, 0, 0, 2), slice_axis(x, 0, 1, 4),
          slice_axis(x, 1, 1, 2), running_sum(x, 0)};
}

Values moves(Sample& s) {
  const Value x = real(s, {2, 1, 5});
  const ir::Slice backwards = {{0, 0, 4}, {1, 1, -2}, {2, 1, 2}};
  return {
      broadcast_to(x, {2, 3, 5}),
      reshape(x, {5, 2}),
      transpose(x, {2, 0, 1}),
      ir::apply(backwards, {x}),
      ir::apply(ir::SliceUpdate{backwards.begin, backwards.step}, {x, real(s, backwards.shape)}),
      ir::concatenate({x, real(s, {2, 2, 5}), x}, 1),
      ir::apply(ir::Cast{DType::kFloat64}, {x})};
}

Values indexing(Sample& s) {
  const Value x = real(s, {3, 2});
  const Value indices = s.input({DType::kInt64, {5, 2}}, {-1, 4});
  return {gather(x, indices, 0), scatter_set(x, indices, real(s, {5, 2}), 0),
          ir::apply(ir::ScatterAdd{0}, {x, indices, real(s, {5, 2})})};
}

Values reductions(Sample& s) {
  const Value x = real(s, {2, 3, 2}, {-1.5, 1.5});
  Values results;
  for (const Reduction op :
       {Reduction::kSum, Reduction::kProduct, Reduction::kMax, Reduction::kMin}) {
    results.push_back(reduce(op, x, {s.draws.integer(0, 1), 2}));
  }
  return results;
}

Values products_with_zeros(Sample& s) {
  const Value x = real(s, {3, 3});
  for (const int index : {1, 3, 5}) s.inputs.back().set(index, 0);
  return {reduce(Reduction::kProduct, x, {1})};
}

Values matmuls(Sample& s) {
  const Value a = real(s, {2, 3, 4});
  return {matmul(a, real(s, {2, 4, 2})), matmul(a, swap_last_axes(real(s, {2, 3, 4})))};
}

Values convs(Sample& s) {
  using enum ir::Conv::Role;
  const ir::Window window = s.draws.window(s.draws.integer(1, 2));
  const std::int64_t groups = s.draws.integer(1, 2);
  const Value x = real(s, Shape{1, 2}.followed_by(Shape::filled(window.rank(), 5)));
  const Value w = real(s, Shape{2, 2 / groups}.followed_by(window.size));
  const auto apply = [&](ir::Conv::Role role, Value a, Value b) {
    return ir::apply(ir::Conv{role, window, groups, x.shape()}, {a, b});
  };
  const Value y = apply(kForward, x, w);
  const Value grad = real(s, y.shape());
  return {y, apply(kDataGradient, grad, w), apply(kWeightGradient, x, grad)};
}

Values pools(Sample& s) {
  const ir::Window window = {{3, 2}, s.draws.shape(2, 2), {1, 1}, {1, 0}, {1, 1}};
  const Value x = real(s, {1, 2, 4, 4});
  const Value maxima = ir::apply(ir::Pool{Reduction::kMax, window}, {x});
  const Value grad = real(s, maxima.shape());
  return {maxima,
          ir::apply(ir::Pool{Reduction::kSum, window}, {x}),
          ir::apply(ir::WindowNorm{window, 3, 0.5}, {x}),
          ir::apply(ir::Pool{Reduction::kMax, window}, {x, real(s, x.shape())}),
          ir::apply(ir::Unpool{Reduction::kSum, window, x.shape()}, {grad}),
          ir::apply(ir::Unpool{Reduction::kMax, window, x.shape()}, {grad, x})};
}

Values softmaxes(Sample& s) {
  const Value x = real(s, {3, 4});
  return {softmax(x, s.draws.integer(0, 1)), log_softmax(x, s.draws.integer(0, 1))};
}

Values batch_statistics(Sample& s) {
  return s.graph.add_node(ir::Normalize{{0, 2}, 0.01, false},
                          {real(s, {2, 3, 3}), real(s, {1, 3, 1}), real(s, {1, 3, 1})});
}

Values row_statistics(Sample& s) {
  return s.graph.add_node(ir::Normalize{{1}, 0.01},
                          {real(s, {2, 4}), real(s, {1, 4}), real(s, {1, 4})});
}

Values own_rule(Sample& s) {
  const Value x = real(s, {4});
  const auto rule = [](const Values& in, Value /*result*/, Value grad) {
    return Values{grad * cos(in[0])};
  };
  return {with_gradient(sin(stop_gradient(x)), {x}, rule)};
}

Values loops(Sample& s) {
  const Value state = real(s, {2});
  const Value sequence = real(s, {3, 2});
  const Value weight = real(s, {2});
  const auto step = [](const ir::LoopInputs& in) {
    const Value next = tanh(in.states.back() * in.captured[0] + in.sequences.back());
    return ir::LoopResults{{next}, {next * in.sequences.back()}};
  };
  // It counts its steps, and stops after the second.
  const auto gated_step = [&](const ir::LoopInputs& in) {
    ir::LoopResults next = step(in);
    next.states.insert(next.states.begin(), {in.states[1] < 1, in.states[1] + 1});
    return next;
  };
  const ir::LoopResults all =
      ir::loop({{state}, {sequence}, {weight}}, {3, s.draws.chance(0.5)}, step);
  const Values states = {ir::constant(s.graph, {DType::kBool, {}}, 1),
                         ir::constant(s.graph, {DType::kInt64, {}}, 0), state};
  const ir::LoopResults some = ir::loop({states, {sequence}, {weight}},
                                        {.count = 3, .gate = ir::Loop::Gate::kState}, gated_step);
  return {all.states[0], all.rows[0], some.states[2], some.rows[0]};
}

Values recurrent_layer(Sample& s) {
  const ir::Recurrent p = {.cell = ir::Recurrent::Cell::kLstm,
                           .inputs = 1,
                           .width = 1,
                           .directions = 2,
                           .has_peepholes = true};
  const Value x = real(s, {2, 1, 1});
  const Value parameters = real(s, {parameter_count(p)}, {-1, 1});
  return nn::recurrent(x, p, parameters, {real(s, {2, 1, 1}), real(s, {2, 1, 1})});
}

Values transforms(Sample& s) {
  return {ir::apply(ir::Fft{}, {real(s, {2, 3})}),
          ir::apply(ir::Fft{.is_inverse = true}, {real(s, {1, 3, 2})})};
}

Values resamples(Sample& s) {
  return {nn::resize(real(s, {2, 3, 2}), {{{0, 3}, {1, 2}}, nn::Resize::Mode::kCubic}),
          nn::repeat_pixels(real(s, {1, 2}), 0, {2, 4})};
}

struct Case {
  const char* name;
  Values (*build)(Sample&);
};

constexpr Case kCases[] = {
    {"Map", maps},
    {"SpecialFunctions", special_functions},
    {"Slices", slices},
    {"Moves", moves},
    {"Indexing", indexing},
    {"Reduce", reductions},
    {"ProductWithZeros", products_with_zeros},
    {"MatMul", matmuls},
    {"Conv", convs},
    {"Pool", pools},
    {"Resample", resamples},
    {"Softmax", softmaxes},
    {"BatchStatistics", batch_statistics},
    {"RowStatistics", row_statistics},
    {"CustomGradient", own_rule},
    {"Loop", loops},
    {"Recurrent", recurrent_layer},
    {"Fft", transforms},
};

// A random weighting of the values. It is curved, so that even a linear rule has a second order.
Value loss_of(Sample& s, const Values& values) {
  Value total = ir::constant(s.graph, {DType::kFloat64, {}}, 0);
  for (const Value x : values) {
    const Value weighted = real(s, x.shape(), {-1, 1}) * (x + 0.1 * square(x));
    total = total + reshape(sum(weighted, ir::all_axes(x.rank())), {});
  }
  return total;
}

void check_against_differences(Sample& s, Value loss, const Values& sources,
                               const Values& gradients) {
  constexpr double kStep = 1e-5;
  s.graph.outputs = gradients;
  const std::vector<Data> got = s.expected();
  s.graph.outputs = {loss};
  const plan::Plan plan(s.graph, backend::reference_backend(), {.passes = kNoPasses});
  for (std::size_t number = 0; number < sources.size(); ++number) {
    const Data& input = s.inputs[number];
    if (!is_floating(input.type.dtype)) continue;
    const Data want(input.type);
    for (std::int64_t i = 0; i < input.size(); ++i) {
      const double x = input.at(i);
      const auto loss_at = [&](double moved) {
        input.set(i, moved);
        return s.run(plan)[0].at(0);
      };
      want.set(i, (loss_at(x + kStep) - loss_at(x - kStep)) / (2 * kStep));
      input.set(i, x);
    }
    EXPECT_TRUE(agree(got[number], want, 1e-5, 1)) << "input " << number;
  }
}

class GradientRule : public ::testing::TestWithParam<Case> {};

TEST_P(GradientRule, AgreesWithFiniteDifferencesToTheSecondOrder) {
  for (int seed = 0; seed < 3; ++seed) {
    Sample s(seed);
    Values values = GetParam().build(s);
    const Values sources = s.graph.inputs();
    for (const int order : {1, 2}) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed << ", order " << order);
      const Value loss = loss_of(s, values);
      values = ir::differentiate({loss}, {full_like(loss, 1)}, sources);
      check_against_differences(s, loss, sources, values);
      std::erase_if(values, [](Value x) { return !is_floating(x.dtype()); });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, GradientRule, ::testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST(GradientRules, AllHaveACase) {
  // Nothing varies in these, and ir::Fused comes after differentiation. Only the CPU has the
  // gradient of ir::Attention, which sequence_layers_test.cc checks.
  std::set<std::size_t> seen;
  for (const ir::Primitive& p : {ir::Primitive(ir::Constant{}),
                                 {ir::Size{}},
                                 {ir::Attention{}},
                                 {ir::Iota{}},
                                 {ir::RandomBits{}},
                                 {ir::ArgReduce{}},
                                 {ir::Sort{}},
                                 {ir::LowPrecisionConv{}},
                                 {ir::Host{}},
                                 {ir::Fused{}}}) {
    seen.insert(p.index());
  }
  for (const Case& c : kCases) {
    Sample s(0);
    c.build(s);
    for (const ir::Node& node : s.graph.nodes()) seen.insert(node.primitive.index());
  }
  EXPECT_EQ(seen.size(), std::variant_size_v<ir::Primitive>);
}

TEST(GradientRules, StopGradientGivesZeros) {
  Sample s(0);
  const Value x = real(s, {1});
  s.graph.outputs = ir::differentiate({x * stop_gradient(x)}, {full_like(x, 1)}, {x});
  EXPECT_EQ(s.expected()[0].at(0), s.inputs[0].at(0));
}

}  // namespace
}  // namespace emmex::testing

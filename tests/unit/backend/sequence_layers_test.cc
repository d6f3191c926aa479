// The kernels of Recurrent and Attention, with their gradients, against the reference back end's
// run of what they stand for.

#include <cmath>

#include "backend/cpu/vector_kernels.h"
#include "emmex/runtime.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "nn/recurrent.h"
#include "plan/passes.h"
#include "support/effort.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

using ir::Value;
using ir::Values;

Value real(Sample& s, const Shape& shape, double size = 1) {
  return s.input({DType::kFloat32, shape}, {-size, size});
}

void add_gradients(ir::Graph& graph, const Values& sources, const Values& arriving) {
  const Values gradients = differentiate(graph.outputs, arriving, sources);
  graph.outputs.insert(graph.outputs.end(), gradients.begin(), gradients.end());
}

// Checks the outputs and the gradients of the first inputs. Returns the steps that ran.
std::string check(Sample& s, int varied, bool differentiates) {
  for (const Value y : Values(s.graph.outputs)) real(s, y.shape());
  const plan::GraphPointer fused =
      plan::fuse_layers(s.graph, backend::cpu_backend(), differentiates);
  for (ir::Graph* graph : {&s.graph, fused.get()}) {
    if (graph == nullptr || !differentiates) continue;
    const Values in = graph->inputs();
    add_gradients(*graph, {in.begin(), in.begin() + varied},
                  {in.end() - std::ssize(graph->outputs), in.end()});
  }
  const std::vector<Data> want = s.expected();
  const plan::Plan plan(fused ? *fused : s.graph, backend::cpu_backend(),
                        {.fixed_inputs = {false, s.draws.chance(0.5)}});
  const std::vector<Data> got = s.run(plan);
  for (std::size_t i = 0; i < want.size(); ++i) {
    double largest = 1;
    for (std::int64_t j = 0; j < want[i].size(); ++j)
      largest = std::max(largest, std::abs(want[i].at(j)));
    EXPECT_TRUE(agree(got[i], want[i], 1e-5, largest)) << "output " << i << "\n" << plan.describe();
  }
  return plan.describe();
}

class SequenceLayers : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { backend::cpu::select_vector_target(GetParam()); }
  void TearDown() override {
    backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
    set_thread_count(threads_);
  }

 private:
  int threads_ = thread_count();
};

TEST_P(SequenceLayers, RecurrentAgreesWithItsLoops) {
  using enum ir::Recurrent::Cell;
  for (int seed = 0; seed < affordable(36); ++seed) {
    SCOPED_TRACE(seed);
    Sample s(seed);
    Draws& d = s.draws;
    set_thread_count(d.integer(1, 4));
    const bool differentiates = seed % 2 == 1;
    const bool is_wide = seed % 18 < 2;
    ir::Recurrent p = {.cell = is_wide ? kLstm : d.one_of({kPlain, kGru, kGru, kLstm, kLstm}),
                       .inputs = d.integer(1, 9),
                       .width = is_wide ? 161 : d.one_of({1, 5, 16, 37}),
                       .directions = d.integer(1, 2)};
    p.is_reversed = p.directions == 1 && d.chance(0.3);
    if (p.cell == kPlain && d.chance(0.5)) p.candidate = ir::Opcode::kRelu;
    if (p.cell == kGru) p.resets_after_matmul = differentiates || d.chance(0.5);
    if (p.cell == kLstm && !is_wide && d.chance(0.4)) p.projection = d.integer(1, 20);
    if (p.cell == kLstm && d.chance(0.3)) std::tie(p.cell_min, p.cell_max) = std::pair(-0.3, 0.4);
    const std::int64_t batch = is_wide ? 2 : d.one_of({1, 2, 7});
    const std::int64_t steps = is_wide ? 4 : d.one_of({1, 3, 5, batch == 7 ? 31 : 9});
    const Value x = real(s, {steps, batch, p.inputs});
    const Value parameters =
        real(s, {parameter_count(p)}, 1 / std::sqrt(static_cast<double>(p.width + 1)));
    Values states = {real(s, {p.directions, batch, p.outputs()})};
    if (p.cell == kLstm) states.push_back(real(s, {p.directions, batch, p.width}));
    const Value lengths =
        d.chance(0.4) ? s.input({DType::kInt64, {batch}}, {0, static_cast<double>(steps) + 2})
                      : Value();
    s.graph.outputs = nn::recurrent(x, p, parameters, states, lengths);
    const std::string plan = check(s, 2 + p.state_count(), differentiates);
    EXPECT_EQ(plan.find("loop"), plan.npos) << plan;
  }
}

// One of the ways in which programs mask scores.
Value masked(Sample& s, Value scores) {
  const Value is_later =
      diagonal_offsets(s.graph, scores.dim(-2), scores.dim(-1)) > s.draws.one_of({0, 0, 3});
  const Shape keys = Shape::filled(scores.rank(), 1)
                         .with(0, scores.dim(0))
                         .with(scores.rank() - 1, scores.dim(-1));
  switch (s.draws.integer(0, 6)) {
    case 0:
      return scores + real(s, keys, 3);
    case 1:
      return real(s, scores.shape(), 3) + scores;
    case 2:
      return where(real(s, keys) > -0.5, scores, -1e4);
    case 3:
      return scores + cast(is_later, DType::kFloat32) * s.draws.one_of({-1e9, -2.0});
    case 4:
      return where(is_later, -INFINITY, scores + real(s, keys));
    case 5:
      return scores * real(s, {});
    default:
      return scores;
  }
}

TEST_P(SequenceLayers, AttentionAgreesWithItsMatmuls) {
  for (int seed = 0; seed < affordable(40); ++seed) {
    SCOPED_TRACE(seed);
    Sample s(seed);
    Draws& d = s.draws;
    set_thread_count(d.integer(1, 4));
    const bool is_long = seed % 8 < 2;
    const std::int64_t batch = is_long ? 1 : d.integer(1, 2);
    const std::int64_t groups = is_long ? 1 : d.integer(1, 2);
    const std::int64_t heads = groups * (is_long ? 1 : d.integer(1, 3));
    const std::int64_t queries = is_long ? 110 : d.one_of({1, 2, 5, 13});
    const std::int64_t keys = is_long ? 530 : d.one_of({1, 6, 70});
    const std::int64_t width = is_long ? 3 : d.one_of({1, 8, 19});
    const Value query = transpose(real(s, {batch, queries, heads, width}), {0, 2, 1, 3});
    const Value key = repeat(real(s, {batch, groups, keys, width}), 1, heads / groups);
    const Value value =
        repeat(real(s, {batch, groups, keys, is_long ? 4 : d.one_of({3, 32})}), 1, heads / groups);
    Value weights = softmax(masked(s, matmul(query * 0.9, swap_last_axes(key)) / 0.7), 3);
    if (d.chance(0.3)) weights = where(real(s, weights.shape()) > 0, weights * 2, 0);
    s.graph.outputs = {matmul(weights, value)};
    // A mask's own gradient takes the matmuls again.
    const bool varies_masks = seed % 5 == 0;
    const std::string plan =
        check(s, varies_masks ? static_cast<int>(s.inputs.size()) : 3, seed % 2 == 1);
    EXPECT_NE(plan.find("attention"), plan.npos) << plan;
    if (varies_masks) continue;
    EXPECT_EQ(plan.find("matmul"), plan.npos) << plan;
    EXPECT_TRUE(queries == 1 || keys == 1 || plan.find("iota") == plan.npos)
        << "no causal mask is stored\n"
        << plan;
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, SequenceLayers,
                         ::testing::ValuesIn(backend::cpu::vector_targets()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace emmex::testing

// Random graphs and their gradients give one result, whichever passes run.

#include <algorithm>
#include <cmath>

#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "support/effort.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

using ir::Value;
using ir::Values;

// Grows a graph of (batch, channels, height, width) values that stay near 1 in size.
class Grower {
 public:
  explicit Grower(Sample& s) : s_(s), draws_(s.draws) {
    const Shape shape = {draws_.integer(1, 3), draws_.one_of({2, 5, 16}), draws_.integer(3, 9),
                         draws_.integer(3, 9)};
    values_ = {s.input({DType::kFloat32, shape}, {-1, 1})};
  }

  const Values& values() const { return values_; }
  std::vector<bool> fixed_inputs() {
    is_fixed_.resize(s_.inputs.size());
    return is_fixed_;
  }

  void grow() {
    const Value x = draws_.chance(0.6) ? values_.back() : any_value();
    const auto step =
        draws_.one_of({&Grower::elementwise, &Grower::elementwise, &Grower::combination,
                       &Grower::combination, &Grower::view, &Grower::statistic,
                       &Grower::convolution, &Grower::dense, &Grower::attention});
    values_.push_back((this->*step)(x));
  }

 private:
  Value any_value() { return values_[draws_.integer(0, static_cast<int>(values_.size()) - 1)]; }

  Value weight(const Shape& shape, double size = 1) {
    const Value input = s_.input({DType::kFloat32, shape}, {-size, size});
    is_fixed_.resize(s_.inputs.size());
    is_fixed_.back() = draws_.chance(0.8);
    return input;
  }

  Value per_channel(Value x) { return along_axis(weight({x.shape()[1]}), 1, x.rank()); }

  Value peer_of(Value x) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (const Value other = any_value(); other.shape() == x.shape()) return other;
    }
    return weight(ir::reduced(x.shape(), draws_.axes(4)));
  }

  Value elementwise(Value x) {
    switch (draws_.integer(0, 6)) {
      case 0:
        return relu(x + 0.1);
      case 1:
        return tanh(x);
      case 2:
        return x * 1 + 0;
      case 3:
        return x * per_channel(x) + per_channel(x);
      case 4:
        return cast(cast(x, DType::kFloat64) * 0.5, DType::kFloat32);
      case 5:
        return stop_gradient(x) - 0.3;
      default:
        return x * sigmoid(x);
    }
  }

  Value combination(Value x) {
    const Value y = peer_of(x);
    switch (draws_.integer(0, 3)) {
      case 0:
        return x + y;
      case 1:
        return x * sin(y);
      case 2:
        return where(weight(x.shape()) > 0, x, y);
      default:
        return y.shape() == x.shape() && x.shape()[1] < 20 ? ir::concatenate({x, y}, 1) : y - x;
    }
  }

  Value view(Value x) {
    const int axis = draws_.integer(0, 3);
    if (draws_.chance(0.4)) return transpose(x, draws_.permutation(4));
    if (draws_.chance(0.5)) return reshape(x, ir::permuted(x.shape(), draws_.permutation(4)));
    return slice_axis(x, axis, x.shape()[axis] / 3, x.shape()[axis]);
  }

  Value statistic(Value x) {
    switch (draws_.integer(0, 3)) {
      case 0:
        return x - 0.5 * mean(x, draws_.axes(4));
      case 1:
        return softmax(x, draws_.integer(0, 3));
      case 2:
        return ir::apply(ir::Pool{ir::Reduction::kSum, {{2, 2}, {1, 2}, {1, 1}, {1, 0}, {0, 1}}},
                         {x}) /
               4;
      default:
        return s_.graph.add_node(ir::Normalize{{0, 2, 3}, 0.5},
                                 {x, per_channel(x), per_channel(x)})[0];
    }
  }

  Value finished(Value y, Value x) {
    if (draws_.chance(0.5)) y = y * per_channel(y);
    if (draws_.chance(0.7)) y = y + per_channel(y);
    if (draws_.chance(0.5) && y.shape() == x.shape()) y = y + x;
    return draws_.chance(0.6) ? relu(y) : y;
  }

  Value convolution(Value x) {
    const std::int64_t size = draws_.one_of({1, 3});
    const std::int64_t channels = x.shape()[1];
    const Shape pad = Shape::filled(2, size / 2);
    const Value w = weight({draws_.chance(0.6) ? channels : 8, channels, size, size},
                           1 / std::sqrt(static_cast<double>(channels * size)));
    const ir::Conv conv = {
        ir::Conv::Role::kForward, {{size, size}, {1, 1}, {1, 1}, pad, pad}, 1, x.shape()};
    return finished(ir::apply(conv, {x, w}), x);
  }

  Value dense(Value x) {
    const std::int64_t width = x.shape().back();
    const Value rows = reshape(x, {x.shape().size() / width, width});
    const Value w = weight({width, width}, 1 / std::sqrt(static_cast<double>(width)));
    return reshape(finished(matmul(rows, swap_last_axes(w)), rows), x.shape());
  }

  Value attention(Value x) {
    return matmul(softmax(matmul(x, swap_last_axes(x)) * 0.3 + weight({x.shape()[2]}), 3), x);
  }

  Sample& s_;
  Draws& draws_;
  Values values_;
  std::vector<bool> is_fixed_;
};

std::vector<plan::Passes> pass_choices() {
  using plan::Passes;
  std::vector<Passes> choices = {Passes(), kNoPasses};
  for (bool Passes::* pass :
       {&Passes::simplify, &Passes::merge_matmuls, &Passes::fold_epilogues, &Passes::chain_steps,
        &Passes::fuse, &Passes::carry_layouts, &Passes::hoist, &Passes::reuse_memory,
        &Passes::fuse_low_precision, &Passes::fuse_layers}) {
    choices.emplace_back().*pass = false;
    choices.emplace_back(kNoPasses).*pass = true;
  }
  return choices;
}

double largest_in(const Data& data) {
  double largest = 0;
  for (std::int64_t i = 0; i < data.size(); ++i) largest = std::max(largest, std::abs(data.at(i)));
  return largest;
}

TEST(RandomGraphs, GiveTheSameResultWithEachPassOnAndOff) {
  for (int seed = 0; seed < affordable(80); ++seed) {
    Sample s(seed);
    Grower grower(s);
    for (int steps = s.draws.integer(3, 14); steps > 0; --steps) grower.grow();
    Values outputs = {grower.values().back()};
    std::ranges::copy_if(grower.values(), std::back_inserter(outputs),
                         [&](Value) { return s.draws.chance(0.15); });
    if (seed % 2 == 1) {
      const Values sources = s.graph.inputs();
      const Values gradients =
          ir::differentiate({outputs[0]}, {s.input(outputs[0].type(), {-1, 1})}, sources);
      outputs.insert(outputs.end(), gradients.begin(), gradients.end());
    }
    s.graph.outputs = outputs;
    const std::vector<Data> want = s.expected();
    for (const plan::Passes& passes : pass_choices()) {
      const plan::Plan plan(s.graph, backend::cpu_backend(),
                            {.fixed_inputs = grower.fixed_inputs(), .passes = passes});
      const std::vector<Data> got = s.run(plan);
      for (std::size_t i = 0; i < want.size(); ++i) {
        ASSERT_TRUE(agree(got[i], want[i], 1e-5, 1 + largest_in(want[i])))
            << "seed " << seed << ", output " << i << "\n"
            << plan.describe();
      }
    }
  }
}

}  // namespace
}  // namespace emmex::testing

// The tracer, its formulas, and their export.

#include "array/tracer/layer_scope.h"
#include "emmex/executor.h"
#include "emmex/ops/elementwise.h"
#include "graph/formula.h"
#include "graph/node.h"
#include "ir/build.h"
#include "ir/math.h"
#include "support/arrays.h"

namespace emmex::tracer {
namespace {

using testing::counting;
using testing::holds;

Proxy plus(Tracer& tracer, const Proxy& x, double number) {
  return tracer.record(ops::call_of(op::plus_scalar, {.scalar = number}), {x})[0];
}

template <class Layer>
Proxy layer_on(Tracer& tracer, const NDArray& x, ir::Value (*layer)(ir::Value, const Layer&),
               const std::type_identity_t<Layer>& options) {
  LayerScope scope(tracer);
  return scope.proxies_of({scope.apply(layer, scope.value_of(Proxy::of(x)), options)})[0];
}

TEST(Tracer, AFlushStoresOnlyWhatIsHeld) {
  Tracer tracer;
  const Proxy first = plus(tracer, Proxy::of(counting({2})), 1);
  const Proxy last = plus(tracer, plus(tracer, first, 10), 100);
  plus(tracer, last, 1000);
  EXPECT_EQ(tracer.pending().size(), 3);
  tracer.flush({});
  EXPECT_TRUE(holds(first.slot().array, {2}, {1, 2}));
  EXPECT_TRUE(holds(last.slot().array, {2}, {111, 112}));
  EXPECT_TRUE(Work({last}).operations().empty());
}

TEST(Tracer, APeekLeavesTheTraceWhole) {
  Tracer tracer;
  const Proxy x = plus(tracer, Proxy::of(counting({2})), 1);
  EXPECT_TRUE(holds(Work({x}).peek({})[0], {2}, {1, 2}));
  const Proxy y = plus(tracer, x, 1);
  EXPECT_EQ(Work({y}).operations().size(), 2);
  EXPECT_EQ(Work({y}, /*starts_at_peeked=*/true).operations().size(), 1);
}

TEST(Tracer, WorkOfOneStructureSharesItsProgram) {
  Tracer tracer;
  const auto program = [&](const Shape& shape, double number) {
    return Work({plus(tracer, Proxy::of(counting(shape)), number)}).program();
  };
  EXPECT_EQ(program({2}, 1), program({3, 4}, 1));
  EXPECT_NE(program({2}, 1), program({2}, 2));
}

TEST(Tracer, ALongChainNeedsNoDeepStack) {
  constexpr int kLength = 100'000;
  Tracer tracer;
  Proxy x = Proxy::of(counting({1}));
  for (int i = 0; i < kLength; ++i) x = plus(tracer, x, 1);
  EXPECT_EQ(Work({x}).operations().size(), kLength);
  x = {};
  EXPECT_TRUE(tracer.pending().empty());
}

TEST(LayerScope, ALayerIsAnOperatorIfOneHasItsOptionsAndExportsEitherWay) {
  using enum nn::Pad::Mode;
  const struct {
    const char* why;
    nn::Pad layer;
    const char* recorded;
    std::vector<double> want;
  } cases[] = {
      {"Pad has this mode", {{0, 0, 0, 2}, {0, 0, 0, 1}, kReflect}, "Pad", {2, 1, 0, 1, 2, 1}},
      {"it can't wrap", {{0, 0, 0, 2}, {0, 0, 0, 1}, kWrap}, "formula", {1, 2, 0, 1, 2, 0}},
      {"it can't cut", {{0, 0, 0, -1}, {0, 0, 0, 2}, kWrap}, "formula", {1, 2, 1, 2}},
      {"the cut comes last",
       {{0, 0, 0, -1}, {0, 0, 0, 2}, kWrap, 0, false},
       "formula",
       {1, 2, 0, 1}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    Tracer tracer;
    const NDArray x = counting({1, 1, 1, 3});
    const Work work({layer_on(tracer, x, nn::pad, c.layer)});
    const Shape shape = {1, 1, 1, std::ssize(c.want)};
    EXPECT_EQ(work.operations().at(0)->call.op->name, c.recorded);
    EXPECT_TRUE(holds(work.run({})[0], shape, c.want));
    const Symbol exported = graph::without_formulas(work.symbol());
    const graph::NodeOrder order(exported);
    for (const auto& node : order.nodes()) EXPECT_EQ(graph::formula_of(node->call), nullptr);
    EXPECT_TRUE(holds(Executor(exported, {{"array0", x}}).forward()[0], shape, c.want));
  }
}

TEST(LayerScope, FormulasThatDifferInANumberShareNoProgram) {
  Tracer tracer;
  for (const double factor : {2.0, 3.0}) {
    LayerScope scope(tracer);
    const Proxies y = scope.proxies_of({scope.value_of(Proxy::of(counting({2}, 1))) * factor});
    EXPECT_TRUE(holds(Work(y).run({})[0], {2}, {factor, 2 * factor}));
  }
}

}  // namespace
}  // namespace emmex::tracer

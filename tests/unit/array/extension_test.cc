// Custom operators, control flow and sparse arrays in the C++ API.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "emmex/emmex.h"

namespace emmex {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Cube : public CustomOperator {
 public:
  Arrays forward(const Arrays& in) const override { return {in[0] * in[0] * in[0]}; }
  Arrays backward(const Arrays& in, const Arrays& /*out*/, const Arrays& gradients) const override {
    return {3 * in[0] * in[0] * gradients[0]};
  }
};

TEST(CustomOperator, RunsEagerlyAndInASavedGraph) {
  register_operator<Cube>("cube");
  const NDArray x = NDArray::from({2}, {1, 2});
  EXPECT_THAT(op::custom("cube", {x})[0].to_vector(), ElementsAre(1, 8));

  const Symbol net = symbol_from_json(to_json(op::custom("cube", {Symbol::variable("x") + 1})[0]));
  const NDArray gradient = NDArray::zeros({2});
  Executor executor(net, {{"x", x}}, {{"x", {gradient}}});
  EXPECT_THAT(executor.forward(true)[0].to_vector(), ElementsAre(8, 27));
  executor.backward();
  EXPECT_THAT(gradient.to_vector(), ElementsAre(12, 27));
  EXPECT_THAT([&] { op::custom("cube", {x}, {{"power", "4"}}); },
              ThrowsMessage<Error>(HasSubstr("no parameter 'power'")));
}

// Horner's scheme, then doubling up to 100, then a sign.
template <Tensor T>
T flow(const T& coefficients, const T& x) {
  using List = std::vector<T>;
  const op::Step<T> polynomial = op::foreach<T>(
      [&](const List& items, const List& states) {
        return op::Step<T>{{}, {(states[0] * x) + items[0]}};
      },
      {coefficients}, {x * 0});
  const op::Step<T> doubled = op::while_loop<T>(
      [](const List& states) { return states[0] < 100; },
      [](const List& states) { return op::Step<T>{{states[0]}, {states[0] * 2}}; },
      polynomial.states, 10);
  return op::cond<T>(
      x > 0, [&] { return List{doubled.states[0]}; }, [&] { return List{-doubled.states[0]}; })[0];
}

TEST(ControlFlow, GivesTheSameWithArraysAndSymbols) {
  const NDArray coefficients = NDArray::from({3}, {1, 2, 3});
  const Symbol net = symbol_from_json(to_json(flow(Symbol::variable("c"), Symbol::variable("x"))));
  // x^2 + 2x + 3 is 18 at 3, which is doubled three times, and 3 at -2, which is doubled six times.
  const struct {
    float x, value, slope;
  } cases[] = {{3, 144, 64}, {-2, -192, 128}};
  for (const auto& c : cases) {
    const NDArray x = NDArray::from({1}, {c.x});
    x.attach_grad();
    const NDArray y = [&] {
      const auto recording = autograd::record();
      return flow(coefficients, x);
    }();
    y.backward();
    EXPECT_EQ(y.item(), c.value);
    EXPECT_EQ(x.grad().item(), c.slope);

    const NDArray gradient = NDArray::zeros({1});
    Executor executor(net, {{"c", coefficients}, {"x", x.detach()}}, {{"x", {gradient}}});
    EXPECT_EQ(executor.forward(true)[0].item(), c.value);
    executor.backward();
    EXPECT_EQ(gradient.item(), c.slope);
  }
}

TEST(Sparse, IsMadeFromPartsAndTakenApart) {
  const NDArray values = NDArray::from({2}, {5, 7});
  const NDArray matrix =
      sparse::csr({2, 3}, values, NDArray::from({2}, {2, 0}), NDArray::from({3}, {0, 1, 2}));
  EXPECT_THAT(matrix.to_vector(), ElementsAre(0, 0, 5, 7, 0, 0));
  const NDArray product = op::dot(matrix, NDArray::from({2, 1}, {1, 2}), {.transpose_a = true});
  EXPECT_EQ(storage_of(product), Storage::kRowSparse);
  EXPECT_THAT(sparse::indices(product).to_vector(), ElementsAre(0, 2));
  EXPECT_THAT(sparse::values(product).to_vector(), ElementsAre(14, 5));
  EXPECT_THAT([&] { matrix.at(0); }, ThrowsMessage<Error>(HasSubstr("needs a dense array")));
  EXPECT_THAT([&] { sparse::row_sparse({3}, values, NDArray::from({2}, {2, 0})); },
              ThrowsMessage<Error>(HasSubstr("must ascend")));
}

TEST(Sparse, NoPrefixOfItsFileLoads) {
  const NDArray matrix =
      op::cast_storage(NDArray::from({2, 2}, {0, 1, 2, 0}), {op::StorageType::kCsr});
  const std::vector<std::byte> bytes = to_bytes({{matrix}});
  EXPECT_THAT(arrays_from_bytes(bytes).arrays[0].to_vector(), ElementsAre(0, 1, 2, 0));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(arrays_from_bytes(std::span(bytes).first(size)), Error);
}

}  // namespace
}  // namespace emmex

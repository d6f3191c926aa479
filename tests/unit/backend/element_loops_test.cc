// The vector loops on each Highway target: how exact they are, and what must come out exactly.

#include "backend/cpu/element_loops.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backend/cpu/vector_kernels.h"
#include "backend/special_functions.h"
#include "base/element.h"
#include "support/draws.h"

namespace emmex::testing {
namespace {

using ir::Opcode;

class ElementLoops : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { backend::cpu::select_vector_target(GetParam()); }
  void TearDown() override {
    backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
  }
};

INSTANTIATE_TEST_SUITE_P(, ElementLoops, ::testing::ValuesIn(backend::cpu::vector_targets()),
                         [](const auto& info) { return info.param; });

template <class T>
std::vector<T> mapped(Opcode op, const std::vector<T>& x, const std::vector<T>& y) {
  std::vector<T> result(x.size());
  backend::cpu::map_loop(op, dtype_of<T>())(x.data(), y.data(), nullptr, result.data(),
                                            std::ssize(x));
  return result;
}

// Over many orders of magnitude, and with no allowance for results near 0.
template <class T>
void expect_close_to_the_c_library(Opcode op, double units) {
  Draws draws(static_cast<int>(op));
  std::vector<T> x(1001);
  std::vector<T> y(x.size());
  for (std::vector<T>* const numbers : {&x, &y}) {
    for (T& number : *numbers)
      number =
          draws.real(-1, 1) * draws.one_of({1e-20, 1e-3, 1.0, 1.0, 3.0, 40.0, 100.0, 1e6, 1e25});
  }
  const std::vector<T> got = mapped(op, x, y);
  using Limits = std::numeric_limits<T>;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto want = static_cast<T>(backend::special_function(op, x[i], y[i]));
    if (got[i] == want || (std::isnan(got[i]) && std::isnan(want))) continue;
    ASSERT_NEAR(got[i], want, units * (Limits::epsilon() * std::abs(want) + Limits::denorm_min()))
        << ir::describe(ir::Map{op}) << " of " << x[i] << " and " << y[i];
  }
}

TEST_P(ElementLoops, RoundTheRarerFunctionsOfFloat32AlmostExactly) {
  for (int code = static_cast<int>(Opcode::kLog2); code <= static_cast<int>(Opcode::kHypot); ++code)
    expect_close_to_the_c_library<float>(static_cast<Opcode>(code), 1);
  expect_close_to_the_c_library<float>(Opcode::kPower, 1);
  for (const Opcode op : {Opcode::kExp, Opcode::kLog, Opcode::kLog1p})
    expect_close_to_the_c_library<float>(op, 1.5);
}

TEST_P(ElementLoops, KeepThePrecisionOfFloat64) {
  for (const Opcode op : {Opcode::kExp, Opcode::kLog, Opcode::kTanh, Opcode::kSigmoid,
                          Opcode::kErfinv, Opcode::kHypot})
    expect_close_to_the_c_library<double>(op, 4);
  expect_close_to_the_c_library<double>(Opcode::kModulo, 0);
  EXPECT_EQ(mapped<double>(Opcode::kModulo, {1}, {0.1})[0], std::fmod(1, 0.1));
}

TEST_P(ElementLoops, GiveWholeResultsExactly) {
  using Floats = std::vector<float>;
  const struct {
    Opcode op;
    Floats x;
    Floats y;
    Floats want;
  } cases[] = {
      {Opcode::kLog2, {1, 8, 0x1p-149F, 0x1p100F, 0}, {}, {0, 3, -149, 100, -INFINITY}},
      {Opcode::kLog10, {1, 1000, 1e10F}, {}, {0, 3, 10}},
      {Opcode::kCbrt, {27, -1000, 0}, {}, {3, -10, 0}},
      {Opcode::kGamma, {1, 5, 11}, {}, {1, 24, 3628800}},
      {Opcode::kLogGamma, {1, 2}, {}, {0, 0}},
      {Opcode::kExp, {0, -INFINITY}, {}, {1, 0}},
      {Opcode::kPower, {-2, -2, 0, 0, 9, 1}, {3, 4, 0, -1, 0.5, NAN}, {-8, 16, 1, INFINITY, 3, 1}},
      {Opcode::kModulo, {7, -7, 6, 1, 0x1p90F}, {-3, 3, 3, 0, 7}, {-2, 2, 0, 0, 1}}};
  for (const auto& [op, x, y, want] : cases)
    EXPECT_EQ(mapped(op, x, y), want) << ir::describe(ir::Map{op});
}

template <class T>
void expect_exact_quotients_and_shifts() {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> numbers = {0,
                                  1,
                                  2,
                                  7,
                                  T(-1),
                                  T(-3),
                                  Limits::min(),
                                  Limits::max(),
                                  Limits::max() / 3,
                                  T(INT32_MAX),
                                  T(INT32_MIN)};
  for (const T divisor : numbers) {
    for (const T dividend : numbers) {
      const std::vector x(3, dividend);
      const std::vector y(3, divisor);
      EXPECT_EQ(mapped(Opcode::kDivide, x, y)[0],
                backend::integer_function<Opcode::kDivide>(dividend, divisor));
      EXPECT_EQ(mapped(Opcode::kModulo, x, y)[0],
                backend::integer_function<Opcode::kModulo>(dividend, divisor));
      EXPECT_EQ(mapped(Opcode::kShiftLeft, x, y)[0],
                backend::integer_function<Opcode::kShiftLeft>(dividend, divisor));
      EXPECT_EQ(mapped(Opcode::kShiftRight, x, y)[0],
                backend::integer_function<Opcode::kShiftRight>(dividend, divisor));
    }
  }
}

TEST_P(ElementLoops, DivideAndShiftIntegersAtTheEndsOfTheirRanges) {
  []<class... T>(T...) {
    (expect_exact_quotients_and_shifts<T>(), ...);
  }(std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, std::int32_t{}, std::uint32_t{},
    std::int64_t{}, std::uint64_t{});
}

TEST_P(ElementLoops, KnowTheDerivativesOfLogGamma) {
  using std::numbers::pi;
  const auto got = mapped<double>(Opcode::kPolygamma, {1, 1, 0.5, 1}, {0, 1, 1, 3});
  const std::array want = {-std::numbers::egamma, pi * pi / 6, pi * pi / 2, pi * pi * pi * pi / 15};
  for (std::size_t i = 0; i < want.size(); ++i) EXPECT_NEAR(got[i], want[i], 4e-15);
}

TEST_P(ElementLoops, RoundFloat64ToSixteenBitsOnce) {
  for (const auto& [dtype, half] :
       {std::pair(DType::kFloat16, 0x1p-11), {DType::kBfloat16, 0x1p-8}}) {
    const std::array source = {1 + half + 0x1p-40, 1 + half, 1 + (3 * half) - 0x1p-40};
    std::array<std::byte, 6> target{};
    backend::cpu::convert(DType::kFloat64, source.data(), dtype, target.data(), 3);
    EXPECT_EQ(load_real(dtype, target.data()), 1 + (2 * half));
    EXPECT_EQ(load_real(dtype, &target[2]), 1);
    EXPECT_EQ(load_real(dtype, &target[4]), 1 + (2 * half));
  }
}

}  // namespace
}  // namespace emmex::testing

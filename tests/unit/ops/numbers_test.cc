// Results at the ends of a dtype's range and precision.

#include <cmath>

#include "emmex/emmex.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

NDArray scaled(const Shape& shape, const std::vector<float>& numbers, double factor, DType dtype) {
  const NDArray x = NDArray::from(shape, numbers).as_type(DType::kFloat64);
  return (x * factor).as_type(dtype);
}

struct Norm {
  const char* op;
  Attrs attrs;
  /// Of the elements 3, -4, 0 and 0.
  double value;
  std::vector<double> gradient;
};

std::vector<Norm> norms() {
  const auto pool = [](const char* p, const char* is_global) {
    return Attrs{
        {"kernel", "(4,)"}, {"pool_type", "lp"}, {"p_value", p}, {"global_pool", is_global}};
  };
  const double cubic = std::cbrt(27 + 64);
  const double odd = std::cbrt(27 - 64);
  const double deviation = std::sqrt(25.0 / 4 - 1.0 / 16);
  const double slope = 1 / (4 * deviation);
  return {
      {"norm", {}, 5, {0.6, -0.8, 0, 0}},
      {"_npi_norm", {{"flag", "-2"}}, 5, {0.6, -0.8, 0, 0}},
      {"_npi_norm",
       {{"ord", "3"}, {"axis", "2"}},
       cubic,
       {9 / (cubic * cubic), -16 / (cubic * cubic), 0, 0}},
      {"_npi_norm",
       {{"ord", "0.5"}, {"axis", "2"}},
       std::pow(2 + std::sqrt(3), 2),
       {1 + 2 / std::sqrt(3), -1 - std::sqrt(3) / 2, 0, 0}},
      {"_npi_norm", {{"ord", "2"}, {"axis", "(1, 2)"}, {"flag", "0"}}, 5, {0.6, -0.8, 0, 0}},
      {"_npi_norm", {{"axis", "(1, 2)"}, {"flag", "2"}}, 5, {0.6, -0.8, 0, 0}},
      {"_npi_std", {}, deviation, {3.25 * slope, -3.75 * slope, 0.25 * slope, 0.25 * slope}},
      {"Pooling", pool("2", "0"), 5, {0.6, -0.8, 0, 0}},
      {"Pooling", pool("2", "1"), 5, {0.6, -0.8, 0, 0}},
      {"Pooling", pool("3", "0"), odd, {9 / (odd * odd), 16 / (odd * odd), 0, 0}},
  };
}

TEST(Numbers, NormsAndTheirGradientsHoldAtEveryScale) {
  const std::pair<DType, double> scales[] = {
      {DType::kFloat32, 0},       {DType::kFloat32, 1},        {DType::kFloat32, 0x1p58},
      {DType::kFloat32, 0x1p120}, {DType::kFloat32, 0x1p-34},  {DType::kFloat32, 0x1p-120},
      {DType::kFloat64, 0x1p900}, {DType::kFloat64, 0x1p-900}, {DType::kFloat16, 0x1p11},
      {DType::kFloat16, 0x1p-12}, {DType::kBfloat16, 0x1p100}, {DType::kBfloat16, 0}};
  for (const Norm& norm : norms()) {
    for (const auto& [dtype, scale] : scales) {
      SCOPED_TRACE(::testing::Message() << norm.op << " " << name_of(dtype) << " " << scale);
      const double tolerance = size_of(dtype) == 2 ? 4e-3 : 1e-5;
      const NDArray x = scaled({1, 1, 4}, {3, -4, 0, 0}, scale, dtype);
      x.attach_grad();
      const auto recording = autograd::record();
      const NDArray y = invoke(norm.op, {x}, norm.attrs)[0];
      y.backward();
      EXPECT_NEAR(y.item<double>(), norm.value * scale, std::abs(norm.value) * scale * tolerance);
      EXPECT_TRUE(
          holds(x.grad(), x.shape(), scale == 0 ? std::vector(4, 0.0) : norm.gradient, tolerance));
    }
  }
}

TEST(Numbers, NormsPassInfinityAndNanOn) {
  const NDArray x = NDArray::from({3, 2}, {1, -INFINITY, NAN, 1e30, 1e-30, NAN});
  for (const char* order : {"2", "3"}) {
    const auto y = invoke("_npi_norm", {x}, {{"ord", order}, {"axis", "1"}})[0].to_vector<double>();
    EXPECT_TRUE(std::isinf(y[0]) && std::isnan(y[1]) && std::isnan(y[2])) << order;
  }
}

TEST(Numbers, L2NormalizationHoldsAtEveryScale) {
  const NDArray x = NDArray::from({3, 2}, {3e30, 4e30, 3e-30, 4e-30, 0, 0});
  EXPECT_TRUE(
      holds(invoke("L2Normalization", {x}, {{"eps", "0"}})[0], {3, 2}, {0.6, 0.8, 0.6, 0.8, 0, 0}));
}

// The result, then the gradients of gamma and of the data, the last at the data's scale.
std::vector<NDArray> normalized_at(const char* op, const Shape& shape, DType dtype, double scale) {
  const NDArray wave = op::sin(counting(shape)).as_type(dtype);
  const Shape channels = {shape[std::string_view(op) == "LayerNorm" ? 2 : 1]};
  const std::vector inputs = {(wave + 2) * scale, NDArray::ones(channels, dtype),
                              NDArray::ones(channels, dtype)};
  inputs[0].attach_grad();
  inputs[1].attach_grad();
  const auto recording = autograd::record();
  const NDArray y = invoke(op, inputs, {{"eps", "0"}})[0];
  autograd::backward({y}, {.head_gradients = {op::exp(wave)}});
  return {y, inputs[1].grad(), inputs[0].grad() * scale};
}

TEST(Numbers, NormalizationLayersAndTheirGradientsHoldAtEveryScale) {
  const std::pair<DType, double> scales[] = {
      {DType::kFloat32, 0x1p90}, {DType::kFloat32, 0x1p-90}, {DType::kFloat64, 0x1p800}};
  for (const char* op : {"LayerNorm", "InstanceNorm", "GroupNorm"}) {
    for (const Shape& shape : {Shape{2, 2, 3}, Shape{2, 2, 40}, Shape{16, 2, 4096}}) {
      for (const auto& [dtype, scale] : scales) {
        SCOPED_TRACE(::testing::Message() << op << " " << to_string(shape) << " " << scale);
        const std::vector<NDArray> want = normalized_at(op, shape, dtype, 1);
        const std::vector<NDArray> got = normalized_at(op, shape, dtype, scale);
        for (std::size_t i = 0; i < want.size(); ++i) EXPECT_TRUE(matches(got[i], want[i], 1e-6));
      }
    }
  }
}

TEST(Numbers, LocalResponseNormHoldsAtEveryScale) {
  const auto normalized = [](float scale, const char* beta, const char* knorm) {
    const NDArray x = NDArray::from({1, 2, 1}, {3 * scale, 4 * scale});
    return invoke("LRN", {x},
                  {{"nsize", "3"}, {"alpha", "3"}, {"beta", beta}, {"knorm", knorm}})[0];
  };
  EXPECT_TRUE(holds(normalized(1e30F, "0.5", "2"), {1, 2, 1}, {0.6, 0.8}));
  EXPECT_TRUE(holds(normalized(1e-30F, "0.5", "0"), {1, 2, 1}, {0.6, 0.8}));
  EXPECT_TRUE(holds(normalized(2e31F, "0.75", "2") * 1e16, {1, 2, 1}, {0.6, 0.8}));
}

TEST(Numbers, BatchNormReturnsNanWhereItCannotStoreTheVariance) {
  const auto ones = [] { return NDArray::ones({2}); };
  const NDArray x = NDArray::from({2, 2}, {3e30, 3, -3e30, -3});
  const auto recording = autograd::record();
  const auto y = invoke("BatchNorm", {x, ones(), ones(), ones(), ones()}, {{"eps", "0"}})[0]
                     .to_vector<double>();
  EXPECT_TRUE(std::isnan(y[0]) && std::isnan(y[2]));
  EXPECT_NEAR(y[1], 2, 1e-6);
}

TEST(Numbers, HypotIsANormButSqrtIsNot) {
  const NDArray x = NDArray::from({2}, {0, 3});
  x.attach_grad();
  const auto recording = autograd::record();
  invoke("broadcast_hypot", {x, NDArray::from({2}, {0, 4})})[0].backward();
  EXPECT_TRUE(holds(x.grad(), {2}, {0, 0.6}));
  invoke("sqrt", {x})[0].backward();
  EXPECT_TRUE(std::isinf(x.grad().to_vector<double>()[0]));
}

TEST(Numbers, PositionsGetADTypeThatHoldsThem) {
  const struct {
    DType data;
    std::int64_t size;
    DType want;
  } cases[] = {{DType::kFloat16, 2049, DType::kFloat16},  {DType::kFloat16, 2050, DType::kFloat32},
               {DType::kBfloat16, 257, DType::kBfloat16}, {DType::kBfloat16, 258, DType::kFloat32},
               {DType::kInt8, 128, DType::kInt8},         {DType::kInt8, 129, DType::kFloat32},
               {DType::kUint8, 300, DType::kFloat32}};
  for (const auto& c : cases) {
    const NDArray x = NDArray::zeros({c.size}, c.data);
    NDArray::ones({1}, c.data).copy_to(x.slice(c.size - 1, c.size));
    for (const NDArray& y :
         {invoke("argmax", {x})[0], invoke("argmin", {1 - x}, {{"axis", "0"}})[0],
          invoke("argmax_channel", {x.view({1, c.size})})[0],
          invoke("argmax", invoke("cast_storage", {x.view({1, c.size})}, {{"stype", "csr"}}),
                 {{"axis", "1"}})[0]}) {
      EXPECT_EQ(y.dtype(), c.want) << c.size;
      EXPECT_EQ(y.item(), c.size - 1);
    }
  }
}

TEST(Numbers, FlatPositionsGetADTypeThatHoldsThem) {
  const NDArray corner = NDArray::from({2, 1}, {4999, 4999});
  EXPECT_EQ(invoke("ravel_multi_index", {corner}, {{"shape", "(5000, 5000)"}})[0].item<double>(),
            24'999'999);
}

TEST(Numbers, RankingsWidenAFloatAndRefuseAnInteger) {
  const NDArray x = counting({4100});
  EXPECT_TRUE(holds(invoke("topk", {x}, {{"dtype", "float16"}})[0], {1}, {4099}, 0));
  EXPECT_TRUE(matches(invoke("argsort", {x}, {{"dtype", "float16"}})[0], x));
  EXPECT_TRUE(fails_with("can't hold", [&] { invoke("argsort", {x}, {{"dtype", "uint8"}}); }));
}

TEST(Numbers, MatchingRefusesPositionsThatItWouldRound) {
  const NDArray scores = NDArray::zeros({1, 4100}, DType::kFloat16);
  EXPECT_TRUE(fails_with("can't hold", [&] {
    invoke("_contrib_bipartite_matching", {scores}, {{"threshold", "0"}});
  }));
}

TEST(Numbers, APercentileOfNanIsNan) {
  const NDArray x = NDArray::from({2, 3}, {1, NAN, 3, 4, 6, 5});
  for (const char* method : {"linear", "lower", "higher", "midpoint", "nearest"}) {
    const Attrs attrs = {{"q_scalar", "0"}, {"axis", "1"}, {"interpolation", method}};
    const auto y = invoke("_npi_percentile", {x}, attrs)[0].to_vector<double>();
    EXPECT_TRUE(std::isnan(y[0]) && y[1] == 4) << method;
  }
}

TEST(Numbers, ScalarsAreNotRoundedTo16Bits) {
  const NDArray x = NDArray::from({1}, {0x1p-9}).as_type(DType::kFloat16);
  EXPECT_TRUE(holds(x * 131072, {1}, {256}, 0));
  // 259 * 3 is nearest to 776, but 259 itself to 260.
  EXPECT_TRUE(holds(NDArray::full({1}, 3, DType::kBfloat16) * 259, {1}, {776}, 0));
}

TEST(Numbers, SoftmaxActivationTakesAVectorAsOneInstance) {
  const NDArray x = NDArray::from({2}, {0, std::log(3.0F)});
  EXPECT_TRUE(holds(invoke("SoftmaxActivation", {x})[0], {2}, {0.25, 0.75}));
}

}  // namespace
}  // namespace emmex::testing

// Each of NVIDIA's libraries is used where it should be, and gives what the CPU does.

#include "emmex/sparse.h"
#include "ir/build.h"
#include "support/sample.h"
#include "unit/backend/cuda/on_gpu.h"

namespace emmex::testing {
namespace {

using Libraries = OnGpu;

constexpr double kSingle = 2e-5;
constexpr double kHalf = 4e-3;
constexpr double kDouble = 1e-9;

// The results, and then the gradients of the sum of their squares.
std::function<Arrays(const Arrays&)> with_gradients(const char* op, const Attrs& attrs) {
  return [=](const Arrays& given) {
    Arrays inputs;
    for (const NDArray& input : given) inputs.emplace_back(input.copy()).attach_grad();
    const autograd::Scope recording(true, true);
    Arrays results = invoke(op, inputs, attrs);
    (results[0] * results[0]).backward();
    for (NDArray& result : results) result = result.detach();
    for (const NDArray& input : inputs) results.push_back(input.grad());
    return results;
  };
}

// A view that starts one element into its memory.
NDArray misaligned(const NDArray& x) {
  const NDArray view =
      NDArray::empty({x.size() + 1}, x.dtype(), x.context()).slice(1, x.size() + 1).view(x.shape());
  x.copy_to(view);
  return view;
}

TEST_F(Libraries, TakeEachFloatingDType) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::kFloat32, kSingle),
                                         {DType::kFloat64, kDouble},
                                         {DType::kFloat16, 4 * kHalf}}) {
    SCOPED_TRACE(name_of(dtype));
    EXPECT_TRUE(agrees_with_cpu({noise({5, 16}, dtype), noise({8, 16}, dtype), noise({8}, dtype)},
                                with_gradients("FullyConnected", {{"num_hidden", "8"}}), tolerance,
                                "cublasLtMatmul"));
    const Arrays layer = {noise({2, 4, 6, 5}, dtype), noise({6, 2, 3, 3}, dtype) / 4,
                          noise({6}, dtype)};
    const Attrs options = {{"kernel", "(3,3)"},
                           {"num_filter", "6"},
                           {"num_group", "2"},
                           {"stride", "(2,1)"},
                           {"pad", "(1,0)"}};
    const auto convolve = with_gradients("Convolution", options);
    EXPECT_TRUE(agrees_with_cpu(layer, convolve, tolerance, "cudnnConvolutionBackwardFilter"));
    EXPECT_TRUE(
        agrees_with_cpu(layer, "Convolution", options, tolerance, "cudnnConvolutionForward"));
    for (const char* kind : {"max", "avg"}) {
      EXPECT_TRUE(agrees_with_cpu(
          {layer[0]},
          with_gradients("Pooling", {{"kernel", "(3,2)"}, {"pad", "(1,1)"}, {"pool_type", kind}}),
          tolerance));
    }
  }
}

TEST_F(Libraries, TakeViewsAtAnyAddress) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    const auto on_views = [](const char* op, const Attrs& attrs) {
      return [=](const Arrays& in) {
        const NDArray result = misaligned(invoke(op, in, attrs)[0] * 0);
        return invoke(op, {misaligned(in[0]), misaligned(in[1]), misaligned(in[2])}, attrs,
                      {result});
      };
    };
    const double tolerance = dtype == DType::kFloat32 ? kSingle : kHalf;
    EXPECT_TRUE(agrees_with_cpu({noise({3, 8}, dtype), noise({4, 8}, dtype), noise({4}, dtype)},
                                on_views("FullyConnected", {{"num_hidden", "4"}}), tolerance));
    EXPECT_TRUE(agrees_with_cpu(
        {noise({2, 1, 9}, dtype), noise({1, 1, 3}, dtype), noise({1}, dtype)},
        on_views("Convolution", {{"kernel", "(3,)"}, {"num_filter", "1"}}), tolerance));
  }
}

TEST_F(Libraries, ConvolveWithUnevenPadding) {
  using enum ir::Conv::Role;
  Sample s(0);
  const ir::Value x = s.input({DType::kFloat32, {2, 3, 6, 6}});
  const ir::Value w = s.input({DType::kFloat32, {4, 3, 3, 3}});
  const auto conv = [&](ir::Conv::Role role, ir::Value a, ir::Value b) {
    return ir::apply(ir::Conv{role, {{3, 3}, {2, 2}, {1, 1}, {0, 0}, {1, 1}}, 1, x.shape()},
                     {a, b});
  };
  const ir::Value grad = s.input({DType::kFloat32, {2, 4, 3, 3}});
  s.graph.outputs = {conv(kForward, x, w), conv(kDataGradient, grad, w),
                     conv(kWeightGradient, x, grad)};
  std::vector<Data> got;
  EXPECT_TRUE(calls("cudnnConvolutionBackwardData",
                    [&] { got = s.run(plan::Plan(s.graph, backend::backend_for(gpu()))); }));
  for (std::size_t i = 0; const Data& want : s.expected())
    EXPECT_TRUE(agree(got[i++], want, kSingle, 1));
}

// 1 + 2^-12 has more bits than TF32.
TEST_F(Libraries, UseTf32OnlyForLargeLayersOfMxnet) {
  using Product = std::function<NDArray(const NDArray&, const NDArray&)>;
  const auto first_of = [](const Product& product, std::int64_t side) {
    const NDArray factor = NDArray::full({side, side}, 1 + 0x1p-12, DType::kFloat32, gpu());
    return product(factor, NDArray::ones({side, side}, DType::kFloat32, gpu())).to_vector()[0] /
           static_cast<float>(side);
  };
  const Product dense = [](const NDArray& x, const NDArray& w) {
    return op::fully_connected(x, w, {.num_hidden = w.shape()[0], .no_bias = true});
  };
  EXPECT_EQ(first_of(dense, 16), 1 + 0x1p-12F);
  if (is_simulated()) {
    EXPECT_EQ(first_of(dense, 256), 1);
  }
  for (const char* name : {"dot", "_npi_dot", "_npi_matmul"}) {
    const auto product = [&](const NDArray& a, const NDArray& b) {
      return invoke(name, {a, b})[0];
    };
    EXPECT_EQ(first_of(product, 256), 1 + 0x1p-12F) << name;
  }
  Module module("Dense");
  module.define("def forward(self, x, w):\n  return torch.linear(x, w)\n");
  const auto scripted = [&](const NDArray& x, const NDArray& w) {
    return module.run("forward", {x, w}).tensor();
  };
  EXPECT_EQ(first_of(scripted, 256), 1 + 0x1p-12F);
}

TEST_F(Libraries, LeavePoolingToOurKernelWhichKnowsMinusInfinity) {
  const NDArray x = NDArray::full({1, 1, 2, 2}, -INFINITY, DType::kFloat32, gpu());
  EXPECT_EQ(invoke("Pooling", {x}, {{"kernel", "(2,2)"}})[0].item(), -INFINITY);
}

TEST_F(Libraries, NormalizeABatchAndKeepASmallVariance) {
  const auto layer = [](const Arrays& in) {
    const Arrays own = {in[0], in[1], in[2], in[3].copy(), in[4].copy()};
    const autograd::Scope training(false, true);
    const NDArray y = invoke("BatchNorm", own, {{"fix_gamma", "0"}, {"momentum", "0"}})[0];
    return Arrays{y, own[3], own[4] * 1e8};
  };
  EXPECT_TRUE(
      agrees_with_cpu({noise({3, 4, 5, 2}) * 1e-4, noise({4}), noise({4}), noise({4}), noise({4})},
                      layer, kSingle, "cudnnBatchNormalizationForwardTraining"));
}

TEST_F(Libraries, RunRecurrentLayersInInference) {
  for (const auto& [mode, gates] :
       {std::pair("lstm", 4), {"gru", 3}, {"rnn_tanh", 1}, {"rnn_relu", 1}}) {
    for (const int ways : {1, 2}) {
      const std::int64_t parameters = ways * gates * 4 * ((5 + 4 + 2) + (4 * ways + 4 + 2));
      Arrays inputs = {noise({3, 2, 5}), noise({parameters}), noise({2 * ways, 2, 4})};
      if (gates == 4) inputs.push_back(noise({2 * ways, 2, 4}));
      const Attrs attrs = {{"mode", mode},
                           {"state_size", "4"},
                           {"num_layers", "2"},
                           {"state_outputs", "1"},
                           {"bidirectional", std::to_string(ways - 1)}};
      EXPECT_TRUE(agrees_with_cpu(inputs, "RNN", attrs, kSingle, "cudnnRNNForward"))
          << mode << ways;
    }
  }
}

// The gradient as a Program of its own lowers the layer without knowing that it is differentiated.
TEST_F(Libraries, GiveARecurrentLayersGradientAsAGraph) {
  const auto gradients = [](const Arrays& given) {
    Arrays inputs;
    for (const NDArray& input : given) inputs.emplace_back(input.copy()).attach_grad();
    const autograd::Scope recording(true, true);
    const Arrays y =
        invoke("RNN", inputs, {{"mode", "rnn_tanh"}, {"state_size", "2"}, {"num_layers", "1"}});
    Arrays results = autograd::gradients(y, inputs, {.create_graph = true});
    for (NDArray& result : results) result = result.detach();
    return results;
  };
  EXPECT_TRUE(
      agrees_with_cpu({noise({2, 1, 2}), noise({12}), noise({1, 1, 2})}, gradients, kSingle));
}

TEST_F(Libraries, FuseAttentionOfSixteenBits) {
  const Symbol x = Symbol::variable("x");
  const Symbol weights = op::softmax(op::self_attention_scores(x, {.heads = 2}));
  const Symbol y = op::self_attention_values(x, weights, {.heads = 2});
  const auto attend = [&](const Arrays& in) { return Executor(y, {{"x", in[0]}}).forward(); };
  EXPECT_TRUE(agrees_with_cpu({noise({9, 3, 2 * 3 * 8}, DType::kFloat16)}, attend, kHalf,
                              "cudnnBackendExecute"));
  EXPECT_TRUE(agrees_with_cpu({noise({9, 3, 2 * 3 * 4}, DType::kFloat16)}, attend, kHalf,
                              "cublasLtMatmul"));
}

TEST_F(Libraries, TransformWithCufft) {
  for (const char* op : {"_contrib_fft", "_contrib_ifft"})
    EXPECT_TRUE(agrees_with_cpu({noise({3, 10}, DType::kFloat64)}, with_gradients(op, {}), kDouble,
                                "cufftExec"));
}

TEST_F(Libraries, FactorizeWithCusolver) {
  const NDArray wide = noise({2, 33, 40}, DType::kFloat64);
  const NDArray square = noise({2, 33, 33}, DType::kFloat64);
  const NDArray definite = invoke("_linalg_syrk", {wide})[0];
  EXPECT_TRUE(agrees_with_cpu({definite}, "_linalg_potrf", {}, kDouble, "cusolverDnDpotrf"));
  EXPECT_TRUE(agrees_with_cpu({definite}, "_linalg_syevd", {}, kDouble, "cusolverDnDsyevd"));
  EXPECT_TRUE(agrees_with_cpu({square}, "_linalg_slogdet", {}, kDouble, "cusolverDnDgetrf"));
  EXPECT_TRUE(agrees_with_cpu({square, wide}, "_npi_solve", {}, kDouble, "cusolverDnDgetrs"));
  EXPECT_TRUE(agrees_with_cpu({wide}, "_linalg_gelqf", {}, kDouble, "cusolverDnDorgqr"));
  EXPECT_TRUE(agrees_with_cpu({wide}, "_npi_svd", {}, kDouble, "cusolverDnDgesvd"));
  EXPECT_TRUE(agrees_with_cpu({definite}, "_npi_eigvalsh", {}, kDouble, "cusolverDnDsyevd"));
  EXPECT_TRUE(agrees_with_cpu({wide}, "_npi_norm",
                              {{"ord", "2"}, {"axis", "(1, 2)"}, {"flag", "2"}}, kDouble,
                              "cusolverDnDgesvd"));
  for (int form = 0; form < 8; ++form) {
    const Attrs attrs = {{"lower", std::to_string(form & 1)},
                         {"transpose", std::to_string(form >> 1 & 1)},
                         {"rightside", std::to_string(form >> 2)}};
    EXPECT_TRUE(agrees_with_cpu({definite, form < 4 ? wide : wide.view({2, 40, 33})},
                                "_linalg_trsm", attrs, kDouble, "cusolverDnDgetrs"));
  }
  EXPECT_TRUE(agrees_with_cpu({definite}, "_linalg_potri", {}, kDouble, "cusolverDnDgetrs"));
  EXPECT_TRUE(agrees_with_cpu({definite.as_type(DType::kFloat32)}, "_linalg_potrf", {}, 1e-3,
                              "cusolverDnDpotrf"));

  const NDArray zeros = NDArray::zeros({40, 40}, DType::kFloat32, gpu());
  EXPECT_TRUE(holds(invoke("_linalg_det", {zeros})[0], {1}, {0}));
  EXPECT_TRUE(
      fails_with("not positive definite", [&] { invoke("_linalg_potrf", {zeros})[0].wait(); }));
  EXPECT_TRUE(
      fails_with("not finite", [&] { invoke("_linalg_syevd", {zeros / zeros})[0].wait(); }));
  EXPECT_TRUE(holds(op::sum(zeros), {1}, {0}));
}

}  // namespace
}  // namespace emmex::testing

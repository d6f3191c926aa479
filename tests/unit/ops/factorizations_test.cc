// The factorizations against their definitions, on both sides of the size from which LAPACK serves.

#include <cmath>
#include <random>

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "emmex/runtime.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

NDArray product_of(const NDArray& a, const NDArray& b) { return invoke("_npi_matmul", {a, b})[0]; }

NDArray transpose_of(const NDArray& a) {
  return invoke("SwapAxis", {a}, {{"dim1", "1"}, {"dim2", "2"}})[0];
}

NDArray diagonal_of(const NDArray& values) { return invoke("_linalg_makediag", {values})[0]; }

struct Size {
  std::int64_t count;
  std::int64_t side;
};

class Factorizations : public ::testing::TestWithParam<std::tuple<Size, DType>> {
 protected:
  void SetUp() override { set_thread_count(3); }
  void TearDown() override { set_thread_count(threads_); }

  NDArray uniform(std::int64_t rows, std::int64_t columns) {
    std::vector<double> cells(count_ * rows * columns);
    for (double& cell : cells) cell = std::uniform_real_distribution(-1.0, 1.0)(generator_);
    return NDArray::from({count_, rows, columns}, cells).as_type(dtype_);
  }
  NDArray identity() const { return diagonal_of(NDArray::ones({count_, side_}, dtype_)); }
  NDArray definite() {
    const NDArray a = uniform(side_, side_);
    return product_of(a, transpose_of(a)) / static_cast<double>(side_) + identity();
  }
  // Well conditioned, but in need of pivoting.
  NDArray regular() {
    return product_of(invoke("_linalg_gelqf", {uniform(side_, side_)})[0], definite());
  }
  ::testing::AssertionResult near(const NDArray& got, const NDArray& wanted) const {
    return matches(got, wanted, dtype_ == DType::kFloat32 ? 1e-4 : 1e-12);
  }

  const std::int64_t count_ = std::get<0>(GetParam()).count;
  const std::int64_t side_ = std::get<0>(GetParam()).side;
  const DType dtype_ = std::get<1>(GetParam());
  const int threads_ = thread_count();
  std::mt19937 generator_{static_cast<unsigned>(side_)};
};

TEST_P(Factorizations, SolveAndInvert) {
  const NDArray a = regular();
  const NDArray b = uniform(side_, 3 * side_);
  EXPECT_TRUE(near(product_of(a, invoke("_npi_solve", {a, b})[0]), b));
  EXPECT_TRUE(near(product_of(invoke("_linalg_inverse", {a})[0], a), identity()));
  EXPECT_TRUE(fails_with("singular", [&] { invoke("_linalg_inverse", {a * 0})[0].wait(); }));
}

TEST_P(Factorizations, FindDeterminants) {
  const NDArray a = definite();
  const NDArray logarithm = invoke("_linalg_sumlogdiag", invoke("_linalg_potrf", {a}))[0] * 2;
  // Reversing the rows swaps side / 2 pairs of them.
  const std::vector<NDArray> parts =
      invoke("_linalg_slogdet", invoke("reverse", {a}, {{"axis", "1"}}));
  EXPECT_TRUE(near(parts[0], NDArray::full({count_}, side_ / 2 % 2 == 0 ? 1 : -1, dtype_)));
  EXPECT_TRUE(near(parts[1], logarithm));
  EXPECT_TRUE(near(invoke("_linalg_slogdet", {a * 1e30})[1],
                   logarithm + (static_cast<double>(side_) * std::log(1e30))));
}

TEST_P(Factorizations, SolveTrianglesOfEveryForm) {
  const NDArray a = definite();
  for (int form = 0; form < 8; ++form) {
    const Attrs attrs = {{"lower", std::to_string(form & 1)},
                         {"transpose", std::to_string(form >> 1 & 1)},
                         {"rightside", std::to_string(form >> 2)}};
    const NDArray b = form < 4 ? uniform(side_, 3 * side_) : uniform(3 * side_, side_);
    EXPECT_TRUE(
        near(invoke("_linalg_trmm", {a, invoke("_linalg_trsm", {a, b}, attrs)[0]}, attrs)[0], b))
        << form;
  }
  EXPECT_TRUE(fails_with("singular", [&] { invoke("_linalg_trsm", {a * 0, a})[0].wait(); }));
}

TEST_P(Factorizations, FindCholeskyFactors) {
  const NDArray a = definite();
  const NDArray lower = invoke("_linalg_potrf", {a})[0];
  EXPECT_TRUE(near(product_of(lower, transpose_of(lower)), a));
  EXPECT_TRUE(near(product_of(invoke("_linalg_potri", {lower})[0], a), identity()));
  for (const double factor : {-1.0, 0.0, std::nan("")}) {
    EXPECT_TRUE(fails_with("not positive definite",
                           [&] { invoke("_linalg_potrf", {a * factor})[0].wait(); }));
  }
}

TEST_P(Factorizations, FindOrthogonalFactors) {
  const NDArray a = uniform(side_, side_ + 5);
  const std::vector<NDArray> lq = invoke("_linalg_gelqf", {a});
  EXPECT_TRUE(near(product_of(lq[1], lq[0]), a));
  EXPECT_TRUE(near(product_of(lq[0], transpose_of(lq[0])), identity()));
  const std::vector<NDArray> svd = invoke("_npi_svd", {a});
  EXPECT_TRUE(near(product_of(product_of(svd[0], diagonal_of(svd[1])), svd[2]), a));
  EXPECT_TRUE(near(invoke("_npi_norm", {a}, {{"ord", "2"}, {"axis", "(1, 2)"}, {"flag", "2"}})[0],
                   invoke("sum", {svd[1]}, {{"axis", "1"}})[0]));
  EXPECT_TRUE(fails_with("not finite", [&] { invoke("_npi_svd", {a / 0.0})[0].wait(); }));
}

TEST_P(Factorizations, FindEigensystems) {
  const NDArray symmetric = definite();
  const std::vector<NDArray> rows = invoke("_linalg_syevd", {symmetric});
  EXPECT_TRUE(near(product_of(rows[0], symmetric), product_of(diagonal_of(rows[1]), rows[0])));
  EXPECT_TRUE(near(invoke("_npi_eigvalsh", {symmetric})[0], rows[1]));
  // A product of two definite matrices has real eigenvalues.
  const NDArray a = product_of(symmetric, definite());
  const std::vector<NDArray> columns = invoke("_npi_eig", {a});
  EXPECT_TRUE(near(product_of(a, columns[1]), product_of(columns[1], diagonal_of(columns[0]))));
  EXPECT_TRUE(
      near(invoke("sort", invoke("_npi_eigvals", {a}))[0], invoke("sort", {columns[0]})[0]));
}

TEST_P(Factorizations, GiveEigenvaluesAloneTheSameGradient) {
  const NDArray weights = uniform(1, side_).view({count_, side_});
  NDArray a = definite();
  a.attach_grad();
  const auto gradient_of = [&](const char* op) {
    const auto recording = autograd::record();
    (invoke(op, {a})[0] * weights).backward();
    return a.grad().to_vector<double>();
  };
  const std::vector<double> alone = gradient_of("_npi_eigvalsh");
  EXPECT_TRUE(holds(NDArray::from(a.shape(), alone), a.shape(), gradient_of("_npi_eigh"), 1e-4));
}

INSTANTIATE_TEST_SUITE_P(Sizes, Factorizations,
                         ::testing::Combine(::testing::Values(Size{2, 1}, Size{500, 3}, Size{2, 8},
                                                              Size{200, 9}, Size{1, 197}),
                                            ::testing::Values(DType::kFloat32, DType::kFloat64)));

}  // namespace
}  // namespace emmex::testing

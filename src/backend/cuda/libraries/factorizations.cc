// cuSOLVER, in float64, for the host kernels of ops/linalg/factorizations.cc. Its matrices are
// column-major, so it sees each of ours transposed. A matrix that it can't factorise goes to the
// host kernel, which has the errors and the conventions for that.

#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/kernels.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

// A smaller matrix takes the host less time than cuSOLVER's launches would.
constexpr std::int64_t kFewestRows = 32;

void check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail("cuSOLVER: {} failed with status {}", call, static_cast<int>(status));
}

cusolverDnHandle_t solver_on(Gpu& gpu) {
  return handle_for<cusolverDnHandle_t>(gpu, [&](auto* made) {
    check(cusolverDnCreate(made), "cusolverDnCreate");
    check(cusolverDnSetStream(*made, gpu.compute().handle()), "cusolverDnSetStream");
  });
}

Layout doubles(const Shape& shape) { return Layout::row_major({DType::kFloat64, shape}); }

Layout transposed(const Shape& shape) { return Layout::dense({DType::kFloat64, shape}, {0, 2, 1}); }

// One launch, on `count` matrices of `rows` by `columns`. Its temporaries come from the pool, as it
// waits for the GPU anyway.
class Job {
 public:
  Job(const Launch& launch, const Shape& shape, const Layouts& inputs, const Layouts& outputs)
      : launch(launch),
        shape(shape),
        count(shape[0]),
        rows(static_cast<int>(shape[1])),
        columns(static_cast<int>(shape[2])),
        queue_(queue_of(launch.stream)),
        guard_(queue_.gpu().handle()) {
    solver = solver_on(queue_.gpu());
    statuses_ = take<int>(count);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs_.push_back(place_for(inputs[i], launch.inputs[i]));
      if (is_converted(inputs[i]))
        run(copy_pass(inputs[i], doubles(inputs[i].shape())), launch.inputs[i], inputs_[i]);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs_.push_back(place_for(outputs[i], launch.outputs[i]));
  }

  /// Rounds the results that aren't float64.
  void store(const Layouts& outputs) const {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (is_converted(outputs[i]))
        run(copy_pass(doubles(outputs[i].shape()), outputs[i]), outputs_[i], launch.outputs[i]);
    }
  }

  template <class T = double>
  T* take(std::int64_t size) {
    const std::size_t size_bytes = std::max<std::int64_t>(size, 1) * sizeof(T);
    return reinterpret_cast<T*>(memory_.emplace_back(size_bytes, queue_).data());
  }
  double* input(int i) const { return inputs_[i]; }
  double* output(int i) const { return outputs_[i]; }
  /// Item `i` of a batch that has the shape of the matrices.
  double* matrix(double* batch, std::int64_t i) const { return batch + i * rows * columns; }
  int* status(std::int64_t i) const { return statuses_ + i; }

  template <class... T>
  void run(const Pass& pass, T*... arrays) const {
    pass(queue_, {reinterpret_cast<std::byte*>(arrays)...});
  }
  /// Returns `target`.
  double* copy_of_input(double* target) const {
    run(copy_pass(doubles(shape), doubles(shape)), input(0), target);
    return target;
  }
  template <class T>
  std::vector<T> read(const T* source, std::int64_t size) const {
    std::vector<T> values(size);
    queue_.download(reinterpret_cast<const std::byte*>(source),
                    reinterpret_cast<std::byte*>(values.data()), size * sizeof(T));
    return values;
  }
  bool has_succeeded() const { return std::ranges::count(read(statuses_, count), 0) == count; }

  const Launch& launch;
  Shape shape;
  std::int64_t count;
  int rows;
  int columns;
  cusolverDnHandle_t solver = nullptr;

 private:
  static bool is_converted(const Layout& x) {
    return x.dtype() != DType::kFloat64 && x.shape().size() > 0;
  }
  double* place_for(const Layout& x, std::byte* data) {
    return is_converted(x) ? take(x.shape().size()) : reinterpret_cast<double*>(data);
  }

  Queue& queue_;
  LibraryCall guard_;
  std::vector<engine::Memory> memory_;
  int* statuses_ = nullptr;
  std::vector<double*> inputs_;
  std::vector<double*> outputs_;
};

bool is_finite(Job& job) {
  const Layout all = doubles({job.shape.size()});
  ProgramBuilder program(all.shape());
  const int x = program.input(DType::kFloat64);
  const KernelPointer kernel = fused_kernel(
      program.reducing(program.map(ir::Opcode::kMultiply, {x, x}), ir::Reduction::kSum, {0}), {all},
      {doubles({1})});
  double* const total = job.take(1);
  auto* const source = reinterpret_cast<std::byte*>(job.input(0));
  auto* const result = reinterpret_cast<std::byte*>(total);
  kernel->launch({job.launch.stream,
                  {&source, 1},
                  {&result, 1},
                  job.take<std::byte>(static_cast<std::int64_t>(kernel->scratch_bytes()))});
  return std::isfinite(job.read(total, 1)[0]);
}

// The lower triangle of each matrix's first square, with zeros above it.
Pass lower_triangles(const Shape& shape) {
  Writer out;
  const Layouts layouts = {doubles(shape), doubles(shape.with(2, shape[1]))};
  const std::vector<Array> arrays = out.arrays(layouts);
  const Codes at = out.each_element(layouts[1]);
  const Code element = arrays[0].load(out.offset(at, layouts[0].strides));
  out.add(arrays[1].store(out.offset(at, layouts[1].strides),
                          text("{} <= {} ? {} : 0", at[2], at[1], element)));
  return out.finish();
}

Pass identities(const Shape& shape) {
  Writer out;
  const Layout layout = doubles(shape);
  const Array cells = out.array(layout);
  const Codes at = out.each_element(layout);
  out.add(cells.store(out.offset(at, layout.strides), text("{} == {} ? 1 : 0", at[2], at[1])));
  return out.finish();
}

// Negates each row whose largest element is negative, and that row of the other array.
Pass with_positive_rows(std::int64_t rows, std::int64_t columns, std::int64_t other_columns) {
  Writer out;
  const std::vector<Array> arrays =
      out.arrays({doubles({rows, columns}), doubles({rows, other_columns})});
  const Code row = out.each_thread(rows);
  const auto each_cell = [&](const Array& array, std::int64_t width) {
    const Code column = out.loop(width);
    return text("{}[{} * {} + {}]", array.pointer, row, out.number(width), column);
  };
  const Code largest = out.variable("double", "0");
  out.add("if (fabs({0}) > fabs({1})) {1} = {0};", each_cell(arrays[0], columns), largest);
  out.close();
  out.add("if ({} >= 0) return;", largest);
  out.add("{} *= -1;", each_cell(arrays[0], columns));
  out.close();
  out.add("{} *= -1;", each_cell(arrays[1], other_columns));
  return out.finish();
}

// From the factors and the pivots, which count from 1, the sign and the logarithm of the
// determinant's magnitude.
Pass determinants(std::int64_t count, std::int64_t side) {
  Writer out;
  const std::vector<Array> arrays =
      out.arrays({doubles({count, side, side}), Layout::row_major({DType::kInt32, {count, side}}),
                  doubles({count}), doubles({count})});
  const Code item = out.each_thread(count);
  const Code sign = out.variable("double", "1");
  const Code logarithm = out.variable("double", "0");
  const Code k = out.loop(side);
  const Code row = text("({} * {} + {})", item, out.number(side), k);
  const Code pivot =
      out.define("double", arrays[0].load(text("{} * {} + {}", row, out.number(side), k)));
  out.add("if (({0} != {1} + 1) != ({2} < 0)) {3} = -{3};", arrays[1].load(row), k, pivot, sign);
  out.add("{} += log(fabs({}));", logarithm, pivot);
  out.close();
  out.add(arrays[2].store(item, sign));
  out.add(arrays[3].store(item, logarithm));
  return out.finish();
}

bool cholesky(Job& job) {
  const int n = job.rows;
  double* const a = job.copy_of_input(job.output(0));
  int size = 0;
  check(cusolverDnDpotrf_bufferSize(job.solver, CUBLAS_FILL_MODE_UPPER, n, a, n, &size), "potrf");
  double* const work = job.take(size);
  for (std::int64_t i = 0; i < job.count; ++i) {
    check(cusolverDnDpotrf(job.solver, CUBLAS_FILL_MODE_UPPER, n, job.matrix(a, i), n, work, size,
                           job.status(i)),
          "potrf");
  }
  job.run(lower_triangles(job.shape), a, a);
  return job.has_succeeded();
}

// The LU factors of column-major matrices, in their place.
struct Lu {
  Lu(Job& job, double* matrices) : cells(matrices), pivots(job.take<int>(job.count * job.rows)) {
    const int n = job.rows;
    int size = 0;
    check(cusolverDnDgetrf_bufferSize(job.solver, n, n, cells, n, &size), "getrf");
    double* const work = job.take(size);
    for (std::int64_t i = 0; i < job.count; ++i) {
      check(cusolverDnDgetrf(job.solver, n, n, job.matrix(cells, i), n, work, pivots + i * n,
                             job.status(i)),
            "getrf");
    }
  }

  /// Solves for row-major right-hand sides, which are rows or columns. The target may be the
  /// source.
  void solve(Job& job, std::int64_t count, bool are_rows, double* source, double* target) const {
    if (count == 0) return;
    const int n = job.rows;
    const Shape sides = job.shape.with(2, count);
    const Layout given = are_rows ? transposed(sides) : doubles(sides);
    double* const b = job.take(sides.size());
    job.run(copy_pass(given, transposed(sides)), source, b);
    for (std::int64_t i = 0; i < job.count; ++i) {
      check(cusolverDnDgetrs(job.solver, CUBLAS_OP_N, n, static_cast<int>(count),
                             job.matrix(cells, i), n, pivots + i * n, b + i * n * count, n,
                             job.status(i)),
            "getrs");
    }
    job.run(copy_pass(transposed(sides), given), b, target);
  }

  double* cells;
  int* pivots;
};

double* transposed_copy(Job& job, double* matrices) {
  double* const copy = job.take(job.shape.size());
  job.run(copy_pass(doubles(job.shape), transposed(job.shape)), matrices, copy);
  return copy;
}

bool solve(Job& job, std::int64_t right_sides) {
  const Lu lu(job, transposed_copy(job, job.input(0)));
  if (!job.has_succeeded()) return false;
  job.run(determinants(job.count, job.rows), lu.cells, lu.pivots, job.output(1), job.output(2));
  lu.solve(job, right_sides, false, job.input(1), job.output(0));
  return true;
}

// With `is_lower_system`, it solves for the first input's triangle as a lower one.
bool solve_triangular(Job& job, bool reads_lower, bool is_lower_system, std::int64_t right_sides,
                      bool are_rows, double* source) {
  double* const lower = job.take(job.shape.size());
  job.run(lower_triangles(job.shape),
          reads_lower ? job.input(0) : transposed_copy(job, job.input(0)), lower);
  const Lu lu(job, is_lower_system ? transposed_copy(job, lower) : lower);
  if (!job.has_succeeded()) return false;
  lu.solve(job, right_sides, are_rows, source, job.output(0));
  return true;
}

bool cholesky_inverse(Job& job) {
  job.run(identities(job.shape), job.output(0));
  return solve_triangular(job, true, true, job.rows, false, job.output(0)) &&
         solve_triangular(job, true, false, job.rows, false, job.output(0));
}

bool lq(Job& job) {
  const int m = job.columns;
  const int n = job.rows;
  double* const a = job.copy_of_input(job.output(0));
  double* const scales = job.take(job.count * n);
  int factor_size = 0;
  int expand_size = 0;
  check(cusolverDnDgeqrf_bufferSize(job.solver, m, n, a, m, &factor_size), "geqrf");
  check(cusolverDnDorgqr_bufferSize(job.solver, m, n, n, a, m, scales, &expand_size), "orgqr");
  double* const work = job.take(std::max(factor_size, expand_size));
  for (std::int64_t i = 0; i < job.count; ++i) {
    check(cusolverDnDgeqrf(job.solver, m, n, job.matrix(a, i), m, scales + i * n, work, factor_size,
                           job.status(i)),
          "geqrf");
  }
  job.run(lower_triangles(job.shape), a, job.output(1));
  for (std::int64_t i = 0; i < job.count; ++i) {
    check(cusolverDnDorgqr(job.solver, m, n, n, job.matrix(a, i), m, scales + i * n, work,
                           expand_size, job.status(i)),
          "orgqr");
  }
  return job.has_succeeded();
}

bool symmetric_eigen(Job& job, double* vectors, double* values) {
  const int n = job.rows;
  double* const a = job.copy_of_input(vectors);
  int size = 0;
  check(cusolverDnDsyevd_bufferSize(job.solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n,
                                    a, n, values, &size),
        "syevd");
  double* const work = job.take(size);
  for (std::int64_t i = 0; i < job.count; ++i) {
    check(cusolverDnDsyevd(job.solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n,
                           job.matrix(a, i), n, values + i * n, work, size, job.status(i)),
          "syevd");
  }
  job.run(with_positive_rows(job.count * n, n, 0), a, a);
  return job.has_succeeded();
}

// The transpose is tall, as gesvd needs. Its left vectors are our right ones.
bool svd(Job& job, double* left_rows, double* values, double* right) {
  const int m = job.columns;
  const int n = job.rows;
  const Shape squares = job.shape.with(2, n);
  double* const a = job.copy_of_input(job.take(job.shape.size()));
  double* const left = job.take(squares.size());
  int size = 0;
  check(cusolverDnDgesvd_bufferSize(job.solver, m, n, &size), "gesvd");
  double* const work = job.take(size);
  double* const unconverged = job.take(n);
  for (std::int64_t i = 0; i < job.count; ++i) {
    check(cusolverDnDgesvd(job.solver, 'S', 'S', m, n, job.matrix(a, i), m, values + i * n,
                           job.matrix(right, i), m, left + i * n * n, n, work, size, unconverged,
                           job.status(i)),
          "gesvd");
  }
  job.run(copy_pass(transposed(squares), doubles(squares)), left, left_rows);
  job.run(with_positive_rows(job.count * n, m, n), right, left_rows);
  return job.has_succeeded();
}

// Null for any other host kernel.
std::function<bool(Job&)> method_for(const std::string& name, const KernelRequest& request) {
  if (name == "solve")
    return [sides = request.inputs[1].shape().back()](Job& job) { return solve(job, sides); };
  if (name.starts_with("triangular_solve")) {
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    const bool is_lower = has("lower");
    const bool is_on_right = has("right");
    const bool flips = has("transposed") != is_on_right;
    const Shape& b = request.inputs[1].shape();
    return [=, sides = b[b.rank() - (is_on_right ? 2 : 1)]](Job& job) {
      return solve_triangular(job, is_lower, is_lower != flips, sides, is_on_right, job.input(1));
    };
  }
  if (name == "cholesky") return cholesky;
  if (name == "cholesky_inverse") return cholesky_inverse;
  if (name == "lq") return lq;
  if (name == "symmetric_eigen")
    return [](Job& job) { return symmetric_eigen(job, job.output(0), job.output(1)); };
  if (name == "symmetric_eigenvalues")
    return [](Job& job) { return symmetric_eigen(job, job.take(job.shape.size()), job.output(0)); };
  if (name == "svd")
    return [](Job& job) { return svd(job, job.output(0), job.output(1), job.output(2)); };
  if (name != "singular_values") return nullptr;
  return [](Job& job) {
    return svd(job, job.take(job.count * job.rows * job.rows), job.output(0),
               job.take(job.shape.size()));
  };
}

}  // namespace

KernelPointer factorization_kernel(const ir::Host& p, const KernelRequest& request) {
  const std::function<bool(Job&)> method = method_for(p.name, request);
  if (!method) return nullptr;
  const Shape& given = request.inputs[0].shape();
  const int rank = given.rank();
  const Shape shape = given.axes(rank - 2, rank).with_inserted(0, given.axes(0, rank - 2).size());
  const auto is_huge = [](const Layout& x) {
    return x.shape().size() > std::numeric_limits<int>::max();
  };
  if (shape[1] < kFewestRows || std::ranges::any_of(request.inputs, is_huge)) return nullptr;
  const auto launch = [=, inputs = request.inputs, outputs = request.outputs,
                       fallback = on_host(request)](const Launch& operands) {
    const bool is_done = [&] {
      Job job(operands, shape, inputs, outputs);
      if (!is_finite(job) || !method(job)) return false;
      job.store(outputs);
      return true;
    }();
    if (!is_done) fallback->launch(operands);
  };
  return kernel_of({.launch = launch, .needs_host = true});
}

}  // namespace emmex::cuda

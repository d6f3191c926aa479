#pragma once

// The kernels that are written as CUDA C++ for each program and dtype. All take any strides.

#include "backend/cuda/codegen/writer.h"

namespace emmex::cuda {

// elementwise.cc

/// Builds an ir::Fused. Each of the first four functions returns a register.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(Shape shape) : program_{.shape = std::move(shape)} {}

  /// The next input.
  int input(DType dtype);
  int constant(DType dtype, double value);
  int map(ir::Opcode op, const std::vector<int>& operands);
  int cast(int operand, DType dtype);
  ir::Fused returning(int result) const;
  ir::Fused reducing(int source, ir::Reduction op, const ir::Axes& axes) const;

 private:
  int add(const ir::Fused::Instruction& instruction);

  ir::Fused program_;
  int input_count_ = 0;
};

/// Writes a program's steps on these values of its inputs, and returns its results' registers.
Codes write_program(Writer& out, const ir::Fused& program, const Codes& inputs);
/// The kernel of a program without reductions, on its inputs and then its outputs.
Pass elementwise_pass(const ir::Fused& program, const Layouts& operands);
/// Copies the first array to the second, which may have another dtype.
Pass copy_pass(const Layout& source, const Layout& target);
Pass fill_pass(const Layout& target, double value);
/// Element i of a vector becomes i / divisor * factor.
Pass iota_pass(const Layout& target, std::int64_t divisor = 1, std::int64_t factor = 1);
/// Applies a GEMM's bias, residual and activation, in place on its result.
std::function<void(const Launch&)> epilogue_pass(const ir::Epilogue& epilogue, int channel_axis,
                                                 const KernelRequest& request);

// reductions.cc

KernelPointer fused_kernel(const ir::Fused& program, const Layouts& inputs, const Layouts& outputs);
KernelPointer arg_reduce_kernel(const ir::ArgReduce& p, const KernelRequest& request);
KernelPointer softmax_kernel(const ir::Softmax& p, const KernelRequest& request);
Pass normalize_pass(const ir::Normalize& p, const KernelRequest& request);

// data_movement.cc

KernelPointer concat_kernel(const ir::Concat& p, const KernelRequest& request);
KernelPointer slice_update_kernel(const ir::SliceUpdate& p, const KernelRequest& request);
KernelPointer gather_kernel(const ir::Gather& p, const KernelRequest& request);
KernelPointer scatter_kernel(int axis, bool adds, const KernelRequest& request);
KernelPointer random_kernel(const ir::RandomBits& p, const KernelRequest& request);

// scan_sort.cc

KernelPointer scan_kernel(Gpu& gpu, const ir::Scan& p, const KernelRequest& request);
KernelPointer sort_kernel(Gpu& gpu, const ir::Sort& p, const KernelRequest& request);

// matmul_conv_pool.cc: naive kernels for what the libraries don't take. MatMul and Conv leave their
// epilogue out, and take just the two operands and the result.

Pass matmul_pass(const KernelRequest& request);
Pass conv_pass(const ir::Conv& p, const KernelRequest& request);
Pass pool_pass(const ir::Pool& p, const KernelRequest& request);
KernelPointer unpool_kernel(const ir::Unpool& p, const KernelRequest& request);

}  // namespace emmex::cuda

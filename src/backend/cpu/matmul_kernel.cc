// Chooses a MatMul's kernel, and runs float32 on our GEMM. Operands may have any strides, so a
// transposed, sliced or broadcast one is never copied whole.

#include "backend/cpu/gemm.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

// An axis of size 1 counts as dense.
MatrixLayout matrix_layout_of(const Layout& layout) {
  const auto stride = [&](int axis) {
    return layout.shape()[axis] == 1 ? 1 : layout.strides[axis];
  };
  return {stride(layout.rank() - 2), stride(layout.rank() - 1)};
}

Layout transposed(const Layout& layout) {
  ir::Axes axes = ir::all_axes(layout.rank());
  std::swap(axes[layout.rank() - 2], axes[layout.rank() - 1]);
  return {{layout.dtype(), ir::permuted(layout.shape(), axes)}, ir::permuted(layout.strides, axes)};
}

// A matrix times a column would use one lane of each vector. The transposed product is one row,
// with the same elements in the same order.
bool is_better_swapped(const ir::MatMul& p, const KernelRequest& request) {
  const Shape& result = request.outputs[0].shape();
  return result.back() == 1 && result[result.rank() - 2] > 1 && !p.epilogue.bias;
}

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const ir::MatMul& p, const KernelRequest& request)
      : epilogue_(p.epilogue),
        is_swapped_(is_better_swapped(p, request)),
        left_(is_swapped_ ? transposed(request.inputs[1]) : request.inputs[0]),
        right_(is_swapped_ ? transposed(request.inputs[0]) : request.inputs[1]),
        batch_(left_.shape().axes(0, left_.rank() - 2)),
        rows_(left_.shape()[left_.rank() - 2]),
        form_{left_.shape().back(), right_.shape().back()},
        is_packed_(!is_swapped_ && (request.keeps_weights || request.shares_weights) &&
                   batch_.size() == 1 &&
                   !Gemm::reads_unpacked(rows_, matrix_layout_of(left_), matrix_layout_of(right_))),
        gemm_({rows_, form_.columns, form_.depth, matrix_layout_of(left_),
               is_packed_ ? std::nullopt : std::optional(matrix_layout_of(right_)),
               epilogue_.activation, batch_.size()}) {}

  void launch(const Launch& launch) const override {
    const auto operands_at = [&](std::int64_t number) {
      GemmOperands operands = operands_of(launch, epilogue_);
      if (is_swapped_) std::swap(operands.left, operands.right);
      operands.skip(number * rows_ * form_.columns);
      for (int axis = batch_.rank() - 1; axis >= 0; number /= batch_[axis--]) {
        operands.left += number % batch_[axis] * left_.strides[axis];
        operands.right += number % batch_[axis] * right_.strides[axis];
      }
      return operands;
    };
    gemm_.run(operands_at, launch.scratch);
  }

  std::size_t scratch_bytes() const override { return gemm_.scratch_bytes(); }

  bool may_overwrite(int /*output*/, int input) const override {
    return input == epilogue_.residual_input();
  }

  std::optional<Packing> packing(int input) const override {
    if (input != 1 || !is_packed_) return std::nullopt;
    return packing_of(form_, matrix_layout_of(right_));
  }

 private:
  ir::Epilogue epilogue_;
  bool is_swapped_;
  Layout left_;
  Layout right_;
  Shape batch_;
  std::int64_t rows_;
  PackedLayout form_;
  bool is_packed_;
  Gemm gemm_;
};

}  // namespace

LayoutChoice matmul_layouts(std::span<const Layout> inputs) {
  LayoutChoice choice = {{std::nullopt, std::nullopt}, ir::all_axes(inputs[0].rank())};
  for (const Layout& input : inputs.subspan(2))
    choice.inputs.emplace_back(ir::all_axes(input.rank()));
  return choice;
}

KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request) {
  if (request.inputs.size() == 2 && !p.epilogue.activation) {
    if (KernelPointer kernel = small_matmul_kernel(request)) return kernel;
  }
  if (request.outputs[0].dtype() != DType::kFloat32) return typed_matmul_kernel(request);
  return std::make_shared<MatMulKernel>(p, request);
}

}  // namespace emmex::backend::cpu

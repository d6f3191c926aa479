// Batched float32 MatMul on our GEMM. Operands may have any strides, so a transposed, sliced or
// broadcast one is never copied whole.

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

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const ir::MatMul& p, const KernelRequest& request)
      : epilogue_(p.epilogue),
        left_(request.inputs[0]),
        right_(request.inputs[1]),
        batch_(left_.shape().axes(0, left_.rank() - 2)),
        rows_(left_.shape()[left_.rank() - 2]),
        form_{left_.shape().back(), right_.shape().back()},
        is_packed_((request.keeps_weights || request.shares_weights) && batch_.size() == 1 &&
                   !Gemm::reads_unpacked(rows_, matrix_layout_of(left_), matrix_layout_of(right_))),
        gemm_({rows_, form_.columns, form_.depth, matrix_layout_of(left_),
               is_packed_ ? std::nullopt : std::optional(matrix_layout_of(right_)),
               epilogue_.activation, batch_.size()}) {}

  void launch(const Launch& launch) const override {
    const auto operands_at = [&](std::int64_t number) {
      GemmOperands operands = operands_of(launch, epilogue_);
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
  Layout left_;
  Layout right_;
  Shape batch_;
  std::int64_t rows_;
  PackedLayout form_;
  bool is_packed_;
  Gemm gemm_;
};

}  // namespace

LayoutChoice matmul_layouts(const ir::Node& node, std::span<const Layout> inputs) {
  const int rank = inputs[0].rank();
  LayoutChoice choice = {.output = ir::all_axes(rank)};
  ir::Axes transposed = choice.output;
  std::swap(transposed[rank - 2], transposed[rank - 1]);
  for (const Layout& input : inputs) {
    const bool is_factor = choice.inputs.size() < 2;
    if (is_factor && node.output().dtype() == DType::kFloat32) {
      choice.inputs.emplace_back();
    } else {
      const bool is_transposed = is_factor && input.is_dense_in(transposed);
      choice.inputs.emplace_back(is_transposed ? transposed : ir::all_axes(input.rank()));
    }
  }
  return choice;
}

KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request) {
  return std::make_shared<MatMulKernel>(p, request);
}

}  // namespace emmex::backend::cpu

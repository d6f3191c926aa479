// cuDNN's batch normalization, for the forward pass of training. Inference is a scale and a shift,
// and the gradient two fused passes.

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/dnn.h"
#include "ir/build.h"

namespace emmex::cuda {

bool is_batch_norm(const ir::Normalize& p, const ir::Type& data, const Shape& scale,
                   const Shape& shift) {
  // A grid has this many rows, and cuDNN may give one to each image.
  constexpr std::int64_t kLargestBatch = 65535;
  const int rank = data.shape.rank();
  return rank >= 3 && rank <= 5 && suits_cudnn(data) && !is_short_float(data.dtype) &&
         p.axes == ir::other_axes(rank, {1}) && scale == ir::reduced(data.shape, p.axes) &&
         shift == scale && data.shape.without(1).size() > 1 && data.shape[0] <= kLargestBatch &&
         p.epsilon >= CUDNN_BN_MIN_EPSILON;
}

// cuDNN saves one over the deviation, from which a small variance can't be had. So the mean and
// the variance are its running ones after a step that keeps nothing; that variance is unbiased.
KernelPointer batch_norm_kernel(const ir::Normalize& p, const KernelRequest& request) {
  const Layout& data = request.inputs[0];
  const Layout& statistic = request.outputs[1];
  const auto count = static_cast<double>(data.shape().without(1).size());
  ProgramBuilder program(statistic.shape());
  const int biased = program.map(
      ir::Opcode::kMultiply,
      {program.input(data.dtype()), program.constant(data.dtype(), (count - 1) / count)});
  Scratch scratch;
  const std::size_t saved_mean = scratch.add(statistic.type.size_bytes());
  const auto launch = [=, epsilon = p.epsilon, sizes = sizes_of(request),
                       factors = AlphaBeta(data.dtype()),
                       image = image_tensor(data.type, !data.is_row_major()),
                       channels = image_tensor(statistic.type, false),
                       clear = fill_pass(statistic, 0), generated = normalize_pass(p, request),
                       bias = elementwise_pass(program.returning(biased), {statistic, statistic})](
                          const Launch& given) {
    with_aligned(given, sizes, [&](const Pointers& at) {
      clear(given.stream, {at[4]});
      clear(given.stream, {at[5]});
      const Cudnn cudnn(queue_of(given.stream));
      const cudnnStatus_t status = cudnnBatchNormalizationForwardTraining(
          cudnn.handle(), CUDNN_BATCHNORM_SPATIAL, factors.alpha(), factors.zero(), image.get(),
          at[0], image.get(), at[3], channels.get(), at[1], at[2], 1, at[4], at[5], epsilon,
          given.scratch + saved_mean, at[6]);
      if (!is_supported(status, "cudnnBatchNormalizationForwardTraining"))
        return generated(given.stream, at);
      bias(given.stream, {at[5], at[5]});
    });
  };
  return kernel_of({launch, scratch});
}

}  // namespace emmex::cuda

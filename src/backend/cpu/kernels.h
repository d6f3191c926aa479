#pragma once

// The CPU back end's kernels, one file each.

#include "backend/backend.h"

namespace emmex::backend::cpu {

class Tiles;

using KernelPointer = std::shared_ptr<const Kernel>;

/// The elements of cheap elementwise work that are worth waking another thread for.
inline constexpr std::int64_t kGrain = 16384;

/// For Map::kCopy, Constant, Concat and SliceUpdate, in any dtype.
KernelPointer copy_kernel(const KernelRequest& request);
KernelPointer fused_kernel(const ir::Fused& program, const KernelRequest& request);
KernelPointer random_kernel(const ir::RandomBits& p, const KernelRequest& request);
/// For Gather, ScatterAdd and ScatterSet.
KernelPointer index_kernel(const KernelRequest& request);
KernelPointer iota_kernel(const KernelRequest& request);
/// For a row-major array.
KernelPointer scan_kernel(const ir::Scan& p, const KernelRequest& request);
/// For ArgReduce and Sort.
KernelPointer order_kernel(const KernelRequest& request);
LayoutChoice order_layouts(const ir::Node& node);
/// For Pool, Unpool and a WindowNorm of float32, with channels last.
KernelPointer pool_kernel(const ir::Window& window, const KernelRequest& request);

// For dtypes of 32 and 64 bits.
KernelPointer conv_kernel(const ir::Conv& p, const KernelRequest& request);
LayoutChoice conv_layouts(const ir::Node& node, std::span<const Layout> inputs);
/// With channels first. It serves any geometry.
KernelPointer planar_conv_kernel(const ir::Conv& p, const KernelRequest& request);
/// The same for other layouts, through copies.
KernelPointer transposing_conv_kernel(const ir::Conv& p, const KernelRequest& request);
/// Whether the images are their own im2col matrices.
bool is_pointwise(const ir::Window& window);
/// Whether Winograd's method pays for large images, given the lesser of the channels and filters.
bool suits_winograd(const ir::Conv& p, std::int64_t channels);

// For float32, with channels last.
// Each of these is null where its method doesn't apply or isn't faster.
KernelPointer chain_kernel(const KernelPointer& first, const KernelPointer& second);
KernelPointer depthwise_kernel(const ir::Conv& p, const KernelRequest& request);
KernelPointer im2col_conv_kernel(const ir::Conv& p, const KernelRequest& request);
KernelPointer winograd_kernel(const ir::Conv& p, const KernelRequest& request);
KernelPointer winograd_weight_kernel(Tiles tiles);

// For LowPrecisionConv, with channels last.
bool has_low_precision_kernel(const ir::Node& node);
LayoutChoice low_precision_layouts(const ir::Node& node);
KernelPointer low_precision_conv_kernel(const ir::LowPrecisionConv& p,
                                        const KernelRequest& request);
/// Without VNNI, oneDNN's sums of bytes saturate on x86.
bool has_exact_onednn_int8();
/// An int8 convolution on oneDNN, which takes no residual.
KernelPointer onednn_int8_kernel(const ir::LowPrecisionConv& p, const KernelRequest& request);

// For dtypes of 32 and 64 bits.
KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request);
LayoutChoice matmul_layouts(std::span<const Layout> inputs);
/// These two take no epilogue. The second is null unless the matrices are small.
KernelPointer typed_matmul_kernel(const KernelRequest& request);
KernelPointer small_matmul_kernel(const KernelRequest& request);

/// For real signals of float32 and float64.
KernelPointer fft_kernel(const ir::Fft& p, const KernelRequest& request);

// For float32.
KernelPointer attention_kernel(const ir::Attention& p, const KernelRequest& request);
KernelPointer attention_gradient_kernel(const ir::Attention& p, const KernelRequest& request);
LayoutChoice attention_layouts(const ir::Node& node, std::span<const Layout> inputs);
KernelPointer recurrent_kernel(const ir::Recurrent& p, const KernelRequest& request);
KernelPointer recurrent_gradient_kernel(const ir::Recurrent& p, const KernelRequest& request);
bool has_recurrent_kernel(const ir::Node& node);

KernelPointer resample_kernel(const ir::Resample& p, const KernelRequest& request);
LayoutChoice resample_layouts(const ir::Resample& p, const Layout& input);
bool has_resample_kernel(const ir::Node& node);

/// For Softmax and Normalize along the last axis of row-major float32.
KernelPointer softmax_norm_kernel(const KernelRequest& request);
bool has_softmax_norm_kernel(const ir::Node& node);

}  // namespace emmex::backend::cpu

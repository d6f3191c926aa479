#pragma once

// The families of operators, each in the file of its name.

namespace emmex::ops {

class Registry;

void add_activation_ops(Registry& ops);
void add_batch_norm_ops(Registry& ops);
void add_binary_ops(Registry& ops);
void add_boxes_ops(Registry& ops);
void add_choosing_ops(Registry& ops);
void add_convolution_ops(Registry& ops);
void add_creation_ops(Registry& ops);
void add_ctc_ops(Registry& ops);
void add_density_ops(Registry& ops);
void add_diagonal_ops(Registry& ops);
void add_elementwise_ops(Registry& ops);
void add_image_ops(Registry& ops);
void add_indexing_ops(Registry& ops);
void add_joining_ops(Registry& ops);
void add_layout_ops(Registry& ops);
void add_linalg_blas_ops(Registry& ops);
void add_loss_ops(Registry& ops);
void add_matrix_ops(Registry& ops);
void add_multi_index_ops(Registry& ops);
void add_multi_optimizer_ops(Registry& ops);
void add_multibox_ops(Registry& ops);
void add_normalization_ops(Registry& ops);
void add_numpy_creation_ops(Registry& ops);
void add_numpy_editing_ops(Registry& ops);
void add_numpy_linalg_ops(Registry& ops);
void add_numpy_matmul_ops(Registry& ops);
void add_numpy_random_ops(Registry& ops);
void add_numpy_reduction_ops(Registry& ops);
void add_numpy_reorder_ops(Registry& ops);
void add_numpy_reshape_ops(Registry& ops);
void add_optimizer_ops(Registry& ops);
void add_ordering_ops(Registry& ops);
void add_padding_ops(Registry& ops);
void add_patches_ops(Registry& ops);
void add_pooling_ops(Registry& ops);
void add_proposal_ops(Registry& ops);
void add_recurrent_ops(Registry& ops);
void add_reduction_ops(Registry& ops);
void add_regions_ops(Registry& ops);
void add_reshape_ops(Registry& ops);
void add_resizing_ops(Registry& ops);
void add_sampling_ops(Registry& ops);
void add_sequence_ops(Registry& ops);
void add_signals_ops(Registry& ops);
void add_slicing_ops(Registry& ops);
void add_softmax_ops(Registry& ops);
void add_sparse_ops(Registry& ops);
void add_splitting_ops(Registry& ops);
void add_unary_ops(Registry& ops);
void add_bitwise_ops(Registry& ops);
void add_attention_ops(Registry& ops);
void add_numpy_vectors_ops(Registry& ops);
void add_warping_ops(Registry& ops);

// The quantized operators borrow the parameters of the others, so they are added after them.
namespace quantized {
void add_conversion_ops(Registry& registry);
void add_elementwise_ops(Registry& registry);
void add_intgemm_ops(Registry& registry);
void add_layer_ops(Registry& registry);
}  // namespace quantized

}  // namespace emmex::ops

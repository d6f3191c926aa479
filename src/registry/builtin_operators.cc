// Assembles the registry from the operator families of all layers.

#include "array/families.h"
#include "graph/gradient.h"
#include "io/data/families.h"
#include "ops/families.h"
#include "ops/spelling.h"
#include "passes/families.h"

namespace emmex::ops {
namespace {

void add_builtin_operators(Registry& ops) {
  for (const auto add : {add_activation_ops,     add_attention_ops,
                         add_batch_norm_ops,     add_binary_ops,
                         add_bitwise_ops,        add_boxes_ops,
                         add_choosing_ops,       add_convolution_ops,
                         add_creation_ops,       add_ctc_ops,
                         add_density_ops,        add_diagonal_ops,
                         add_elementwise_ops,    add_image_ops,
                         add_indexing_ops,       add_joining_ops,
                         add_layout_ops,         add_linalg_blas_ops,
                         add_loss_ops,           add_matrix_ops,
                         add_multi_index_ops,    add_multi_optimizer_ops,
                         add_multibox_ops,       add_normalization_ops,
                         add_numpy_creation_ops, add_numpy_editing_ops,
                         add_numpy_linalg_ops,   add_numpy_matmul_ops,
                         add_numpy_random_ops,   add_numpy_reduction_ops,
                         add_numpy_reorder_ops,  add_numpy_reshape_ops,
                         add_numpy_vectors_ops,  add_optimizer_ops,
                         add_ordering_ops,       add_padding_ops,
                         add_patches_ops,        add_pooling_ops,
                         add_proposal_ops,       add_recurrent_ops,
                         add_reduction_ops,      add_regions_ops,
                         add_reshape_ops,        add_resizing_ops,
                         add_sampling_ops,       add_sequence_ops,
                         add_signals_ops,        add_slicing_ops,
                         add_softmax_ops,        add_sparse_ops,
                         add_splitting_ops,      add_unary_ops,
                         add_warping_ops})
    add(ops);
  for (const auto add :
       {add_control_flow_ops, add_custom_ops, add_data_dependent_ops, add_least_squares_op,
        add_cropping_ops, add_decoding_ops, graph::add_gradient_op, add_operators_of_2})
    add(ops);
  // These borrow the parameters of those above.
  for (const auto add :
       {passes::add_subgraph_ops, passes::add_attention_ops, quantized::add_conversion_ops,
        quantized::add_elementwise_ops, passes::add_fused_ops, quantized::add_intgemm_ops,
        quantized::add_layer_ops, add_quantized_operators_of_2})
    add(ops);
}

// Lower layers look operators up but may not link to this one, so it hands them the function.
[[gnu::constructor(101)]] void offer_builtin_operators() {
  set_builtin_operators(add_builtin_operators);
}

}  // namespace
}  // namespace emmex::ops

#include "ops/spelling.h"

#include <array>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

// 2.0 gave this name to another distribution.
constexpr std::string_view kCategorical = "_sample_multinomial";
constexpr std::string_view kMultinomial = "_sample_multinomial_counts";

// `_np_NAME` became `_npi_NAME`. A frontend would take the old name for a public function.
constexpr std::array<std::string_view, 20> kMadeInternal = {
    "_npi_all",  "_npi_any",     "_npi_atleast_1d", "_npi_atleast_2d", "_npi_atleast_3d",
    "_npi_copy", "_npi_cumsum",  "_npi_diag",       "_npi_diagflat",   "_npi_diagonal",
    "_npi_dot",  "_npi_max",     "_npi_min",        "_npi_moveaxis",   "_npi_prod",
    "_npi_roll", "_npi_squeeze", "_npi_sum",        "_npi_trace",      "_npi_transpose"};

constexpr auto kNew = std::to_array<std::string_view>({"_adabelief_update",
                                                       "_contrib_dynamic_reshape",
                                                       "_contrib_sldwin_atten_context",
                                                       "_contrib_sldwin_atten_mask_like",
                                                       "_contrib_sldwin_atten_score",
                                                       "_image_random_crop",
                                                       "_image_random_resized_crop",
                                                       "_mp_adabelief_update",
                                                       "_multi_adabelief_update",
                                                       "_multi_lans_update",
                                                       "_multi_mp_adabelief_update",
                                                       "_multi_mp_lans_update",
                                                       "_npi_advanced_indexing",
                                                       "_npi_bitwise_left_shift",
                                                       "_npi_bitwise_left_shift_scalar",
                                                       "_npi_bitwise_right_shift",
                                                       "_npi_bitwise_right_shift_scalar",
                                                       "_npi_cross",
                                                       "_npi_fill_diagonal",
                                                       "_npi_floor_divide",
                                                       "_npi_floor_divide_scalar",
                                                       "_npi_fmax",
                                                       "_npi_fmax_scalar",
                                                       "_npi_fmin",
                                                       "_npi_fmin_scalar",
                                                       "_npi_fmod",
                                                       "_npi_fmod_scalar",
                                                       "_npi_gcd",
                                                       "_npi_gcd_scalar",
                                                       "_npi_interp",
                                                       "_npi_kron",
                                                       "_npi_laplace",
                                                       "_npi_logaddexp",
                                                       "_npi_logaddexp_scalar",
                                                       "_npi_logical_and",
                                                       "_npi_logical_and_scalar",
                                                       "_npi_logical_or",
                                                       "_npi_logical_or_scalar",
                                                       "_npi_logical_xor",
                                                       "_npi_logical_xor_scalar",
                                                       "_npi_lstsq",
                                                       "_npi_matrix_rank",
                                                       "_npi_matrix_rank_none_tol",
                                                       "_npi_qr",
                                                       "_npi_rbitwise_left_shift_scalar",
                                                       "_npi_rbitwise_right_shift_scalar",
                                                       "_npi_repeats",
                                                       "_npi_rfloor_divide_scalar",
                                                       "_npi_rfmod_scalar",
                                                       "_npi_rollaxis",
                                                       "_npi_tri",
                                                       "_npi_tril_indices",
                                                       "_npi_triu",
                                                       "_npx_foreach",
                                                       "_npx_index_add",
                                                       "_npx_index_update",
                                                       "_random_binomial",
                                                       "_sample_binomial",
                                                       "_sample_multinomial_counts",
                                                       "digamma",
                                                       "log_sigmoid",
                                                       "masked_log_softmax",
                                                       "masked_softmax",
                                                       "mish"});

std::string public_name(std::string_view internal) { return text("_np_{}", internal.substr(5)); }

void rename(Registry& ops, std::string_view name, std::string_view existing) {
  ops.add_name_of_2(name, existing);
  ops.declared(name).name_in_2 = name;
}

void add_aliases(Registry& ops) {
  constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"_npx_cond", "_cond"},
      {"_npx_while_loop", "_while_loop"},
      {"_npi_advanced_indexing_multiple", "gather_nd"},
      {"_npi_all_finite", "all_finite"},
      {"_npi_amax", "_np_max"},
      {"_npi_amin", "_np_min"},
      {"_npi_amp_cast", "amp_cast"},
      {"_npi_amp_multicast", "amp_multicast"},
      {"_npi_array_split", "_split_v2"},
      {"_npi_multi_all_finite", "multi_all_finite"},
      {"_npi_repeat", "repeat"},
      {"_npi_unravel_index", "_unravel_index"},
      {"_npx__random_categorical", "_sample_multinomial"},
      {"sample_categorical", "_sample_multinomial"},
      {"_npx_add_n", "add_n"},
      {"_npx_batch_norm_with_relu", "_contrib_BatchNormWithReLU"},
      {"_npx_bipartite_matching", "_contrib_bipartite_matching"},
      {"_npx_box_decode", "_contrib_box_decode"},
      {"_npx_box_encode", "_contrib_box_encode"},
      {"_npx_box_iou", "_contrib_box_iou"},
      {"_npx_box_nms", "_contrib_box_nms"},
      {"_npx_broadcast_greater", "broadcast_greater"},
      {"_npx_broadcast_like", "broadcast_like"},
      {"_npx_ctc_loss", "CTCLoss"},
      {"_npx_group_norm", "GroupNorm"},
      {"_npx_instance_norm", "InstanceNorm"},
      {"_npx_interleaved_matmul_encdec_qk", "_contrib_interleaved_matmul_encdec_qk"},
      {"_npx_interleaved_matmul_encdec_valatt", "_contrib_interleaved_matmul_encdec_valatt"},
      {"_npx_interleaved_matmul_selfatt_qk", "_contrib_interleaved_matmul_selfatt_qk"},
      {"_npx_interleaved_matmul_selfatt_valatt", "_contrib_interleaved_matmul_selfatt_valatt"},
      {"_npx_norm", "norm"},
      {"_npx_pad", "Pad"},
      {"_npx_round_ste", "_contrib_round_ste"},
      {"_npx_scalar_poisson", "_random_poisson"},
      {"_npx_sequence_last", "SequenceLast"},
      {"_npx_sequence_reverse", "SequenceReverse"},
      {"_npx_sign_ste", "_contrib_sign_ste"},
      {"_npx_slice_channel", "SliceChannel"},
      {"_npx_slice_like", "slice_like"},
      {"_npx_softsign", "softsign"},
      {"_npx_stop_gradient", "BlockGrad"},
      {"_npx_sync_batch_norm", "_contrib_SyncBatchNorm"},
      {"_npx_tensor_poisson", "_sample_poisson"},
  });
  for (const auto& [name, existing] : kAliases) ops.add_name_of_2(name, existing);
}

bool is_gone_in_2(std::string_view name) {
  return (name.starts_with("_np_") && name != "_np_reshape" && name != "_np_product" &&
          name != "_np_sometrue") ||
         name == kCategorical.substr(1);
}

}  // namespace

void add_operators_of_2(Registry& ops) {
  for (const std::string_view name : kNew) ops.declared(name).is_new_in_2 = true;
  for (const std::string_view name : kMadeInternal) rename(ops, name, public_name(name));
  rename(ops, "_sample_categorical", kCategorical);
  rename(ops, "_npx_deformable_convolution", "_contrib_DeformableConvolution");
  rename(ops, "_npx_modulated_deformable_convolution", "_contrib_ModulatedDeformableConvolution");
  add_aliases(ops);
}

void add_quantized_operators_of_2(Registry& ops) {
  constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"_npx_contrib_calibrate_entropy", "_contrib_calibrate_entropy"},
      {"_npx_contrib_quantize", "_contrib_quantize"},
      {"_npx_contrib_quantize_v2", "_contrib_quantize_v2"},
      {"_npx_requantize", "_contrib_requantize"},
      {"_npx_quantized_act", "_contrib_quantized_act"},
      {"_npx_quantized_conv", "_contrib_quantized_conv"},
      {"_npx_quantized_elemwise_add", "_contrib_quantized_elemwise_add"},
      {"_npx_quantized_elemwise_mul", "_contrib_quantized_elemwise_mul"},
      {"_npx_quantized_embedding", "_contrib_quantized_embedding"},
      {"_npx_quantized_flatten", "_contrib_quantized_flatten"},
      {"_npx_quantized_fully_connected", "_contrib_quantized_fully_connected"},
      {"_npx_quantized_pooling", "_contrib_quantized_pooling"},
  });
  for (const auto& [name, existing] : kAliases) ops.add_name_of_2(name, existing);
  for (const char* name :
       {"_contrib_quantized_reshape", "_contrib_quantized_transpose", "_npx_quantized_reshape",
        "_npx_quantized_transpose", "_sg_onednn_batch_dot", "_sg_onednn_conv",
        "_sg_onednn_fully_connected", "_sg_onednn_selfatt_qk", "_sg_onednn_selfatt_valatt"})
    ops.declared(name).is_new_in_2 = true;
}

std::string_view name_of(const Operator& op, Spelling spelling) {
  return spelling == Spelling::kSince2 && !op.name_in_2.empty() ? op.name_in_2 : op.name;
}

std::set<std::string> listed_names(const Operator& op, Spelling spelling) {
  std::set<std::string> names(op.aliases.begin(), op.aliases.end());
  names.insert(op.name);
  if (spelling == Spelling::kBefore2) return op.is_new_in_2 ? std::set<std::string>() : names;
  std::erase_if(names, is_gone_in_2);
  names.erase(std::string(kCategorical));
  for (const std::string_view name : op.aliases_since_2) names.emplace(name);
  if (op.name == kMultinomial)
    names.insert({std::string(kCategorical), std::string(kCategorical.substr(1))});
  return names;
}

std::string_view listed_name(const Param& param, Spelling spelling) {
  if (spelling == Spelling::kSince2 && !param.name_in_2.empty()) return param.name_in_2;
  return param.is_listed ? param.name : "";
}

const Operator& operator_named(std::string_view name, Spelling spelling) {
  const bool is_reused =
      spelling == Spelling::kSince2 && (name == kCategorical || name == kCategorical.substr(1));
  return operator_named(is_reused ? kMultinomial : name);
}

}  // namespace emmex::ops

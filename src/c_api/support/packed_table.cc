// What the Python frontend's positional calls mean.

#include "c_api/support/packed_table.h"

#include "base/numpy_mode.h"
#include "base/parse.h"
#include "c_api/support/calls.h"

namespace emmex::c_api::packed {
namespace {

using Arrays = std::vector<NDArray>;

// `indices` came as a number of sections, or as the places of the cuts.
void split_unevenly(Attrs& attrs, Arrays& /*inputs*/) {
  if (attrs["indices"].starts_with('(')) {
    attrs["indices"] = to_string(Shape{0}.followed_by(parse_shape(attrs["indices"])));
    return;
  }
  if (parse_integer(attrs["indices"]) < 1)
    fail(ErrorKind::kValue, "the number of sections must be at least 1");
  attrs["sections"] = std::exchange(attrs["indices"], "()");
}

void split_evenly(Attrs& attrs, Arrays& inputs) {
  split_unevenly(attrs, inputs);
  const Shape& shape = inputs[0].shape();
  const std::int64_t given = parse_integer(attrs["axis"]);
  const std::int64_t axis = shape.rank() == 1 ? 0 : given < 0 ? given + shape.rank() : given;
  if (attrs.contains("sections") && axis >= 0 && axis < shape.rank() &&
      shape[static_cast<int>(axis)] % parse_integer(attrs["sections"]) != 0)
    fail(ErrorKind::kValue, "axis {} of shape {} can't be split into {} equal parts", axis, shape,
         attrs["sections"]);
}

void split_rows(Attrs& attrs, Arrays& inputs) {
  if (inputs[0].shape().rank() < 2)
    fail(ErrorKind::kValue, "vsplit needs 2 or more axes, not shape {}", inputs[0].shape());
  split_evenly(attrs, inputs);
}

// The text of a pair whose items are numbers or tuples of numbers.
void part_summed_axes(Attrs& attrs, Arrays& /*inputs*/) {
  const std::string pair = attrs.extract("axes").mapped();
  const std::size_t comma = pair.find(',', pair.starts_with("((") ? pair.find(')') : 0);
  const std::string second =
      comma == std::string::npos
          ? ""
          : std::string(trimmed(pair.substr(comma + 1, pair.size() - comma - 2)));
  if (second.empty() || (!second.starts_with('(') && second.find(',') != std::string::npos))
    fail(ErrorKind::kValue, "tensordot: axes is an integer or a pair, not {}", pair);
  attrs["a_axes_summed"] = pair.substr(1, comma - 1);
  attrs["b_axes_summed"] = second;
}

// With NumPy's default dtypes, whole numbers give int64.
void count_in_integers(Attrs& attrs, Arrays& /*inputs*/) {
  const auto is_whole = [&](const char* key) {
    return attrs[key].find_first_not_of("-0123456789") == std::string::npos;
  };
  const bool has_dtype = attrs.contains("dtype") && attrs["dtype"] != "None";
  if (!has_dtype && default_dtype() == DType::kFloat64 && is_whole("start") && is_whole("stop") &&
      is_whole("step"))
    attrs["dtype"] = "int64";
}

void choose_cutoff(Attrs& attrs, Arrays& /*inputs*/) {
  attrs["new_default"] = attrs["rcond"] == "None" ? "True" : "False";
  if (attrs["rcond"] == "None" || attrs["rcond"] == "warn") attrs.erase("rcond");
}

// The epsilons only make the tolerance where none is given.
void drop_epsilons(Attrs& attrs, Arrays& /*inputs*/) {
  attrs.erase("finfoEps32");
  attrs.erase("finfoEps64");
}

void take_tolerance(Attrs& attrs, Arrays& inputs) {
  drop_epsilons(attrs, inputs);
  const Attrs filling = {{"shape", "()"},
                         {"dtype", "float64"},
                         {"value", attrs.extract("tol").mapped()},
                         {"ctx", to_string(inputs[0].context())}};
  inputs.push_back(call_operator(ops::operator_named("_full"), {}, filling, {})[0]);
}

void swap_last_inputs(Attrs& /*attrs*/, Arrays& inputs) { std::swap(inputs[1], inputs[2]); }

void add_elementwise(std::vector<Overload>& overloads) {
  const auto add = [&](std::string_view name, std::string op, const char* pattern) {
    overloads.push_back({text("_npi.{}", name), std::move(op), pattern});
  };
  for (const char* name :
       {"abs",         "arccos",   "arccosh",    "arcsin", "arcsinh",  "arctan", "arctanh",
        "bitwise_not", "cbrt",     "ceil",       "copy",   "cos",      "cosh",   "degrees",
        "exp",         "expm1",    "fix",        "floor",  "isfinite", "isinf",  "isnan",
        "isneginf",    "isposinf", "log",        "log10",  "log1p",    "log2",   "logical_not",
        "negative",    "radians",  "reciprocal", "rint",   "sign",     "sin",    "sinh",
        "sqrt",        "square",   "tan",        "tanh",   "trunc"})
    add(name, text("_npi_{}", name), "@ out");
  add("deg2rad", "_npi_radians", "@ out");
  add("rad2deg", "_npi_degrees", "@ out");
  const auto add_binary = [&](std::string_view name, std::string_view reversed) {
    add(name, text("_npi_{}", name), "@ @ out");
    add(name, text("_npi_{}_scalar", name), "@ #scalar out");
    add(name, text("_npi_{}_scalar", reversed), "#scalar @ out");
  };
  for (const char* name : {"add", "bitwise_and", "bitwise_or", "bitwise_xor", "equal", "fmax",
                           "fmin", "gcd", "hypot", "lcm", "logaddexp", "logical_and", "logical_or",
                           "logical_xor", "maximum", "minimum", "multiply", "not_equal"})
    add_binary(name, name);
  for (const char* name :
       {"arctan2", "bitwise_left_shift", "bitwise_right_shift", "copysign", "floor_divide", "fmod",
        "ldexp", "mod", "power", "subtract", "true_divide"})
    add_binary(name, text("r{}", name));
  add_binary("greater", "less");
  add_binary("greater_equal", "less_equal");
  add_binary("less", "greater");
  add_binary("less_equal", "greater_equal");
}

std::vector<Overload> array_rows() {
  return {
      {"_npi.all", "_npi_all", "@ axis keepdims out"},
      {"_npi.amax", "_npi_amax", "@ axis keepdims out"},
      {"_npi.amin", "_npi_amin", "@ axis keepdims out"},
      {"_npi.any", "_npi_any", "@ axis keepdims out"},
      {"_npi.arange", "_npi_arange", "start stop step dtype ctx", count_in_integers},
      {"_npi.argmax", "_npi_argmax", "@ axis keepdims out"},
      {"_npi.argmin", "_npi_argmin", "@ axis keepdims out"},
      {"_npi.argsort", "_npi_argsort", "@ axis is_ascend dtype"},
      {"_npi.around", "_npi_around", "@ decimals out"},
      {"_npi.array_split", "_npi_array_split", "@ indices axis ->list", split_unevenly},
      {"_npi.atleast_1d", "_npi_atleast_1d", "@* ->list"},
      {"_npi.atleast_2d", "_npi_atleast_2d", "@* ->list"},
      {"_npi.atleast_3d", "_npi_atleast_3d", "@* ->list"},
      {"_npi.average", "_npi_average", "@ @? axis returned weighted out"},
      {"_npi.bincount", "_npi_bincount", "@ - minlength"},
      {"_npi.bincount", "_npi_bincount", "@ @ minlength has_weights=True"},
      {"_npi.blackman", "_npi_blackman", "M dtype ctx"},
      {"_npi.broadcast_to", "_npi_broadcast_to", "@ shape"},
      {"_npi.clip", "_npi_clip", "@ a_min|-inf a_max|inf out"},
      {"_npi.column_stack", "_npi_column_stack", "@*"},
      {"_npi.concatenate", "_npi_concatenate", "@* dim out"},
      {"_npi.copy", "_npi_copy", "@"},
      {"_npi.cross", "_npi_cross", "@ @ axisa axisb axisc"},
      {"_npi.cumsum", "_npi_cumsum", "@ axis dtype out"},
      {"_npi.delete", "_npi_delete", "@ @ axis"},
      {"_npi.delete", "_npi_delete", "@ #int_ind axis"},
      {"_npi.delete", "_npi_delete", "@ start stop step axis"},
      {"_npi.diag", "_npi_diag", "@ k"},
      {"_npi.diag_indices_from", "_npi_diag_indices_from", "@"},
      {"_npi.diagflat", "_npi_diagflat", "@ k"},
      {"_npi.diagonal", "_npi_diagonal", "@ offset axis1 axis2"},
      {"_npi.diff", "_npi_diff", "@ n axis"},
      {"_npi.dot", "_npi_dot", "@ @ out"},
      {"_npi.dsplit", "_npi_dsplit", "@ indices axis=2 ->list", split_evenly},
      {"_npi.dstack", "_npi_dstack", "@*"},
      {"_npi.ediff1d", "_npi_ediff1d", "@ to_end_scalar to_begin_scalar"},
      {"_npi.ediff1d", "_npi_ediff1d", "@ @ to_begin_scalar to_end_arr_given=True"},
      {"_npi.ediff1d", "_npi_ediff1d", "@ to_end_scalar @ to_begin_arr_given=True"},
      {"_npi.ediff1d", "_npi_ediff1d", "@ @ @ to_end_arr_given=True to_begin_arr_given=True",
       swap_last_inputs},
      {"_npi.einsum", "_npi_einsum", "@* subscripts out optimize"},
      {"_npi.expand_dims", "_npi_expand_dims", "@ axis"},
      {"_npi.eye", "_npi_eye", "N M k ctx dtype"},
      {"_npi.fill_diagonal", "_npi_fill_diagonal", "@ val wrap out"},
      {"_npi.flip", "_npi_flip", "@ axis out"},
      {"_npi.full", "_npi_full", "shape dtype value ctx out"},
      {"_npi.full_like", "_npi_full_like", "@ fill_value dtype ctx out"},
      {"_npi.hamming", "_npi_hamming", "M dtype ctx"},
      {"_npi.hanning", "_npi_hanning", "M dtype ctx"},
      {"_npi.histogram", "_npi_histogram", "@ @? bin_cnt range"},
      {"_npi.hsplit", "_npi_hsplit", "@ indices axis=1 ->list", split_evenly},
      {"_npi.hstack", "_npi_hstack", "@*"},
      {"_npi.identity", "_npi_identity", "shape dtype ctx"},
      {"_npi.indices", "_npi_indices", "dimensions dtype ctx"},
      {"_npi.insert_scalar", "_npi_insert_scalar", "@ ~val int_ind axis"},
      {"_npi.insert_slice", "_npi_insert_slice", "@ ~val start stop step axis"},
      {"_npi.insert_tensor", "_npi_insert_tensor", "@ @ ~val axis"},
      {"_npi.interp", "_npi_interp", "@ @ @ left right period"},
      {"_npi.interp", "_npi_interp", "@ @ #x_scalar left right period x_is_scalar=True"},
      {"_npi.kron", "_npi_kron", "@ @"},
      {"_npi.linspace", "_npi_linspace", "start stop num endpoint ctx dtype"},
      {"_npi.logspace", "_npi_logspace", "start stop num endpoint base ctx dtype"},
      {"_npi.matmul", "_npi_matmul", "@ @ out"},
      {"_npi.max", "_npi_max", "@ axis keepdims out"},
      {"_npi.mean", "_npi_mean", "@ axis dtype keepdims out"},
      {"_npi.min", "_npi_min", "@ axis keepdims out"},
      {"_npi.moveaxis", "_npi_moveaxis", "@ source destination"},
      {"_npi.nan_to_num", "_npi_nan_to_num", "@ copy nan posinf neginf out"},
      {"_npi.nonzero", "_npi_nonzero", "@"},
      {"_npi.ones", "_npi_ones", "shape dtype ctx"},
      {"_npi.pad", "_npi_pad", "@ pad_width mode constant_values reflect_type"},
      {"_npi.percentile", "_npi_percentile", "@ ~q_scalar axis interpolation keepdims out"},
      {"_npi.polyval", "_npi_polyval", "@ @"},
      {"_npi.prod", "_npi_prod", "@ axis dtype keepdims initial out"},
      {"_npi.repeats", "_npi_repeats", "@ repeats axis"},
      {"_npi.reshape", "_npi_reshape", "@ newshape reverse order"},
      {"_npi.roll", "_npi_roll", "@ shift axis"},
      {"_npi.rollaxis", "_npi_rollaxis", "@ axis start"},
      {"_npi.rot90", "_npi_rot90", "@ k axes"},
      {"_npi.share_memory", "_npi_share_memory", "@ @"},
      {"_npi.sort", "_npi_sort", "@ axis is_ascend"},
      {"_npi.split", "_npi_split", "@ indices axis ->list", split_evenly},
      {"_npi.squeeze", "_npi_squeeze", "@ axis"},
      {"_npi.stack", "_npi_stack", "@* axis out"},
      {"_npi.std", "_npi_std", "@ axis dtype ddof keepdims out"},
      {"_npi.sum", "_npi_sum", "@ axis dtype keepdims initial out"},
      {"_npi.take", "_npi_take", "@ @ axis mode out"},
      {"_npi.tensordot", "_npi_tensordot_int_axes", "@ @ #axes"},
      {"_npi.tensordot", "_npi_tensordot", "@ @ axes", part_summed_axes},
      {"_npi.tile", "_npi_tile", "@ reps"},
      {"_npi.trace", "_npi_trace", "@ offset axis1 axis2 out"},
      {"_npi.transpose", "_npi_transpose", "@ axes"},
      {"_npi.tri", "_npi_tri", "N M k dtype ctx"},
      {"_npi.tril", "_npi_tril", "@ k"},
      {"_npi.tril_indices", "_npi_tril_indices", "n k m"},
      {"_npi.triu", "_npi_triu", "@ k"},
      {"_npi.unique", "_npi_unique", "@ return_index return_inverse return_counts axis ->list"},
      {"_npi.unravel_index", "_npi_unravel_index", "@ shape"},
      {"_npi.var", "_npi_var", "@ axis dtype ddof keepdims out"},
      {"_npi.vsplit", "_npi_split", "@ indices axis=0 ->list", split_rows},
      {"_npi.vstack", "_npi_vstack", "@*"},
      {"_npi.where", "_npi_where", "@ @ @"},
      {"_npi.where", "_npi_where_lscalar", "@ #scalar @"},
      {"_npi.where", "_npi_where_rscalar", "@ @ #scalar"},
      {"_npi.where", "_npi_where_scalar2", "@ #x #y"},
      {"_npi.zeros", "_npi_zeros", "shape dtype ctx"},
  };
}

std::vector<Overload> linalg_rows() {
  return {
      {"_npi.cholesky", "_npi_cholesky", "@ lower"},
      {"_npi.det", "_npi_det", "@"},
      {"_npi.eig", "_npi_eig", "@"},
      {"_npi.eigh", "_npi_eigh", "@ UPLO"},
      {"_npi.eigvals", "_npi_eigvals", "@"},
      {"_npi.eigvalsh", "_npi_eigvalsh", "@ UPLO"},
      {"_npi.inv", "_npi_inv", "@"},
      {"_npi.lstsq", "_npi_lstsq", "@ @ rcond|None finfoEps32 finfoEps64", choose_cutoff},
      {"_npi.matrix_rank", "_npi_matrix_rank_none_tol", "@ - hermitian finfoEps32 finfoEps64"},
      {"_npi.matrix_rank", "_npi_matrix_rank", "@ @ hermitian finfoEps32 finfoEps64",
       drop_epsilons},
      {"_npi.matrix_rank", "_npi_matrix_rank", "@ #tol hermitian finfoEps32 finfoEps64",
       take_tolerance},
      {"_npi.norm", "_npi_norm", "@ ord axis keepdims flag"},
      {"_npi.pinv", "_npi_pinv", "@ @ hermitian"},
      {"_npi.pinv", "_npi_pinv_scalar_rcond", "@ #rcond hermitian"},
      {"_npi.pinv", "_npi_pinv_scalar_rcond", "@ - hermitian"},
      {"_npi.qr", "_npi_qr", "@"},
      {"_npi.slogdet", "_npi_slogdet", "@"},
      {"_npi.solve", "_npi_solve", "@ @"},
      {"_npi.svd", "_npi_svd", "@"},
      {"_npi.tensorinv", "_npi_tensorinv", "@ ind"},
      {"_npi.tensorsolve", "_npi_tensorsolve", "@ @ a_axes"},
  };
}

std::vector<Overload> random_rows() {
  return {
      {"_npi.choice", "_npi_choice", "~a size replace - ctx out"},
      {"_npi.choice", "_npi_choice", "~a size replace @ ctx out weighted=True"},
      {"_npi.exponential", "_npi_exponential", "~scale size ctx out"},
      {"_npi.gamma", "_npi_gamma", "~shape ~scale size ctx dtype out"},
      {"_npi.gumbel", "_npi_gumbel", "~loc ~scale size ctx out"},
      {"_npi.laplace", "_npi_laplace", "~loc ~scale size dtype ctx out"},
      {"_npi.logistic", "_npi_logistic", "~loc ~scale size ctx out"},
      {"_npi.multinomial", "_npi_multinomial", "n pvals size"},
      {"_npi.multinomial", "_npi_multinomial", "n @ size"},
      {"_npi.normal", "_npi_normal", "~loc ~scale size ctx dtype out"},
      {"_npi.pareto", "_npi_pareto", "~a size ctx out"},
      {"_npi.powerd", "_npi_powerd", "~a size ctx out"},
      {"_npi.randint", "_npi_random_randint", "low high shape dtype ctx out"},
      {"_npi.rayleigh", "_npi_rayleigh", "~scale size ctx out"},
      {"_npi.shuffle", "_npi_shuffle", "@ out"},
      {"_npi.uniform", "_npi_uniform", "~low ~high size ctx dtype out"},
      {"_npi.weibull", "_npi_weibull", "~a size ctx out"},
  };
}

std::vector<Overload> layer_rows() {
  return {
      {"_npx.activation", "_npx_activation", "@ act_type"},
      {"_npx.arange_like", "_npx_arange_like", "@ start step repeat ctx axis"},
      {"_npx.batch_dot", "_npx_batch_dot", "@ @ transpose_a transpose_b forward_stype"},
      {"_npx.batch_norm", "_npx_batch_norm",
       "@* eps momentum fix_gamma use_global_stats output_mean_var axis cudnn_off min_calib_range "
       "max_calib_range"},
      {"_npx.broadcast_like", "_npx_broadcast_like", "@ @ lhs_axes rhs_axes"},
      {"_npx.cond", "_npx_cond",
       "$ $ $ @* cond_input_locs then_input_locs else_input_locs num_outputs ->list"},
      {"_npx.convolution", "_npx_convolution",
       "@* kernel stride dilate pad num_filter num_group workspace no_bias cudnn_tune cudnn_off "
       "layout"},
      {"_npx.deconvolution", "_npx_deconvolution",
       "@* kernel stride dilate pad adj target_shape num_filter num_group workspace no_bias "
       "cudnn_tune cudnn_off layout"},
      {"_npx.dropout", "_npx_dropout", "@ p mode axes cudnn_off"},
      {"_npx.embedding", "_npx_embedding", "@ @ input_dim output_dim dtype sparse_grad"},
      {"_npx.foreach", "_npx_foreach",
       "$ @* num_outputs num_out_data in_state_locs in_data_locs remain_locs in_state_index "
       "->list"},
      {"_npx.fully_connected", "_npx_fully_connected", "@* num_hidden no_bias flatten"},
      {"_npx.group_norm", "_npx_group_norm", "@* num_groups eps output_mean_var"},
      {"_npx.layer_norm", "_npx_layer_norm", "@* axis eps output_mean_var"},
      {"_npx.leaky_relu", "_npx_leaky_relu", "@* act_type slope lower_bound upper_bound"},
      {"_npx.log_softmax", "_npx_log_softmax", "@* axis temperature use_length dtype"},
      {"_npx.masked_log_softmax", "_npx_masked_log_softmax", "@ @ axis temperature normalize"},
      {"_npx.masked_softmax", "_npx_masked_softmax", "@ @ axis temperature normalize"},
      {"_npx.one_hot", "_npx_one_hot", "@ depth on_value off_value dtype"},
      {"_npx.pick", "_npx_pick", "@ @ axis mode keepdims"},
      {"_npx.pooling", "_npx_pooling",
       "@ kernel stride pad pool_type pooling_convention global_pool cudnn_off p_value "
       "count_include_pad layout"},
      {"_npx.rnn", "_npx_rnn",
       "@* state_size num_layers bidirectional state_outputs mode p use_sequence_length "
       "projection_size lstm_state_clip_min lstm_state_clip_max lstm_state_clip_nan"},
      {"_npx.softmax", "_npx_softmax", "@* axis temperature use_length dtype"},
      {"_npx.topk", "_npx_topk", "@ axis k ret_typ is_ascend dtype"},
      {"_npx.while_loop", "_npx_while_loop",
       "$ $ @* max_iterations cond_input_locs func_input_locs func_var_locs num_out_data "
       "num_outputs ->list"},
  };
}

}  // namespace

std::vector<Overload> operator_overloads() {
  std::vector<Overload> overloads;
  add_elementwise(overloads);
  for (const auto& part : {array_rows(), linalg_rows(), random_rows(), layer_rows()})
    overloads.insert(overloads.end(), part.begin(), part.end());
  return overloads;
}

}  // namespace emmex::c_api::packed

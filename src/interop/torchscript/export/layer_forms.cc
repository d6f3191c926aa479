// MXNet's layers as TorchScript expressions.

#include <cmath>

#include "emmex/ops/activation.h"
#include "emmex/ops/convolution.h"
#include "emmex/ops/loss.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/normalization.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/resizing.h"
#include "emmex/ops/sequence.h"
#include "emmex/ops/softmax.h"
#include "interop/torchscript/export/forms.h"
#include "ops/window.h"

namespace emmex::torchscript {
namespace {

template <class Options>
void require_channels_first(const Options& p) {
  Site::require(!p.layout || *p.layout <= op::Layout::kNCW, "a layout with the channels last");
}

template <class Options>
std::string convolution(const Site& s, const Shape& extra, bool is_transposed) {
  const auto& p = s.options<Options>();
  require_channels_first(p);
  const ir::Window window = ops::window_of(p.kernel, p.stride, p.dilate, p.pad);
  return text(
      "torch.convolution({}, {}, {}, {}, {}, {}, {}, {}, {})", s.in[0], s.in[1],
      p.no_bias ? "None" : s.in[2], list_literal(window.stride), list_literal(window.pad_begin),
      list_literal(window.dilation), bool_literal(is_transposed),
      list_literal(extra.rank() > 0 ? extra : Shape::filled(window.rank(), 0)), p.num_group);
}

std::string deconvolution(const Site& s) {
  const auto& p = s.options<op::Deconvolution>();
  Site::require(p.target_shape == Shape::filled(p.target_shape.rank(), 0), "target_shape");
  return convolution<op::Deconvolution>(s, p.adj, true);
}

std::string pooling(const Site& s) {
  const auto& p = s.options<op::Pooling>();
  require_channels_first(p);
  Site::require(p.pool_type != op::PoolType::kLp, "pool_type 'lp'");
  const bool is_max = p.pool_type == op::PoolType::kMax;
  const bool is_sum = p.pool_type == op::PoolType::kSum;
  if (p.global_pool) {
    return text("torch.{0}({1}, [_i for _i in range(2, torch.dim({1}))], True)",
                is_max   ? "amax"
                : is_sum ? "sum"
                         : "mean",
                s.in[0]);
  }
  Site::require(p.pooling_convention != op::PoolingConvention::kSame, "the convention 'same'");
  const ir::Window window = ops::window_of(p.kernel, p.stride, {}, p.pad);
  const bool rounds_up = p.pooling_convention == op::PoolingConvention::kFull;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t pad = window.pad_begin[axis];
    Site::require(2 * pad <= window.size[axis] &&
                      (!rounds_up || pad + window.stride[axis] <= window.size[axis]),
                  "a window that lies mostly in the padding");
  }
  const std::string front =
      text("{}d({}, {}, {}, {}", window.rank(), s.in[0], list_literal(window.size),
           list_literal(window.stride), list_literal(window.pad_begin));
  if (is_max) return text("torch.max_pool{}, [1], {})", front, bool_literal(rounds_up));
  Site::require(!is_sum || window.rank() > 1, "a sum over one axis");
  return text("torch.avg_pool{}, {}, {}{})", front, bool_literal(rounds_up),
              bool_literal(p.count_include_pad.value_or(true)), is_sum ? ", 1" : "");
}

// `formula` gets the data with that axis moved to `place`.
std::string along(const std::string& x, std::int64_t axis, int place,
                  const std::function<std::string(const std::string&)>& formula) {
  if (axis == place) return formula(x);
  return text("torch.movedim({}, {}, {})",
              formula(text("torch.movedim({}, {}, {})", x, axis, place)), place, axis);
}

std::string batch_norm(const Site& s) {
  const auto& p = s.options<op::BatchNorm>();
  Site::require(!p.output_mean_var, "output_mean_var");
  return along(s.in[0], p.axis, 1, [&](const std::string& x) {
    return text("torch.batch_norm({}, {}, {}, {}, {}, {}, {}, {}, False)", x,
                p.fix_gamma ? "None" : s.in[1], s.in[2], s.in[3], s.in[4],
                p.use_global_stats ? "False" : "self.training", float_literal(1 - p.momentum),
                float_literal(p.eps));
  });
}

std::string layer_norm(const Site& s) {
  const auto& p = s.options<op::LayerNorm>();
  Site::require(!p.output_mean_var, "output_mean_var");
  return along(s.in[0], p.axis, -1, [&](const std::string& x) {
    return text("torch.layer_norm({0}, torch.size({1}), {1}, {2}, {3})", x, s.in[1], s.in[2],
                float_literal(p.eps));
  });
}

std::string response_norm(const Site& s) {
  const auto& p = s.options<op::LRN>();
  return text(
      "{0} * torch.pow(torch.avg_pool3d(torch.unsqueeze({0} * {0}, 1), [{1}, 1, 1], [1, 1, 1], "
      "[{2}, 0, 0])[:, 0] * {3} + {4}, {5})",
      s.in[0], p.nsize, p.nsize / 2, float_literal(p.alpha), float_literal(p.knorm),
      float_literal(-p.beta));
}

std::string activation(const Site& s) {
  const op::ActType type = s.options<op::Activation>().act_type;
  if (type == op::ActType::kSoftsign) return text("{0} / (torch.abs({0}) + 1)", s.in[0]);
  if (type == op::ActType::kLogSigmoid) return text("-torch.softplus(-{})", s.in[0]);
  if (type == op::ActType::kMish) return text("{0} * torch.tanh(torch.softplus({0}))", s.in[0]);
  return text("torch.{}({})",
              type == op::ActType::kRelu      ? "relu"
              : type == op::ActType::kSigmoid ? "sigmoid"
              : type == op::ActType::kTanh    ? "tanh"
                                              : "softplus",
              s.in[0]);
}

std::string leaky_relu(const Site& s) {
  const auto& p = s.options<op::LeakyReLU>();
  Site::require(p.act_type != op::LeakyType::kRrelu, "act_type 'rrelu'");
  if (p.act_type == op::LeakyType::kPrelu) return text("torch.prelu({}, {})", s.in[0], s.in[1]);
  if (p.act_type == op::LeakyType::kGelu) return text("torch.gelu({})", s.in[0]);
  if (p.act_type == op::LeakyType::kSelu) return text("torch.selu({})", s.in[0]);
  return text("torch.{}({}, {})", p.act_type == op::LeakyType::kElu ? "elu" : "leaky_relu", s.in[0],
              float_literal(p.slope));
}

std::string dropout_form(const Site& s) {
  const auto& p = s.options<op::Dropout>();
  Site::require(p.axes.rank() == 0, "axes");
  return text("torch.dropout({}, {}, {})", s.in[0], float_literal(p.p),
              p.mode == op::DropoutMode::kAlways ? "True" : "self.training");
}

std::string dense(const Site& s) {
  const auto& p = s.options<op::FullyConnected>();
  return text("torch.linear({}, {}, {})",
              p.flatten ? text("torch.flatten(torch.unsqueeze({}, -1), 1)", s.in[0]) : s.in[0],
              s.in[1], p.no_bias ? "None" : text("torch.flatten({})", s.in[2]));
}

std::string softmax_form(const Site& s) {
  const auto& p = s.options<op::Softmax>();
  Site::require(!p.use_length.value_or(false), "use_length");
  return text("torch.{}({}{}, {})", s.node.call.op->name, s.in[0],
              p.temperature ? " / " + float_literal(*p.temperature) : "", p.axis);
}

std::string softmax_of_instances(const std::string& x) {
  return text("torch.reshape_as(torch.softmax(torch.flatten({0}, 1), 1), {0})", x);
}

std::string softmax_output(const Site& s) {
  const auto& p = s.options<op::SoftmaxOutput>();
  if (!p.multi_output && !p.preserve_shape) return softmax_of_instances(s.in[0]);
  return text("torch.softmax({}, {})", s.in[0], p.multi_output ? 1 : -1);
}

std::string up_sampling(const Site& s) {
  const auto& p = s.options<op::UpSampling>();
  Site::require(p.sample_type == op::UpSamplingType::kNearest && s.in.size() == 1,
                "anything but the nearest pixel of one input");
  return text("torch.upsample_nearest2d({0}, [torch.size({0}, 2) * {1}, torch.size({0}, 3) * {1}])",
              s.in[0], p.scale);
}

std::string bilinear_resize(const Site& s) {
  const auto& p = s.options<op::BilinearResize>();
  const bool is_like = p.mode == op::ResizeMode::kLike;
  Site::require(is_like || p.mode == op::ResizeMode::kSize, "this mode");
  const auto side = [&](int axis, std::int64_t size, std::optional<double> scale) {
    if (is_like) return text("torch.size({}, {})", s.in[1], axis);
    if (!scale) return std::to_string(size);
    // MXNet scales in float32, which only these do exactly.
    Site::require(*scale > 0 && *scale == std::exp2(std::ilogb(*scale)),
                  "a scale that is no power of two");
    return text("int(torch.size({}, {}) * {})", s.in[0], axis, float_literal(*scale));
  };
  return text("torch.upsample_bilinear2d({}, [{}, {}], {})", s.in[0],
              side(2, p.height, p.scale_height), side(3, p.width, p.scale_width),
              bool_literal(p.align_corners));
}

// MXNet packs all weights and then all biases. PyTorch lists the four of each cell together.
std::string recurrent_parameters(const Site& s, const op::RNN& p) {
  const std::int64_t directions = p.bidirectional ? 2 : 1;
  const std::int64_t cells = p.num_layers * directions;
  const std::int64_t rows = p.state_size * (p.mode == op::RnnMode::kLstm  ? 4
                                            : p.mode == op::RnnMode::kGru ? 3
                                                                          : 1);
  const std::string first_width = text("torch.size({}, 2)", s.in[0]);
  // Counted in columns: so many of the input's width, and so many more.
  std::int64_t input_widths = 0;
  std::int64_t columns = 0;
  const auto matrix = [&](bool reads_input, std::int64_t width) {
    std::string part =
        text("torch.view(torch.narrow({0}, 0, {1} * ({2} * {3} + {4}), {1} * {5}), [{1}, -1])",
             s.in[1], rows, input_widths, first_width, columns,
             reads_input ? first_width : std::to_string(width));
    (reads_input ? input_widths : columns) += reads_input ? 1 : width;
    return part;
  };
  std::vector<std::string> parts;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    parts.push_back(matrix(cell < directions, directions * p.state_size));
    parts.push_back(matrix(false, p.state_size));
    for (const std::int64_t bias : {2 * cell, (2 * cell) + 1})
      parts.push_back(
          text("torch.narrow({}, 0, {}, {})", s.in[1], (bias - (2 * cells)) * rows, rows));
  }
  return list_literal(parts);
}

std::string recurrent(const Site& s) {
  const auto& p = s.options<op::RNN>();
  Site::require(!p.projection_size && !p.lstm_state_clip_min && !p.use_sequence_length,
                "a projection, clipping or sequence lengths");
  const auto state = [&](int input) {
    return text("torch.contiguous(torch.expand({}, [-1, torch.size({}, 1), -1]))", s.in[input],
                s.in[0]);
  };
  const bool is_lstm = p.mode == op::RnnMode::kLstm;
  const char* const name = is_lstm                           ? "lstm"
                           : p.mode == op::RnnMode::kGru     ? "gru"
                           : p.mode == op::RnnMode::kRnnRelu ? "rnn_relu"
                                                             : "rnn_tanh";
  return text("torch.{}({}, {}, {}, True, {}, {}, self.training, {}, False){}", name, s.in[0],
              is_lstm ? text("[{}, {}]", state(2), state(3)) : state(2), recurrent_parameters(s, p),
              p.num_layers, float_literal(p.p), bool_literal(p.bidirectional),
              p.state_outputs ? "" : "[0]");
}

}  // namespace

void add_layer_forms(Forms& forms) {
  forms["Convolution"] = forms["Convolution_v1"] = [](const Site& s) {
    return convolution<op::Convolution>(s, {}, false);
  };
  forms["Deconvolution"] = deconvolution;
  forms["Pooling"] = pooling;
  forms["_contrib_AdaptiveAvgPooling2D"] = [](const Site& s) {
    const Shape& size = s.options<op::AdaptivePooling>().output_size;
    return text("torch.adaptive_avg_pool2d({}, {})", s.in[0],
                list_literal(size.rank() == 2 ? size : Shape::filled(2, size.size())));
  };
  forms["_contrib_BilinearResize2D"] = bilinear_resize;
  forms["UpSampling"] = up_sampling;
  forms["BatchNorm"] = batch_norm;
  forms["LayerNorm"] = layer_norm;
  forms["InstanceNorm"] = [](const Site& s) {
    return text("torch.instance_norm({}, {}, {}, None, None, True, 0., {}, False)", s.in[0],
                s.in[1], s.in[2], float_literal(s.options<op::InstanceNorm>().eps));
  };
  forms["GroupNorm"] = [](const Site& s) {
    const auto& p = s.options<op::GroupNorm>();
    Site::require(!p.output_mean_var, "output_mean_var");
    const auto for_channels = [&](const std::string& x) {
      return text("torch.repeat_interleave({0}, torch.size({1}, 1) // torch.numel({0}), 0)", x,
                  s.in[0]);
    };
    return text("torch.group_norm({}, {}, {}, {}, {}, False)", s.in[0], p.num_groups,
                for_channels(s.in[1]), for_channels(s.in[2]), float_literal(p.eps));
  };
  forms["LRN"] = response_norm;
  forms["Activation"] = activation;
  forms["LeakyReLU"] = leaky_relu;
  forms["Dropout"] = dropout_form;
  forms["FullyConnected"] = dense;
  forms["softmax"] = forms["log_softmax"] = softmax_form;
  forms["SoftmaxOutput"] = softmax_output;
  forms["SoftmaxActivation"] = [](const Site& s) {
    const bool is_channel = s.options<op::SoftmaxActivation>().mode == op::SoftmaxMode::kChannel;
    if (is_channel) return text("torch.softmax({}, 1)", s.in[0]);
    return text("(torch.softmax({0}, 0) if torch.dim({0}) == 1 else {1})", s.in[0],
                softmax_of_instances(s.in[0]));
  };
  forms["RNN"] = recurrent;
}

}  // namespace emmex::torchscript

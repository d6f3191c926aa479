#pragma once

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op {

// These take data with a time axis and a batch axis, and with `use_sequence_length` a length for
// each item of the batch. `axis` is the time axis, 0 or 1.

struct Sequence {
  bool use_sequence_length = false;
  std::int64_t axis = 0;
};
inline constexpr Function<Sequence> sequence_last{"SequenceLast"};
inline constexpr Function<Sequence> sequence_reverse{"SequenceReverse"};

struct SequenceMask {
  bool use_sequence_length = false;
  double value = 0;
  std::int64_t axis = 0;
};
inline constexpr Function<SequenceMask> sequence_mask{"SequenceMask"};

enum class RnnMode { kGru, kLstm, kRnnRelu, kRnnTanh };

/// Takes data as (time, batch, inputs), all parameters as one vector, the state, for an LSTM the
/// cell's state, and with `use_sequence_length` the lengths.
struct RNN {
  std::int64_t state_size = 0;
  std::int64_t num_layers = 0;
  bool bidirectional = false;
  RnnMode mode = RnnMode::kLstm;
  double p = 0;
  bool state_outputs = false;
  std::optional<std::int64_t> projection_size{};
  std::optional<double> lstm_state_clip_min{};
  std::optional<double> lstm_state_clip_max{};
  bool lstm_state_clip_nan = false;
  bool use_sequence_length = false;
};
inline constexpr Function<RNN> rnn{"RNN"};

enum class BlankLabel { kFirst, kLast };

/// Takes scores as (time, batch, classes), labels as (batch, length), then the lengths in use.
struct CTCLoss {
  bool use_data_lengths = false;
  bool use_label_lengths = false;
  BlankLabel blank_label = BlankLabel::kFirst;
};
inline constexpr Function<CTCLoss> ctc_loss{"CTCLoss"};

/// Each head's queries, keys and values lie side by side in (time, batch, features).
struct Attention {
  std::int64_t heads = 0;
};
inline constexpr Function<Attention> self_attention_scores{
    "_contrib_interleaved_matmul_selfatt_qk"};
inline constexpr Function<Attention> self_attention_values{
    "_contrib_interleaved_matmul_selfatt_valatt"};
inline constexpr Function<Attention> cross_attention_scores{
    "_contrib_interleaved_matmul_encdec_qk"};
inline constexpr Function<Attention> cross_attention_values{
    "_contrib_interleaved_matmul_encdec_valatt"};

/// Gives the log likelihood, and the state at the end.
inline constexpr Function<> hawkes_log_likelihood{"_contrib_hawkesll"};

}  // namespace emmex::op

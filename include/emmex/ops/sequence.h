#pragma once

// Operators on sequences: masking, recurrent layers, CTC and interleaved attention.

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
/// The last step of each sequence. Inputs: data, sequence_length.
inline constexpr Function<Sequence> sequence_last{"SequenceLast"};
/// Reverses each sequence within its length. Inputs: data, sequence_length.
inline constexpr Function<Sequence> sequence_reverse{"SequenceReverse"};

struct SequenceMask {
  bool use_sequence_length = false;
  double value = 0;
  std::int64_t axis = 0;
};
/// Replaces the steps past each sequence's length. Inputs: data, sequence_length.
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
/// Runs layers of recurrent cells over sequences given as (time, batch, inputs). Inputs: data,
/// parameters, state, state_cell, sequence_length.
inline constexpr Function<RNN> rnn{"RNN"};

enum class BlankLabel { kFirst, kLast };

/// Takes scores as (time, batch, classes), labels as (batch, length), then the lengths in use.
struct CTCLoss {
  bool use_data_lengths = false;
  bool use_label_lengths = false;
  BlankLabel blank_label = BlankLabel::kFirst;
};
/// Minus the log probability of each row of labels, over all its alignments with the softmax of
/// data (time, batch, classes). Inputs: data, label, data_lengths, label_lengths.
inline constexpr Function<CTCLoss> ctc_loss{"CTCLoss"};

/// Each head's queries, keys and values lie side by side in (time, batch, features).
struct Attention {
  std::int64_t heads = 0;
};
/// Each head's scaled dot products of queries and keys. Inputs: queries_keys_values.
inline constexpr Function<Attention> self_attention_scores{
    "_contrib_interleaved_matmul_selfatt_qk"};
/// Each head's values, weighted by its attention. Inputs: queries_keys_values, attention.
inline constexpr Function<Attention> self_attention_values{
    "_contrib_interleaved_matmul_selfatt_valatt"};
/// Each head's scaled dot products of queries and another sequence's keys. Inputs: queries,
/// keys_values.
inline constexpr Function<Attention> cross_attention_scores{
    "_contrib_interleaved_matmul_encdec_qk"};
/// Each head's values of another sequence, weighted by its attention. Inputs: keys_values,
/// attention.
inline constexpr Function<Attention> cross_attention_values{
    "_contrib_interleaved_matmul_encdec_valatt"};

/// The log likelihood of marked Hawkes processes with exponential decay, and their last state.
/// Inputs: lda, alpha, beta, state, lags, marks, valid_length, max_time.
inline constexpr Function<> hawkes_log_likelihood{"_contrib_hawkesll"};

}  // namespace emmex::op

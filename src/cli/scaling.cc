#include "cli/scaling.h"

#include <algorithm>

#include "emmex/tensor.h"

namespace emmex::cli {
namespace {

// 0.485 or 0.229 can only be meant for pixels from 0 to 1.
bool are_fractions(std::vector<double> values, const std::vector<double>& more) {
  values.insert(values.end(), more.begin(), more.end());
  return std::ranges::all_of(values, [](double x) { return x >= 0 && x <= 1; }) &&
         std::ranges::any_of(values, [](double x) { return x > 0 && x < 1; });
}

// The values as an array that broadcasts over `batch`.
NDArray by_channel(std::string_view option, const std::vector<double>& values, const NDArray& batch,
                   int channel_axis) {
  const int rank = batch.shape().rank();
  Shape shape = Shape::filled(rank, 1);
  if (values.size() > 1) {
    const std::int64_t channels = channel_axis < rank ? batch.shape()[channel_axis] : 1;
    if (std::ssize(values) != channels) {
      fail("{} has {} numbers, but the input has {} channel{}", option, values.size(), channels,
           channels == 1 ? "" : "s");
    }
    shape[channel_axis] = channels;
  }
  return NDArray::from(shape, values).as_type(batch.dtype());
}

}  // namespace

std::vector<Option> scaling_options() {
  return {{"--mean", "R,G,B", "Subtracted from the input: 123.7,116.3,103.5 or 0.485,0.456,0.406"},
          {"--std", "R,G,B", "Then divides it (default: as `emmex train` did for pixels, else 1)"}};
}

Scaling::Scaling(const Arguments& arguments)
    : mean_(arguments.numbers("--mean")), deviation_(arguments.numbers("--std")) {
  if (std::ranges::any_of(deviation_, [](double x) { return x <= 0; })) {
    throw UsageError("--std must be positive");
  }
}

NDArray Scaling::apply(const NDArray& batch, int channel_axis, const Model& model) const {
  const bool is_pixels = batch.dtype() == DType::kUint8;
  const auto trained = is_pixels ? train::read_note(model.only_input()) : std::nullopt;
  if (!is_given() && !trained) return batch;

  NDArray x = batch.dtype() == DType::kFloat64 ? batch : batch.as_type(DType::kFloat32);
  std::vector<double> deviation = deviation_;
  if (is_pixels && are_fractions(mean_, deviation_)) {
    note_once("--mean and --std are fractions, so they apply to pixels scaled to 0..1");
    x = x / 255;
  } else if (trained && deviation.empty()) {
    deviation = {trained->pixel_divisor};
  }
  if (!mean_.empty()) x = x - by_channel("--mean", mean_, x, channel_axis);
  return deviation.empty() ? x : x / by_channel("--std", deviation, x, channel_axis);
}

}  // namespace emmex::cli

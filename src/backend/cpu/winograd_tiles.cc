#include "backend/cpu/winograd_tiles.h"

#include <vector>

namespace emmex::backend::cpu {
namespace {

// An input this many times its neighbours leaves an error of about 3e-4 of their size.
constexpr float kLargestRatio = 1024;
// The transforms multiply by up to a few hundred, and must not overflow where a direct sum doesn't.
constexpr float kLargestPeak = 1e30F;

bool is_within_ratio(float peak, float other) {
  return peak <= std::min(kLargestPeak, kLargestRatio * other);
}

// Every window has row 2 or row 3. In a tile over the edge, the rows before those are in the image.
Witnesses witnesses_of(const Pixels<const float, kTileInputs>& pixels, int rows, int columns) {
  const auto at = [&](int row, int column) { return pixels[(row * kTileInputs) + column]; };
  const auto first = [](int count) { return std::min(count, 2); };
  const auto last = [&](int count) { return count == kTileOutputs ? 3 : first(count); };
  return {at(first(rows), first(columns)), at(first(rows), last(columns)),
          at(last(rows), first(columns)), at(last(rows), last(columns))};
}

}  // namespace

bool is_unsafe_tile(const WinogradLoops& loops, const Pixels<const float, kTileInputs>& pixels,
                    std::pair<int, int> outputs_inside, std::int64_t channels, const float* points,
                    std::int64_t point_stride) {
  const auto [rows, columns] = outputs_inside;
  const TilePeaks quick =
      loops.tile_peaks(points, point_stride, witnesses_of(pixels, rows, columns), channels);
  if (is_within_ratio(quick.corners, quick.witnesses)) return false;

  std::array<float, kPoints> peaks;
  for (int i = 0; i < kPoints; ++i) peaks[i] = loops.peak(pixels[i], channels);
  const float largest = loops.peak(peaks.data(), kPoints);
  for (int output = 0; output < rows * kTileOutputs; ++output) {
    if (output % kTileOutputs >= columns) continue;
    float window = 0;
    for (int tap = 0; tap < 9; ++tap) window = std::max(window, peaks[input_under(output, tap)]);
    if (!is_within_ratio(largest, window)) return true;
  }
  return false;
}

// The upper quartile stands for the typical, since trained layers have many dead channels.
float outlier_bound(std::span<const float> peaks) {
  std::vector<float> typical;
  typical.reserve(peaks.size());
  for (const float peak : peaks) {
    if (peak > 0 && peak <= kLargestPeak) typical.push_back(peak);
  }
  if (typical.empty()) return kLargestPeak;
  const auto [least, largest] = std::ranges::minmax(typical);
  if (is_within_ratio(largest, least)) return kLargestPeak;
  const auto quartile = typical.begin() + ((std::ssize(typical) - 1) * 3 / 4);
  std::ranges::nth_element(typical, quartile);
  return std::min(kLargestPeak, kLargestRatio * *quartile);
}

}  // namespace emmex::backend::cpu

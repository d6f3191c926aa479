#include "io/data/normalizer.h"

#include <algorithm>
#include <cmath>

namespace emmex::data {
namespace {

// Writes one channel, in which a pixel becomes `value_of(level, position)`.
template <class T, class ValueOf>
void write_plane(const Image& image, std::int64_t channel, bool mirrors, std::span<std::byte> row,
                 const ValueOf& value_of) {
  const std::int64_t width = image.width;
  const std::int64_t step = image.channels;
  for (std::int64_t y = 0; y < image.height; ++y) {
    const std::int64_t first = (channel * image.height + y) * width;
    const std::uint8_t* const in = &image.pixels[image.offset_of(y, 0) + channel];
    T* const out = reinterpret_cast<T*>(row.data()) + first;
    if (mirrors) {
      for (std::int64_t x = 0; x < width; ++x)
        out[width - 1 - x] = value_of(in[x * step], first + x);
    } else {
      for (std::int64_t x = 0; x < width; ++x) out[x] = value_of(in[x * step], first + x);
    }
  }
}

}  // namespace

Normalizer::Normalizer(const RecordOptions& options, DType dtype)
    : dtype_(dtype), means_{options.mean_r, options.mean_g, options.mean_b, options.mean_a} {
  const std::array deviations = {options.std_r, options.std_g, options.std_b, options.std_a};
  for (std::size_t c = 0; c < gains_.size(); ++c) {
    gains_[c] = options.scale / deviations[c];
    if (!std::isfinite(gains_[c]))
      fail("std_{} is {}, which is no divisor", "rgba"[c], deviations[c]);
    if (dtype != DType::kFloat32 && gains_[c] != 1) fail("{} pixels take no std or scale", dtype);
    if (dtype == DType::kUint8 && (means_[c] != 0 || !options.mean_img.empty())) {
      fail("uint8 pixels take no mean");
    }
  }
}

void Normalizer::write(const Image& image, const Finish& finish, std::span<std::byte> row) const {
  for (std::int64_t c = 0; c < image.channels; ++c) {
    const auto gain = static_cast<float>(gains_[c] * finish.contrast);
    const auto bias = static_cast<float>(gains_[c] * finish.illumination);
    const auto mean = static_cast<float>(means_[c]);
    if (dtype_ == DType::kUint8) {
      write_plane<std::uint8_t>(image, c, finish.mirrors, row,
                                [](auto level, auto) { return level; });
    } else if (dtype_ == DType::kInt8) {
      write_plane<std::int8_t>(image, c, finish.mirrors, row, [&](float level, std::int64_t at) {
        const float centre = std::round(mean_image_.empty() ? mean : mean_image_[at]);
        return static_cast<std::int8_t>(std::clamp(level - centre, -128.0F, 127.0F));
      });
    } else if (mean_image_.empty()) {
      std::array<float, 256> values{};
      for (int i = 0; i < 256; ++i) values[i] = (static_cast<float>(i) - mean) * gain + bias;
      write_plane<float>(image, c, finish.mirrors, row,
                         [&](auto level, auto) { return values[level]; });
    } else {
      write_plane<float>(image, c, finish.mirrors, row, [&](float level, std::int64_t at) {
        return (level - mean_image_[at]) * gain + bias;
      });
    }
  }
}

}  // namespace emmex::data

// Windows bitmaps: palettes, run lengths, and pixels of 16 to 32 bits.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "io/data/decode.h"

namespace emmex::data {
namespace {

constexpr std::size_t kBmpFileHeaderBytes = 14;
constexpr std::uint32_t kOs2HeaderBytes = 12;

enum class BmpCoding : std::uint32_t { kPlain, kRuns8, kRuns4, kMasks };

class BmpDecoder {
 public:
  explicit BmpDecoder(ByteView bytes)
      : bytes_(bytes), pixels_offset_(number_at(10, 4)), header_bytes_(number_at(14, 4)) {
    if (header_bytes_ == kOs2HeaderBytes) {
      width_ = number_at(18, 2);
      height_ = number_at(20, 2);
      bits_ = number_at(24, 2);
    } else {
      width_ = static_cast<std::int32_t>(number_at(18, 4));
      height_ = static_cast<std::int32_t>(number_at(22, 4));
      bits_ = number_at(28, 2);
      coding_ = BmpCoding{number_at(30, 4)};
    }
    is_top_down_ = height_ < 0;
    height_ = std::abs(height_);
    if (!is_known_coding()) {
      fail("BMP with {} bits a pixel and compression {} is not supported", bits_,
           static_cast<std::uint32_t>(coding_));
    }
    check_pixel_count(height_, width_);
    // Two bytes may end a row of any length.
    check_stated_size(height_, width_, bytes.size(), has_runs() ? width_ : 8);
  }

  Image read(std::int64_t channels) {
    if (bits_ > 8) return read_colours(channels == 4 ? 4 : 3);
    const Image indices = has_runs() ? read_runs() : read_indices();
    const Palette colours = palette();
    const bool is_grey = std::ranges::all_of(
        colours, [](const auto& rgb) { return rgb[0] == rgb[1] && rgb[1] == rgb[2]; });
    Image image = blank_image(height_, width_, is_grey ? 1 : 3);
    for (auto out = image.pixels.begin(); const std::uint8_t index : indices.pixels)
      out = std::copy_n(colours[index].begin(), image.channels, out);
    return image;
  }

 private:
  using Palette = std::array<std::array<std::uint8_t, 3>, 256>;

  bool has_runs() const { return coding_ == BmpCoding::kRuns8 || coding_ == BmpCoding::kRuns4; }

  bool is_known_coding() const {
    if (has_runs()) return bits_ == (coding_ == BmpCoding::kRuns8 ? 8 : 4);
    if (coding_ == BmpCoding::kMasks) return bits_ == 16 || bits_ == 32;
    return coding_ == BmpCoding::kPlain &&
           (bits_ == 24 || (std::has_single_bit(bits_) && bits_ <= 32));
  }

  std::uint32_t number_at(std::size_t offset, std::size_t size_bytes) const {
    if (offset + size_bytes > bytes_.size())
      fail("at byte {}: cannot decode the BMP: the file is cut short", bytes_.size());
    std::uint32_t value = 0;
    std::memcpy(&value, &bytes_[offset], size_bytes);
    return value;
  }

  // The pixel at `x` of those that start at `offset`. A byte's first one is in its high bits.
  std::uint32_t pixel_at(std::size_t offset, std::int64_t x) const {
    const std::uint32_t word = number_at(offset + x * bits_ / 8, (bits_ + 7) / 8);
    return bits_ >= 8 ? word : word >> (8 - bits_ - x * bits_ % 8) & ((1U << bits_) - 1);
  }

  std::int64_t stored_row(std::int64_t y) const { return is_top_down_ ? y : height_ - 1 - y; }
  std::size_t row_offset(std::int64_t y) const {
    return pixels_offset_ + stored_row(y) * ((width_ * bits_ + 31) / 32 * 4);
  }

  Palette palette() const {
    const bool is_os2 = header_bytes_ == kOs2HeaderBytes;
    const std::uint32_t stated = is_os2 ? 0 : number_at(46, 4);
    const std::size_t count = stated == 0 ? 1U << bits_ : std::min(stated, 1U << bits_);
    Palette colours{};
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t entry = kBmpFileHeaderBytes + header_bytes_ + i * (is_os2 ? 3 : 4);
      for (std::size_t c = 0; c < 3; ++c) colours[i][c] = number_at(entry + 2 - c, 1);
    }
    return colours;
  }

  // For red, green, blue and alpha.
  std::array<std::uint32_t, 4> masks() const {
    if (coding_ == BmpCoding::kMasks)
      return {number_at(54, 4), number_at(58, 4), number_at(62, 4),
              header_bytes_ >= 56 ? number_at(66, 4) : 0};
    if (bits_ == 16) return {0x7C00, 0x03E0, 0x001F, 0};
    return {0xFF0000, 0x00FF00, 0x0000FF, 0};
  }

  Image read_colours(std::int64_t channels) const {
    const std::array<std::uint32_t, 4> fields = masks();
    Image image = blank_image(height_, width_, fields[3] == 0 ? 3 : channels);
    // As in OpenCV, a field's bits become the high ones of a byte.
    std::array<int, 4> shifts{};
    std::ranges::transform(fields, shifts.begin(),
                           [](auto mask) { return std::countl_zero(mask) % 32; });
    auto out = image.pixels.begin();
    for (std::int64_t y = 0; y < height_; ++y) {
      const std::size_t row = row_offset(y);
      for (std::int64_t x = 0; x < width_; ++x) {
        const std::uint32_t pixel = pixel_at(row, x);
        for (std::int64_t c = 0; c < image.channels; ++c)
          *out++ = (pixel & fields[c]) << shifts[c] >> 24;
      }
    }
    return image;
  }

  Image read_indices() const {
    Image indices = blank_image(height_, width_, 1);
    for (std::int64_t y = 0; y < height_; ++y) {
      for (std::int64_t x = 0; x < width_; ++x)
        indices.pixels[indices.offset_of(y, x)] = pixel_at(row_offset(y), x);
    }
    return indices;
  }

  // Each pair of bytes is a count and the pixels to repeat, or a zero and a command.
  Image read_runs() const {
    enum Command : std::uint8_t { kEndOfRow, kEndOfImage, kMove };
    Image indices = blank_image(height_, width_, 1);
    std::int64_t x = 0;
    std::int64_t y = 0;
    const auto put = [&](std::uint32_t index) {
      // Some encoders code a row's padding too.
      if (x < width_) indices.pixels[indices.offset_of(stored_row(y), x++)] = index;
    };
    for (std::size_t at = pixels_offset_; y < height_; at += 2) {
      const std::uint32_t count = number_at(at, 1);
      const std::uint32_t command = number_at(at + 1, 1);
      if (count > 0) {
        for (std::uint32_t i = 0; i < count; ++i) put(pixel_at(at + 1, i % (8 / bits_)));
      } else if (command == kEndOfRow) {
        x = 0;
        ++y;
      } else if (command == kEndOfImage) {
        break;
      } else if (command == kMove) {
        at += 2;
        x += number_at(at, 1);
        y += number_at(at + 1, 1);
      } else {  // So many pixels follow, padded to a pair of bytes.
        for (std::uint32_t i = 0; i < command; ++i) put(pixel_at(at + 2, i));
        at += std::size_t{(command * bits_ + 15) / 16} * 2;
      }
    }
    return indices;
  }

  ByteView bytes_;
  std::size_t pixels_offset_;
  std::uint32_t header_bytes_;
  std::int64_t width_ = 0;
  std::int64_t height_ = 0;
  std::uint32_t bits_ = 0;
  BmpCoding coding_ = BmpCoding::kPlain;
  bool is_top_down_ = false;
};

}  // namespace

bool is_bmp(ByteView bytes) {
  // The last three bytes of the second header's length are zero, which those of a text are not.
  return bytes.size() >= 18 && chars_of(bytes).starts_with("BM") &&
         chars_of(bytes).substr(15, 3) == std::string_view("\0\0\0", 3);
}

Image decode_bmp(ByteView bytes, std::int64_t channels) { return BmpDecoder(bytes).read(channels); }

}  // namespace emmex::data

// The first image of a TIFF file, through the conversion to 8-bit RGBA that OpenCV uses too.

#include <tiffio.h>

#include <array>
#include <cstdio>
#include <memory>

#include "io/data/decode.h"

namespace emmex::data {
namespace {

// A fax spends one bit on a row that repeats the one before.
constexpr std::int64_t kMostPackedPixelsPerByte = 1 << 16;

class TiffDecoder {
 public:
  explicit TiffDecoder(ByteView bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    // One strip may hold the largest image, with four samples of 16 bits.
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMaxImagePixels);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", this, on_read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; },
        on_seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return owner_of(self).bytes_.size(); }, nullptr, nullptr,
        options.get()));
    if (!tiff_) give_up();
  }
  TiffDecoder(const TiffDecoder&) = delete;
  TiffDecoder& operator=(const TiffDecoder&) = delete;

  template <class T>
  T field(std::uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  /// libtiff mirrors the pixels from the file's orientation to the one given, and never transposes.
  Image read(std::int64_t channels, int orientation) {
    const auto height = field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    const auto width = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    check_pixel_count(height, width);
    const bool is_packed = field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE;
    check_stated_size(height, width, bytes_.size(), is_packed ? kMostPackedPixelsPerByte : 8);
    const std::size_t count = std::size_t{height} * width;
    const auto raster = std::make_unique_for_overwrite<std::uint32_t[]>(count);
    message_[0] = '\0';
    if (TIFFReadRGBAImageOriented(tiff_.get(), width, height, raster.get(), orientation, 1) == 0)
      give_up();

    const bool is_grey = field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
    Image image = blank_image(height, width, channels == 4 ? 4 : is_grey ? 1 : 3);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::int64_t c = 0; c < image.channels; ++c)
        image.pixels[i * image.channels + c] = raster[i] >> (8 * c);
    }
    return image;
  }

 private:
  static TiffDecoder& owner_of(void* self) { return *static_cast<TiffDecoder*>(self); }

  [[noreturn]] void give_up() const { fail("cannot decode the TIFF: {}", message_.data()); }

  // The first error is the cause of the others.
  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
    auto& kept = owner_of(self).message_;
    if (kept[0] == '\0') std::vsnprintf(kept.data(), kept.size(), format, arguments);
    return 1;
  }

  // Returning 1 keeps libtiff from printing about tags that it doesn't know.
  static int on_warning(TIFF* /*tiff*/, void* /*self*/, const char* /*module*/,
                        const char* /*format*/, va_list /*arguments*/) {
    return 1;
  }

  static tmsize_t on_read(thandle_t handle, void* out, tmsize_t count) {
    TiffDecoder& self = owner_of(handle);
    if (self.offset_ >= self.bytes_.size()) return 0;
    const std::size_t copied =
        chars_of(self.bytes_).copy(static_cast<char*>(out), count, self.offset_);
    self.offset_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t on_seek(thandle_t handle, toff_t offset, int origin) {
    TiffDecoder& self = owner_of(handle);
    const toff_t base = origin == SEEK_CUR ? self.offset_ : 0;
    return self.offset_ = offset + (origin == SEEK_END ? self.bytes_.size() : base);
  }

  ByteView bytes_;
  toff_t offset_ = 0;
  std::array<char, 256> message_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

bool is_tiff(ByteView bytes) {
  using namespace std::string_view_literals;
  const std::string_view start = chars_of(bytes).substr(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

Image decode_tiff(ByteView bytes, std::int64_t channels, Orientation orientation) {
  TiffDecoder decoder(bytes);
  if (orientation != Orientation::kUpright) return decoder.read(channels, ORIENTATION_TOPLEFT);
  const int stored = decoder.field<std::uint16_t>(TIFFTAG_ORIENTATION);
  return upright(decoder.read(channels, stored), stored);
}

}  // namespace emmex::data

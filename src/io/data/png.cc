// PNG images, through libpng.

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "base/function_ref.h"
#include "io/data/decode.h"

namespace emmex::data {
namespace {

constexpr int kBestDeflateRatio = 1032;

class PngDecoder {
 public:
  explicit PngDecoder(ByteView bytes)
      : bytes_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image read(std::int64_t channels) {
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // We have a limit of our own.
      // Text and colour profiles are never used, and each could unpack to megabytes.
      static constexpr png_byte kUnused[] = "iCCP\0iTXt\0sPLT\0tEXt\0zTXt";
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, kUnused, sizeof(kUnused) / 5);
      png_read_info(png_, info_);
    });
    const std::int64_t height = png_get_image_height(png_, info_);
    const std::int64_t width = png_get_image_width(png_, info_);
    const int pixel_bits = png_get_bit_depth(png_, info_) * png_get_channels(png_, info_);
    check_stated_size(height, width, bytes_.size(), 8 * kBestDeflateRatio / pixel_bits);
    const bool has_colour = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    const bool has_alpha =
        channels == 4 && ((png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                          png_get_valid(png_, info_, PNG_INFO_tRNS) != 0);
    Image image = blank_image(height, width, has_alpha ? 4 : has_colour && channels != 1 ? 3 : 1);
    guarded([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      has_alpha ? png_set_gray_to_rgb(png_) : png_set_strip_alpha(png_);
      // OpenCV leaves this to libpng too, whose result follows the file's gamma.
      if (has_colour && channels == 1)
        png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (std::int64_t row = 0; row < passes * image.height; ++row) {
        png_read_row(png_, &image.pixels[image.offset_of(row % image.height, 0)], nullptr);
      }
      png_read_end(png_, info_);
    });
    return image;
  }

  ByteView exif() const {
    png_uint_32 size = 0;
    png_bytep content = nullptr;
    png_get_eXIf_1(png_, info_, &size, &content);
    return std::as_bytes(std::span(content, size));
  }

 private:
  // libpng reports errors by a jump, so `calls` may own nothing that has a destructor.
  void guarded(FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {  // NOLINT(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
      fail("at byte {}: cannot decode the PNG: {}", offset_, message_.data());
    }
    calls();
  }

  [[noreturn]] static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  // Warnings concern chunks that don't hold pixels.
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void on_read(png_structp png, png_bytep out, std::size_t count) {
    PngDecoder& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    if (count > self.bytes_.size() - self.offset_) png_error(png, "the file is cut short");
    std::memcpy(out, self.bytes_.data() + self.offset_, count);
    self.offset_ += count;
  }

  ByteView bytes_;
  std::size_t offset_ = 0;
  std::array<char, 256> message_{};
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool is_png(ByteView bytes) { return chars_of(bytes).starts_with("\x89PNG\r\n\x1A\n"); }

Image decode_png(ByteView bytes, std::int64_t channels, Orientation orientation) {
  PngDecoder decoder(bytes);
  Image image = decoder.read(channels);
  if (orientation != Orientation::kUpright) return image;
  return upright(std::move(image), orientation_in(decoder.exif()));
}

}  // namespace emmex::data

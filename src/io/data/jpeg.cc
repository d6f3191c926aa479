// JPEG images, through libjpeg.

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

#include "base/function_ref.h"
#include "io/data/decode.h"

// These need <cstdio> before them, and each other in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace emmex::data {
namespace {

// Each scan of a progressive image costs a pass over all of it. Encoders write about ten.
constexpr int kMaxScans = 500;
// Huffman coding spends at least a bit on a block of 8x8, and subsampling can widen that fourfold.
constexpr int kMostPixelsPerByte = 8 * 64 * 4;
constexpr int kExifMarker = JPEG_APP0 + 1;

class JpegDecoder {
 public:
  explicit JpegDecoder(ByteView bytes) : bytes_(bytes) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  void read_header(bool as_grey) {
    guarded([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_save_markers(&info_, kExifMarker, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    });
    if (info_.arith_code != FALSE) {  // A few bytes of it can stand for any size.
      fail(ErrorKind::kNotImplemented, "JPEG with arithmetic coding is not supported");
    }
    check_stated_size(info_.image_height, info_.image_width, bytes_.size(), kMostPixelsPerByte);
    check_pixel_count(info_.image_height, info_.image_width);
    if (info_.num_components == 2 || info_.num_components > 4) {
      fail(ErrorKind::kNotImplemented, "JPEG with {} channels is not supported",
           info_.num_components);
    }
    if (as_grey && info_.jpeg_color_space == JCS_YCbCr) info_.out_color_space = JCS_GRAYSCALE;
    info_.progress = &progress_;
  }

  Rect whole() const { return {0, 0, info_.image_height, info_.image_width}; }

  /// Returns 1, 3 or, for CMYK, 4 channels. Nothing below the rectangle is looked at.
  Image read(const Excerpt& excerpt) {
    Rect rect = excerpt.rect;
    // These are the scales that have vector code.
    std::int64_t divisor = 8;
    while (divisor > 1 && (rect.height / divisor < excerpt.least_height ||
                           rect.width / divisor < excerpt.least_width)) {
      divisor /= 2;
    }
    rect = {rect.top / divisor, rect.left / divisor, rect.height / divisor, rect.width / divisor};
    info_.scale_num = 1;
    info_.scale_denom = divisor;
    // libjpeg widens these to whole blocks.
    JDIMENSION left = rect.left;
    JDIMENSION width = rect.width;
    guarded([&] {
      jpeg_start_decompress(&info_);
      if (width < info_.output_width) jpeg_crop_scanline(&info_, &left, &width);
      if (rect.top > 0) jpeg_skip_scanlines(&info_, rect.top);
    });
    if (lacks_end_marker_ && lacks_scans())
      fail("at byte {}: cannot decode the JPEG: it ends before its last scan", bytes_.size());
    Image image = blank_image(rect.height, rect.width, info_.output_components);
    std::vector<std::uint8_t> wider(width == rect.width ? 0 : width * image.channels);
    guarded([&] {
      for (std::int64_t y = 0; y < rect.height; ++y) {
        std::uint8_t* const target = &image.pixels[image.offset_of(y, 0)];
        JSAMPROW row = wider.empty() ? target : wider.data();
        jpeg_read_scanlines(&info_, &row, 1);
        if (row == target) continue;
        std::copy_n(row + (rect.left - left) * image.channels, rect.width * image.channels, target);
      }
    });
    return image;
  }

  int orientation(Orientation rule) const {
    constexpr std::string_view kHeader("Exif\0\0", 6);
    const std::string_view start = chars_of(bytes_);
    const bool is_jfif = start.starts_with("\xFF\xD8\xFF\xE0") && start.substr(6, 4) == "JFIF";
    if (rule == Orientation::kAsStored || (rule == Orientation::kAsImdecode && is_jfif)) return 1;
    for (auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const ByteView content = std::as_bytes(std::span(marker->data, marker->data_length));
      if (chars_of(content).starts_with(kHeader))
        return orientation_in(content.subspan(kHeader.size()));
      if (rule != Orientation::kUpright) break;
    }
    return 1;
  }

 private:
  // libjpeg has read all of a file with several scans before it returns a row.
  bool lacks_scans() const {
    for (int i = 0; i < info_.num_components; ++i) {
      if (info_.comp_info[i].quant_table == nullptr) return true;
      if (info_.coef_bits != nullptr && std::ranges::count(info_.coef_bits[i], 0) < DCTSIZE2)
        return true;
    }
    return false;
  }

  // libjpeg reports errors by a jump, so `calls` may own nothing that has a destructor.
  void guarded(FunctionRef<void()> calls) {
    if (setjmp(escape_) == 0) {  // NOLINT(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
      calls();
      return;
    }
    if (info_.input_scan_number > kMaxScans) fail("the JPEG has more than {} scans", kMaxScans);
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    const bool is_inside = info_.src != nullptr && !lacks_end_marker_;
    fail("at byte {}: cannot decode the JPEG: {}",
         bytes_.size() - (is_inside ? info_.src->bytes_in_buffer : 0), message.data());
  }

  static JpegDecoder& owner_of(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  [[noreturn]] static void give_up(j_common_ptr info) {
    std::longjmp(owner_of(info).escape_,
                 1);  // NOLINT(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
  }

  static void on_message(j_common_ptr info, int /*level*/) {
    const int code = info->err->msg_code;
    // libjpeg supplies the marker, and warns again if pixels are missing too.
    if (code == JWRN_JPEG_EOF) owner_of(info).lacks_end_marker_ = true;
    // After these warnings libjpeg would go on and make up the pixels.
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
      give_up(info);
  }

  static void on_progress(j_common_ptr info) {
    if (owner_of(info).info_.input_scan_number > kMaxScans) give_up(info);
  }

  ByteView bytes_;
  bool lacks_end_marker_ = false;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{on_progress, 0, 0, 0, 0};
  std::jmp_buf escape_{};
};

// JPEG files hold CMYK inverted, as Photoshop wrote it: 255 is no ink. The rounding is OpenCV's.
Image cmyk_to_rgb(const Image& cmyk) {
  Image rgb = blank_image(cmyk.height, cmyk.width, 3);
  for (std::int64_t i = 0; i < cmyk.height * cmyk.width; ++i) {
    const std::uint8_t* inks = &cmyk.pixels[4 * i];
    for (int channel = 0; channel < 3; ++channel) {
      rgb.pixels[3 * i + channel] = inks[3] - (255 - inks[channel]) * inks[3] / 256;
    }
  }
  return rgb;
}

}  // namespace

bool is_jpeg(ByteView bytes) { return chars_of(bytes).starts_with("\xFF\xD8\xFF"); }

Image decode_jpeg(ByteView bytes, bool as_grey, Chooser choose, Orientation orientation) {
  JpegDecoder decoder(bytes);
  decoder.read_header(as_grey);
  const Rect whole = decoder.whole();
  const int stored = decoder.orientation(orientation);
  const bool is_turned = stored != 1;
  Image image = decoder.read(is_turned ? all_of(whole.height, whole.width)
                                       : choose(whole.height, whole.width));
  if (image.channels == 4) image = cmyk_to_rgb(image);
  if (!is_turned) return image;
  return excerpt_of(upright(std::move(image), stored), choose);
}

}  // namespace emmex::data

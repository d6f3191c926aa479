// Decoding and resampling images.

#include "io/data/decode.h"
#include "unit/io/data/jpeg_samples.h"

namespace emmex::data {
namespace {

using samples::exif_with;
using samples::jpeg_file;
using samples::png_chunk;
using samples::png_file;
using scratch::big_endian;
using scratch::error_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Pixels = std::vector<std::uint8_t>;

Image decode(const std::string& file) { return decode_image(bytes_of(file)); }

TEST(Png, EveryColourTypeBecomesGreyOrRgb) {
  const struct {
    const char* why;
    samples::Png png;
    Pixels want;
  } cases[] = {
      {"grey", {1, 2, {7, 200}}, {7, 200}},
      {"one bit a pixel", {1, 2, {0x40}, samples::kGrey, 1}, {0, 255}},
      {"16 bits keep the high byte", {1, 2, {7, 255, 200, 1}, samples::kGrey, 16}, {7, 200}},
      {"alpha is dropped", {1, 2, {7, 0, 200, 9}, samples::kGreyAlpha}, {7, 200}},
      {"colour", {1, 2, {1, 2, 3, 4, 5, 6}, samples::kRgb}, {1, 2, 3, 4, 5, 6}},
      {"colour and alpha", {1, 2, {1, 2, 3, 0, 4, 5, 6, 9}, samples::kRgba}, {1, 2, 3, 4, 5, 6}},
      {"a palette with a clear entry",
       {1,
        2,
        {1, 0},
        samples::kPalette,
        8,
        png_chunk("PLTE", "\4\5\6\1\2\3") + png_chunk("tRNS", "\1")},
       {1, 2, 3, 4, 5, 6}},
  };
  for (const auto& c : cases) EXPECT_EQ(decode(png_file(c.png)).pixels, c.want) << c.why;
}

TEST(Jpeg, EveryColourSpaceBecomesGreyOrRgb) {
  const struct {
    const char* why;
    std::string file;
    Pixels want;
  } cases[] = {
      {"grey", jpeg_file(JCS_GRAYSCALE, {90}), {90}},
      {"colour", jpeg_file(JCS_RGB, {200, 100, 50}), {200, 100, 50}},
      {"progressive", jpeg_file(JCS_RGB, {200, 100, 50}, true), {200, 100, 50}},
      {"inverted CMYK", jpeg_file(JCS_CMYK, {200, 100, 50, 51}), {40, 20, 10}},
  };
  for (const auto& c : cases) {
    const Image image = decode(c.file);
    ASSERT_EQ((Shape{image.height, image.width, image.channels}),
              (Shape{16, 24, std::ssize(c.want)}));
    for (std::size_t i = 0; i < image.pixels.size(); ++i) {
      // The conversion to luma and chroma rounds.
      ASSERT_NEAR(image.pixels[i], c.want[i % c.want.size()], 1) << c.why;
    }
  }
}

TEST(Images, AreTurnedUpright) {
  const Pixels want[] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                         {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                         {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Image image = decode(
        png_file({2, 3, want[0], samples::kGrey, 8, png_chunk("eXIf", exif_with(orientation))}));
    EXPECT_EQ(image.pixels, want[orientation - 1]) << orientation;
    EXPECT_EQ(image.width, orientation < 5 ? 3 : 2) << orientation;
  }
  const std::string exif = std::string("Exif\0\0", 6) + exif_with(6);
  const std::string segment = big_endian(0xFFE1'0002 + exif.size()) + exif;
  EXPECT_EQ(decode(jpeg_file(JCS_GRAYSCALE, {90}).insert(2, segment)).width, 16);
}

TEST(Images, ATruncatedFileIsAnError) {
  for (const std::string& file : {png_file({2, 2, {1, 2, 3, 4}}), jpeg_file(JCS_RGB, {9, 99, 199}),
                                  jpeg_file(JCS_RGB, {9, 99, 199}, true)}) {
    for (std::size_t size = 8; size < file.size() - 2; ++size) {
      ASSERT_THAT(error_of([&] { decode(file.substr(0, size)); }), HasSubstr("at byte")) << size;
    }
  }
}

TEST(Jpeg, NeedsNoEndMarker) {
  for (const bool is_progressive : {false, true}) {
    const std::string file = jpeg_file(JCS_RGB, {9, 99, 199}, is_progressive);
    EXPECT_EQ(decode(file.substr(0, file.size() - 2)).pixels, decode(file).pixels);
  }
}

TEST(Bmp, ReadsEachCoding) {
  const std::string greys("\0\0\0\0\x0A\x0A\x0A\0\x14\x14\x14\0", 12);
  const struct {
    const char* why;
    samples::Bmp bmp;
    Pixels want;
  } cases[] = {
      {"the last row comes first", {2, 1, 24, {3, 2, 1, 0, 6, 5, 4, 0}}, {4, 5, 6, 1, 2, 3}},
      {"unless the height is negative", {-2, 1, 32, {3, 2, 1, 9, 6, 5, 4, 9}}, {1, 2, 3, 4, 5, 6}},
      {"five bits a channel", {1, 1, 16, {0x43, 0x04, 0, 0}}, {8, 16, 24}},
      {"masks",
       {1, 1, 16, {0x43, 0x08, 0, 0}, 3, scratch::packed({0xF800, 0x7E0, 0x1F})},
       {8, 8, 24}},
      {"four bits a pixel", {1, 3, 4, {0x21, 0x20, 0, 0}, 0, greys}, {20, 10, 20}},
      {"a run and a move",
       {2, 3, 8, {2, 1, 0, 2, 0, 1, 1, 2, 0, 1}, 1, greys},
       {0, 0, 20, 10, 10, 0}},
      {"runs of two pixels in turn",
       {1, 6, 4, {3, 0x12, 0, 3, 0x21, 0x10, 0, 0}, 2, greys},
       {10, 20, 10, 20, 10, 10}},
  };
  for (const auto& c : cases) EXPECT_EQ(decode(samples::bmp_file(c.bmp)).pixels, c.want) << c.why;
  EXPECT_THAT(error_of([] { decode(samples::bmp_file({2, 2, 24, {1, 2, 3}})); }),
              HasSubstr("cut short"));
}

TEST(Tiff, IsTurnedUprightOrMirroredAsInMxnet) {
  const std::string file = samples::tiff_file(2, 3, {1, 2, 3, 4, 5, 6}, 6);
  EXPECT_THAT(decode(file).pixels, ElementsAre(4, 1, 5, 2, 6, 3));
  EXPECT_THAT(decode_image(bytes_of(file), 1, Orientation::kAsImdecode).pixels,
              ElementsAre(3, 2, 1, 6, 5, 4));
  EXPECT_THAT(error_of([&] { decode(file.substr(0, file.size() - 1)); }),
              HasSubstr("cannot decode the TIFF"));
}

TEST(Images, ASizeThatTheFileCannotHoldIsRefused) {
  std::string jpeg = jpeg_file(JCS_GRAYSCALE, {90});
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(10000 << 16 | 10000));
  for (const std::string& file :
       {png_file({1, 100'000'000, {0}}), jpeg, samples::bmp_file({10000, 10000, 24, {0}}),
        samples::tiff_file(10000, 10000, {0})}) {
    EXPECT_THAT(error_of([&] { decode(file); }), HasSubstr("bytes cannot hold"));
  }
}

TEST(Images, HaveAtMost2To27Pixels) {
  const std::string padding = png_chunk("paDd", std::string(1 << 18, ' '));
  EXPECT_THAT(
      error_of([&] { decode(png_file({1, (1 << 27) + 1, {0}, samples::kGrey, 8, padding})); }),
      HasSubstr("1 to 134217728 pixels"));
}

TEST(Images, ResizeBetweenPixelCentres) {
  EXPECT_THAT(resized({1, 2, 1, {0, 100}}, 1, 4).pixels, ElementsAre(0, 25, 75, 100));
  EXPECT_THAT(resized({2, 2, 1, {0, 100, 20, 40}}, 1, 1).pixels, ElementsAre(40));
  EXPECT_THAT(resized({2, 1, 3, {0, 10, 20, 100, 110, 120}}, 1, 1).pixels, ElementsAre(50, 60, 70));
}

TEST(Images, ChangeChannels) {
  EXPECT_THAT(with_channels({1, 2, 3, {255, 0, 0, 0, 255, 0}}, 1).pixels, ElementsAre(76, 150));
  EXPECT_THAT(with_channels({1, 1, 1, {7}}, 3).pixels, ElementsAre(7, 7, 7));
}

}  // namespace
}  // namespace emmex::data

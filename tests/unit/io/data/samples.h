#pragma once

// Small data sets and image files, made without the code that reads them.

#include <random>

#include "io/data/labeled_images.h"
#include "unit/io/formats/scratch.h"

namespace emmex::samples {

using scratch::big_endian;

inline constexpr int kClassCount = 3;

/// Grey noise with one bright band of rows, whose position is the class.
inline data::LabeledImages bands(int count, int size, unsigned seed) {
  std::mt19937 generator(seed);
  data::LabeledImages images{{1, size, size}};
  for (int image = 0; image < count; ++image) {
    images.labels.push_back(image % kClassCount);
    for (int pixel = 0; pixel < size * size; ++pixel) {
      const bool is_bright = pixel / size * kClassCount / size == images.labels.back();
      images.pixels.push_back(generator() % 100 + (is_bright ? 150 : 0));
    }
  }
  return images;
}

inline data::Splits band_dataset(int train_count = 50, int size = 16) {
  return {bands(train_count, size, 1), bands(21, size, 2)};
}

inline std::string idx_file(const Shape& shape, const std::vector<std::uint8_t>& values) {
  std::string file = big_endian(0x800 + shape.rank());
  for (const std::int64_t dimension : shape) file += big_endian(dimension);
  return file.append(values.begin(), values.end());
}

inline void write_mnist(const scratch::Folder& folder, const data::Splits& dataset) {
  for (const auto& [part, images] :
       {std::pair("train", &dataset.train), std::pair("t10k", &dataset.test)}) {
    folder.write(text("{}-images-idx3-ubyte", part),
                 idx_file(images->image_shape.with(0, images->size()), images->pixels));
    folder.write(text("{}-labels-idx1-ubyte", part),
                 idx_file({images->size()}, {images->labels.begin(), images->labels.end()}));
  }
}

inline std::uint32_t crc_of(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
  }
  return ~crc;
}

/// One uncompressed deflate block, of less than 64 KiB.
inline std::string stored_block(const std::string& content) {
  const auto size = static_cast<std::uint16_t>(content.size());
  return '\1' + scratch::packed({size, static_cast<std::uint16_t>(~size)}) + content;
}

inline std::string gzipped(const std::string& content) {
  return std::string("\x1f\x8b\x08\0\0\0\0\0\0\3", 10) + stored_block(content) +
         scratch::packed({crc_of(content), static_cast<std::uint32_t>(content.size())});
}

inline std::string png_chunk(const std::string& type, const std::string& content) {
  return big_endian(content.size()) + type + content + big_endian(crc_of(type + content));
}

enum PngColour : char { kGrey = 0, kRgb = 2, kPalette = 3, kGreyAlpha = 4, kRgba = 6 };

struct Png {
  std::uint32_t height;
  std::uint32_t width;
  /// The rows, one after the other.
  std::vector<std::uint8_t> samples;
  PngColour colour = kGrey;
  char bit_depth = 8;
  std::string more_chunks{};
};

inline std::string png_file(const Png& png) {
  std::string rows;
  for (std::size_t i = 0; i < png.samples.size(); ++i) {
    if (i % (png.samples.size() / png.height) == 0) rows += '\0';  // No filter.
    rows += static_cast<char>(png.samples[i]);
  }
  std::uint32_t sum = 1;
  std::uint32_t sum_of_sums = 0;
  for (const unsigned char byte : rows) {
    sum = (sum + byte) % 65521;
    sum_of_sums = (sum_of_sums + sum) % 65521;
  }
  return "\x89PNG\r\n\x1A\n" +
         png_chunk("IHDR", big_endian(png.width) + big_endian(png.height) +
                               std::string{png.bit_depth, png.colour, 0, 0, 0}) +
         png.more_chunks +
         png_chunk("IDAT", "\x78\x01" + stored_block(rows) + big_endian(sum_of_sums << 16 | sum)) +
         png_chunk("IEND", "");
}

struct Bmp {
  std::int32_t height;
  std::int32_t width;
  std::int32_t bits;
  std::vector<std::uint8_t> content;
  std::int32_t compression = 0;
  /// A palette, or masks.
  std::string table{};
};

inline std::string bmp_file(const Bmp& bmp) {
  const auto table_bytes = static_cast<std::int32_t>(bmp.table.size());
  std::string file =
      "BM" + scratch::packed({0, 0, 54 + table_bytes, 40, bmp.width, bmp.height, bmp.bits << 16 | 1,
                              bmp.compression, 0, 0, 0, table_bytes / 4, 0});
  return file.append(bmp.table).append(bmp.content.begin(), bmp.content.end());
}

/// Grey, in one uncompressed strip.
inline std::string tiff_file(int height, int width, const std::vector<std::uint8_t>& pixels,
                             int orientation = 1) {
  constexpr int kLong = 4 << 16;
  const std::pair<int, int> fields[] = {
      {256, width},       {257, height},        {258, 8}, {262, 1}, {273, 98},
      {274, orientation}, {279, height * width}};
  std::string file = scratch::packed<std::uint16_t>({0x4949, 42, 8, 0, 7});
  for (const auto& [tag, value] : fields) file += scratch::packed({kLong | tag, 1, value});
  return file.append(4, '\0').append(pixels.begin(), pixels.end());
}

}  // namespace emmex::samples

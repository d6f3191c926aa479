#pragma once

// Small JPEG files for the tests.

#include "unit/io/data/samples.h"

// This needs <cstdio> before it.
#include <jpeglib.h>

namespace emmex::samples {

inline std::string exif_with(std::uint32_t orientation) {
  return "MM" + scratch::packed<char>({0, 42}) + big_endian(8) + scratch::packed<char>({0, 1}) +
         big_endian(0x0112'0003) + big_endian(1) + big_endian(orientation << 16) + big_endian(0);
}

// An image of one colour, 16 high and 24 wide.
inline std::string jpeg_file(J_COLOR_SPACE space, const std::vector<std::uint8_t>& colour,
                             bool is_progressive = false) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  std::vector<std::uint8_t> storage(1 << 14);
  unsigned char* buffer = storage.data();
  unsigned long size = storage.size();
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_height = 16;
  info.image_width = 24;
  info.input_components = static_cast<int>(colour.size());
  info.in_color_space = space;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  if (is_progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  std::vector<std::uint8_t> row;
  for (JDIMENSION x = 0; x < info.image_width; ++x)
    row.insert(row.end(), colour.begin(), colour.end());
  for (JSAMPROW start = row.data(); info.next_scanline < info.image_height;) {
    jpeg_write_scanlines(&info, &start, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return {buffer, buffer + size};
}

}  // namespace emmex::samples

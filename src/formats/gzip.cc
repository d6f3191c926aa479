#include "formats/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <memory>

namespace emmex::formats {

bool is_gzip(ByteView bytes) { return chars_of(bytes).starts_with("\x1f\x8b"); }

Bytes gunzip(ByteView bytes) {
  constexpr std::size_t kChunkBytes = 1 << 18;
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

  Bytes content;
  std::size_t offset = 0;
  while (true) {
    const std::size_t offered = std::min(bytes.size() - offset, kChunkBytes);
    // zlib only reads its input, but declares that only on request.
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(bytes.data() + offset));
    stream.avail_in = static_cast<uInt>(offered);
    content.resize(content.size() + kChunkBytes);
    stream.next_out = reinterpret_cast<Bytef*>(&content[content.size() - kChunkBytes]);
    stream.avail_out = kChunkBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    content.resize(content.size() - stream.avail_out);
    offset += offered - stream.avail_in;

    if (status == Z_STREAM_END) {
      if (!is_gzip(bytes.subspan(offset))) return content;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      fail("at byte {}: the gzip data is {}", offset,
           stream.msg != nullptr ? text("damaged: {}", stream.msg) : "cut short");
    }
  }
}

}  // namespace emmex::formats

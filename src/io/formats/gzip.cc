#include "io/formats/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/function_ref.h"
#include "io/formats/unpacking.h"

namespace emmex::formats {
namespace {

// Gives `take` each piece of the content, and the count of packed bytes that have been read.
void inflate_all(ByteView bytes, FunctionRef<void(ByteView piece, std::size_t used_bytes)> take) {
  constexpr std::size_t kChunkBytes = 1 << 16;
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

  Bytes chunk(kChunkBytes);
  std::size_t offset = 0;
  while (true) {
    const std::size_t offered = std::min(bytes.size() - offset, kChunkBytes);
    // zlib only reads its input, but declares that only on request.
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(bytes.data() + offset));
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = kChunkBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    offset += offered - stream.avail_in;
    take(ByteView(chunk).first(kChunkBytes - stream.avail_out), offset);
    if (status == Z_STREAM_END) {
      if (!is_gzip(bytes.subspan(offset))) return;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      fail("at byte {}: the gzip data is {}", offset,
           stream.msg != nullptr ? text("damaged: {}", stream.msg) : "cut short");
    }
  }
}

// The format states no size that could be trusted, so this counts, and keeps nothing.
std::size_t checked_size(ByteView bytes) {
  const std::uint64_t limit_bytes = most_unpacked_bytes(bytes.size());
  std::size_t size_bytes = 0;
  inflate_all(bytes, [&](ByteView piece, std::size_t /*used_bytes*/) {
    size_bytes += piece.size();
    if (size_bytes > limit_bytes) {
      fail("it unpacks to more than {} bytes, the limit for a file of {}; unpack it first",
           limit_bytes, bytes.size());
    }
  });
  return size_bytes;
}

}  // namespace

bool is_gzip(ByteView bytes) { return chars_of(bytes).starts_with("\x1f\x8b"); }

Bytes gunzip(ByteView bytes) {
  constexpr std::size_t kUncheckedBytes = 1 << 24;
  Bytes content;
  bool is_checked = false;
  inflate_all(bytes, [&](ByteView piece, std::size_t used_bytes) {
    // Ordinary data never gets here, and so is unpacked only once.
    if (!is_checked && content.size() > kUncheckedBytes + kMostUnpackedRatio * used_bytes) {
      content.reserve(checked_size(bytes));
      is_checked = true;
    }
    content.insert(content.end(), piece.begin(), piece.end());
  });
  return content;
}

}  // namespace emmex::formats

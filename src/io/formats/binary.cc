// Bounds-checked reads of binary files, and copies between their bytes and arrays.

#include "io/formats/binary.h"

#include <algorithm>
#include <bit>

namespace emmex::formats {

static_assert(std::endian::native == std::endian::little, "the files are little-endian");

ByteView ByteReader::take(std::uint64_t count, std::string_view what) {
  field_offset_ = offset_;
  if (count > remaining()) {
    reject(text("the file is cut short: {} needs {} bytes, but {} are left", what, count,
                remaining()));
  }
  offset_ += count;
  return bytes_.subspan(field_offset_, count);
}

ByteView ByteReader::take_elements(const Shape& shape, DType dtype) {
  // Zeros count as ones here, so that no stride of an empty array overflows either.
  auto size_bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t dimension : shape) {
    if (dimension < 0 ||
        __builtin_mul_overflow(size_bytes, dimension == 0 ? 1 : dimension, &size_bytes)) {
      field_offset_ = offset_;
      reject(text("no array can have the shape {}", shape));
    }
  }
  return take(shape.size() == 0 ? 0 : size_bytes, text("{} data of shape {}", dtype, shape));
}

void ByteReader::reject(std::string_view cause, ErrorKind kind) const {
  fail(kind, "at byte {}: {}", field_offset_, cause);
}

void ByteReader::finish() {
  field_offset_ = offset_;
  if (remaining() > 0) reject(text("{} more bytes follow the end of the data", remaining()));
}

NDArray array_of(const Shape& shape, DType dtype, ByteView elements) {
  if (dtype != DType::kBool) return NDArray::from_bytes(shape, dtype, elements);
  // Kernels rely on a bool being 0 or 1.
  Bytes flags(elements.size());
  std::ranges::transform(elements, flags.begin(),
                         [](std::byte flag) { return std::min(flag, std::byte{1}); });
  return NDArray::from_bytes(shape, dtype, flags);
}

void append_text(Bytes& bytes, std::string_view text) {
  const ByteView view = bytes_of(text);
  bytes.insert(bytes.end(), view.begin(), view.end());
}

void append_elements(Bytes& bytes, const NDArray& array) {
  bytes.resize(bytes.size() + array.size_bytes());
  array.read_bytes(std::span(bytes).last(array.size_bytes()));
}

}  // namespace emmex::formats

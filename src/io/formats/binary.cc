// Bounds-checked reads of binary files, and copies between their bytes and arrays.

#include "io/formats/binary.h"

#include <algorithm>
#include <bit>

#include "array/sparse/entries.h"
#include "engine/engine.h"

namespace emmex::formats {

static_assert(std::endian::native == std::endian::little, "the files are little-endian");

constexpr std::size_t kBufferBytes = 64 << 10;

void ByteReader::skip(std::uint64_t count, std::string_view what) {
  field_offset_ = offset_;
  if (count > remaining()) {
    reject(text("the file is cut short: {} needs {} bytes, but {} are left", what, count,
                remaining()));
  }
  offset_ += count;
}

void ByteReader::skip_elements(const Shape& shape, DType dtype) {
  // Zeros count as ones here, so that no stride of an empty array overflows either.
  auto size_bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t dimension : shape) {
    if (dimension < 0 ||
        __builtin_mul_overflow(size_bytes, dimension == 0 ? 1 : dimension, &size_bytes)) {
      field_offset_ = offset_;
      reject(text("no array can have the shape {}", shape));
    }
  }
  const std::size_t count = shape.size() == 0 ? 0 : size_bytes;
  skip(count, count > remaining() ? text("{} data of shape {}", dtype, shape) : "");
}

void ByteReader::read_field(std::span<std::byte> target) const {
  const std::span chars(reinterpret_cast<char*>(target.data()), target.size());
  if (file_->read_at(field_offset_, chars) < chars.size()) reject("the file shrank as it was read");
}

ByteView ByteReader::field() {
  const std::size_t count = offset_ - field_offset_;
  if (offset_ > first_offset_ + bytes_.size()) {
    buffer_.resize(std::max(count, std::min(kBufferBytes, size_ - field_offset_)));
    read_field(buffer_);
    bytes_ = buffer_;
    first_offset_ = field_offset_;
  }
  return bytes_.subspan(field_offset_ - first_offset_, count);
}

ByteView ByteReader::take(std::uint64_t count, std::string_view what) {
  skip(count, what);
  return field();
}

ByteView ByteReader::take_elements(const Shape& shape, DType dtype) {
  skip_elements(shape, dtype);
  return field();
}

NDArray ByteReader::take_array(const Shape& shape, DType dtype) {
  skip_elements(shape, dtype);
  if (file_ == nullptr || dtype == DType::kBool || offset_ - field_offset_ < kBufferBytes)
    return array_of(shape, dtype, field());
  NDArray array = NDArray::empty(shape, dtype);
  engine::run_now({{}, {region_of(array)}}, [&](const engine::Access& access) {
    read_field({access.writes[0].data(), array.size_bytes()});
  });
  return array;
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

void write_elements(ByteSink sink, const NDArray& array) {
  const NDArray dense = sparse::converted(array, Storage::kDense);
  engine::run_now({{region_of(dense)}, {}}, [&](const engine::Access& access) {
    sink({access.reads[0].data(), dense.size_bytes()});
  });
}

void append_elements(Bytes& bytes, const NDArray& array) {
  write_elements([&](ByteView more) { bytes.insert(bytes.end(), more.begin(), more.end()); },
                 array);
}

}  // namespace emmex::formats

#pragma once

// Reads and appends the little-endian fields of binary files.

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/file.h"
#include "emmex/ndarray.h"

namespace emmex::formats {

/// The most axes that an array in a file may have.
inline constexpr int kMaxRank = 64;

/// Reads a file's bytes in order. Each error names the offset and `what` was being read.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : bytes_(bytes) {}

  std::size_t remaining() const { return bytes_.size() - offset_; }

  ByteView take(std::uint64_t count, std::string_view what);
  /// The bytes of a dense array.
  ByteView take_elements(const Shape& shape, DType dtype);
  /// A little-endian number.
  template <class T>
  T read(std::string_view what) {
    T value;
    std::memcpy(&value, take(sizeof(T), what).data(), sizeof(T));
    return value;
  }

  /// Throws for the field that was read last.
  [[noreturn]] void reject(std::string_view cause, ErrorKind kind = ErrorKind::kGeneral) const;
  /// Throws if bytes are left.
  void finish();

 private:
  ByteView bytes_;
  std::size_t offset_ = 0;
  std::size_t field_offset_ = 0;
};

/// Copies a file's elements into a new array.
NDArray array_of(const Shape& shape, DType dtype, ByteView elements);

/// Appends a little-endian number.
template <class T>
void append_number(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof(T));
  std::memcpy(bytes.data() + bytes.size() - sizeof(T), &value, sizeof(T));
}
void append_text(Bytes& bytes, std::string_view text);
/// Waits for an array's elements and appends them.
void append_elements(Bytes& bytes, const NDArray& array);

}  // namespace emmex::formats

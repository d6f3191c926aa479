#pragma once

// Reads and appends the little-endian fields of binary files.

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/file.h"
#include "base/function_ref.h"
#include "base/stream.h"
#include "emmex/ndarray.h"

namespace emmex::formats {

/// The most axes that an array in a file may have.
inline constexpr int kMaxRank = 64;

/// Reads a file's bytes in order. Each error names the offset and `what` was being read.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : bytes_(bytes), size_(bytes.size()) {}
  /// Holds only a part of the file at a time, so what it returns lasts until its next call.
  explicit ByteReader(const InputFile& file) : size_(file.size_bytes()), file_(&file) {}

  std::size_t remaining() const { return size_ - offset_; }

  ByteView take(std::uint64_t count, std::string_view what);
  /// The bytes of a dense array.
  ByteView take_elements(const Shape& shape, DType dtype);
  /// The same as a new array.
  NDArray take_array(const Shape& shape, DType dtype);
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
  void skip(std::uint64_t count, std::string_view what);
  void skip_elements(const Shape& shape, DType dtype);
  /// The bytes that were skipped last.
  ByteView field();
  void read_field(std::span<std::byte> target) const;

  // Those from first_offset_ on.
  ByteView bytes_;
  std::size_t first_offset_ = 0;
  std::size_t size_;
  const InputFile* file_ = nullptr;
  Bytes buffer_;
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
/// Takes the bytes of a file, piece by piece.
using ByteSink = FunctionRef<void(ByteView)>;
/// Waits for an array's elements and passes them on, for the sink to copy.
void write_elements(ByteSink sink, const NDArray& array);
/// Waits for an array's elements and appends them.
void append_elements(Bytes& bytes, const NDArray& array);

}  // namespace emmex::formats

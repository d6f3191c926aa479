#pragma once

// The wire format of Protocol Buffers.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace emmex::onnx {

enum class WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

/// One field of a message. Reading it as another type than it has throws.
struct Field {
  std::uint64_t number = 0;
  WireType type = WireType::kVarint;
  std::uint64_t varint = 0;
  /// Points into the message; empty for a varint.
  ByteView content{};

  std::int64_t integer() const;
  float real() const;
  ByteView bytes() const;
  std::string string() const { return std::string(chars_of(bytes())); }
  /// The items of a repeated field, which may be packed.
  void append_to(std::vector<std::int64_t>& integers) const;
  void append_to(std::vector<double>& floats) const;
};

class FieldReader {
 public:
  explicit FieldReader(ByteView message) : rest_(message) {}

  std::optional<Field> next();

 private:
  ByteView rest_;
};

class MessageWriter {
 public:
  MessageWriter& integer(int number, std::int64_t value);
  MessageWriter& real(int number, float value);
  MessageWriter& string(int number, std::string_view value);
  MessageWriter& message(int number, const MessageWriter& inner);
  /// Starts a field of that many bytes, which the caller appends.
  Bytes& start_bytes(int number, std::size_t size_bytes);

  Bytes take() { return std::move(bytes_); }

 private:
  void append_varint(std::uint64_t value);
  void append_tag(int number, WireType type);

  Bytes bytes_;
};

}  // namespace emmex::onnx

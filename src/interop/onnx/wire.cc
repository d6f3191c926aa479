#include "interop/onnx/wire.h"

#include <cstring>

#include "io/formats/binary.h"

namespace emmex::onnx {
namespace {

ByteView take(ByteView& rest, std::uint64_t count) {
  if (count > rest.size()) {
    fail(
        "a field needs {} bytes, but {} are left: this is no ONNX model, or one that was cut short",
        count, rest.size());
  }
  const ByteView taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

std::uint64_t take_varint(ByteView& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<std::uint64_t>(take(rest, 1)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail("a number is longer than ten bytes: this is no ONNX model, or a damaged one");
}

float take_float(ByteView& rest) {
  float value = 0;
  std::memcpy(&value, take(rest, sizeof value).data(), sizeof value);
  return value;
}

[[noreturn]] void reject_type(const Field& field) {
  fail("field {} has the wrong type: this is no ONNX model, or a damaged one", field.number);
}

}  // namespace

std::int64_t Field::integer() const {
  if (type != WireType::kVarint) reject_type(*this);
  return static_cast<std::int64_t>(varint);
}

float Field::real() const {
  if (type != WireType::kFixed32) reject_type(*this);
  ByteView rest = content;
  return take_float(rest);
}

ByteView Field::bytes() const {
  if (type != WireType::kBytes) reject_type(*this);
  return content;
}

void Field::append_to(std::vector<std::int64_t>& integers) const {
  if (type != WireType::kBytes) return integers.push_back(integer());
  for (ByteView rest = content; !rest.empty();)
    integers.push_back(static_cast<std::int64_t>(take_varint(rest)));
}

void Field::append_to(std::vector<double>& floats) const {
  if (type != WireType::kBytes) return floats.push_back(real());
  for (ByteView rest = content; !rest.empty();) floats.push_back(take_float(rest));
}

std::optional<Field> FieldReader::next() {
  if (rest_.empty()) return std::nullopt;
  const std::uint64_t tag = take_varint(rest_);
  Field field = {tag >> 3, static_cast<WireType>(tag & 7)};
  if (field.type == WireType::kVarint) {
    field.varint = take_varint(rest_);
  } else if (field.type == WireType::kBytes) {
    field.content = take(rest_, take_varint(rest_));
  } else if (field.type == WireType::kFixed32 || field.type == WireType::kFixed64) {
    field.content = take(rest_, field.type == WireType::kFixed32 ? 4 : 8);
  } else {
    reject_type(field);
  }
  return field;
}

void MessageWriter::append_varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<std::byte>(value | 0x80));
  bytes_.push_back(static_cast<std::byte>(value));
}

void MessageWriter::append_tag(int number, WireType type) {
  append_varint((number << 3) | static_cast<int>(type));
}

MessageWriter& MessageWriter::integer(int number, std::int64_t value) {
  append_tag(number, WireType::kVarint);
  append_varint(value);
  return *this;
}

MessageWriter& MessageWriter::real(int number, float value) {
  append_tag(number, WireType::kFixed32);
  formats::append_number(bytes_, value);
  return *this;
}

Bytes& MessageWriter::start_bytes(int number, std::size_t size_bytes) {
  append_tag(number, WireType::kBytes);
  append_varint(size_bytes);
  return bytes_;
}

MessageWriter& MessageWriter::string(int number, std::string_view value) {
  formats::append_text(start_bytes(number, value.size()), value);
  return *this;
}

MessageWriter& MessageWriter::message(int number, const MessageWriter& inner) {
  return string(number, chars_of(inner.bytes_));
}

}  // namespace emmex::onnx

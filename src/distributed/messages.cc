#include "distributed/messages.h"

#include "base/error.h"

namespace emmex::distributed {

void send_message(Mesh& mesh, int peer, const Message& message) {
  Header header = message.header;
  header.text_bytes = message.text.size();
  header.row_count = message.rows.size();
  header.value_bytes = message.values.size_bytes;
  const std::byte* const values = header.value_bytes > 0 ? message.values.data() : nullptr;
  mesh.send(peer, {std::as_bytes(std::span(&header, 1)), bytes_of(message.text),
                   std::as_bytes(std::span(message.rows)), ByteView(values, header.value_bytes)});
}

void check(const Header& header) {
  constexpr std::uint64_t kMostTextBytes = std::uint64_t{1} << 32;
  constexpr std::uint64_t kMostRows = std::uint64_t{1} << 32;
  constexpr std::uint64_t kMostValueBytes = std::uint64_t{1} << 40;
  if (header.type < MessageType::kInit || header.type > MessageType::kReply ||
      header.form < Form::kDense || header.form > Form::kRows) {
    fail("a message has the unknown type {} or form {}", static_cast<int>(header.type),
         static_cast<int>(header.form));
  }
  if (header.text_bytes > kMostTextBytes || header.row_count > kMostRows ||
      header.value_bytes > kMostValueBytes) {
    fail("a message is too large: it states {} bytes of text, {} rows and {} bytes of values",
         header.text_bytes, header.row_count, header.value_bytes);
  }
}

Message receive_message(Mesh& mesh, int peer) {
  Message message;
  mesh.receive(peer, std::as_writable_bytes(std::span(&message.header, 1)));
  check(message.header);
  message.text.resize(message.header.text_bytes);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.text)));
  message.rows.resize(message.header.row_count);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.rows)));
  return message;
}

}  // namespace emmex::distributed

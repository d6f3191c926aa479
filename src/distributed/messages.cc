#include "distributed/messages.h"

#include "base/error.h"

namespace emmex::distributed {

void send_message(Mesh& mesh, int peer, const Message& message) {
  Head head = message.head;
  head.text_bytes = message.text.size();
  head.row_count = message.rows.size();
  head.value_bytes = message.values.size_bytes;
  const std::byte* const values = head.value_bytes > 0 ? message.values.data() : nullptr;
  mesh.send(peer, {std::as_bytes(std::span(&head, 1)), bytes_of(message.text),
                   std::as_bytes(std::span(message.rows)), ByteView(values, head.value_bytes)});
}

void check(const Head& head) {
  constexpr std::uint64_t kMostTextBytes = std::uint64_t{1} << 32;
  constexpr std::uint64_t kMostRows = std::uint64_t{1} << 32;
  constexpr std::uint64_t kMostValueBytes = std::uint64_t{1} << 40;
  if (head.verb < Verb::kInit || head.verb > Verb::kReply || head.form < Form::kDense ||
      head.form > Form::kRows) {
    fail("a message has the unknown verb {} or form {}", static_cast<int>(head.verb),
         static_cast<int>(head.form));
  }
  if (head.text_bytes > kMostTextBytes || head.row_count > kMostRows ||
      head.value_bytes > kMostValueBytes) {
    fail("a message is too large: it states {} bytes of text, {} rows and {} bytes of values",
         head.text_bytes, head.row_count, head.value_bytes);
  }
}

Message receive_message(Mesh& mesh, int peer) {
  Message message;
  mesh.receive(peer, std::as_writable_bytes(std::span(&message.head, 1)));
  check(message.head);
  message.text.resize(message.head.text_bytes);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.text)));
  message.rows.resize(message.head.row_count);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.rows)));
  return message;
}

}  // namespace emmex::distributed

#include "kvstore/messages.h"

namespace emmex::kvstore {

void send_message(Mesh& mesh, int peer, const Message& message) {
  Head head = message.head;
  head.text_bytes = message.text.size();
  head.row_count = message.rows.size();
  head.value_bytes = message.values.size_bytes;
  const std::byte* const values = head.value_bytes > 0 ? message.values.data() : nullptr;
  mesh.send(peer, {std::as_bytes(std::span(&head, 1)), bytes_of(message.text),
                   std::as_bytes(std::span(message.rows)), ByteView(values, head.value_bytes)});
}

Message receive_message(Mesh& mesh, int peer) {
  Message message;
  mesh.receive(peer, std::as_writable_bytes(std::span(&message.head, 1)));
  message.text.resize(message.head.text_bytes);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.text)));
  message.rows.resize(message.head.row_count);
  mesh.receive(peer, std::as_writable_bytes(std::span(message.rows)));
  return message;
}

}  // namespace emmex::kvstore

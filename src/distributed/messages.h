#pragma once

// The framing of a worker's requests to a server, and of the replies.

#include <string>

#include "array/sparse/parts.h"
#include "distributed/job/mesh.h"
#include "engine/buffer.h"

namespace emmex::distributed {

/// All but a push get a reply. A reply's text is an error.
enum class MessageType : std::int32_t { kInit, kPush, kPull, kCommand, kFlush, kGoodbye, kReply };

/// How the values are given. A compressed form is its number of bits.
enum class Form : std::int32_t { kDense = 0, kOneBit = 1, kTwoBits = 2, kRows = 3 };

struct Header {
  MessageType type = MessageType::kReply;
  Form form = Form::kDense;
  std::int32_t is_asynchronous = 0;
  float threshold = 0;
  /// A key's channel, or the number of a command.
  std::int64_t subject = 0;
  /// A reply has that of its request.
  std::uint64_t request_id = 0;
  std::uint64_t text_bytes = 0;
  std::uint64_t row_count = 0;
  std::uint64_t value_bytes = 0;
};

struct Message {
  Header header{};
  std::string text{};
  sparse::Positions rows{};
  /// Has no buffer if there are none.
  engine::Region values{};
};

/// The caller must be engine work that reads the values.
void send_message(Mesh& mesh, int peer, const Message& message);
/// Throws for a type or a form that is unknown, or for counts past their limits.
void check(const Header& header);
/// Receives all but the values, which come next.
Message receive_message(Mesh& mesh, int peer);

}  // namespace emmex::distributed

#include "distributed/job/line.h"

#include "base/error.h"

namespace emmex::distributed {
namespace {

// For a peer that has stopped reading.
constexpr std::size_t kMostUnsentBytes = std::size_t{64} << 20;

}  // namespace

void Line::send(Json::Object message) {
  if (!is_open()) return;
  unsent_ += dump_json(std::move(message)) + "\n";
  last_sent_ = Clock::now();
  socket_.write_some(unsent_);  // A closed line may still have a last message to read.
  if (unsent_.size() > kMostUnsentBytes) close();
}

std::vector<Json> Line::receive(std::size_t limit_bytes) {
  std::vector<Json> messages;
  if (!is_open()) return messages;
  socket_.write_some(unsent_);
  if (!socket_.read_some(unread_)) close();
  try {
    for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
      Json message = formats::parse_json(std::string_view(unread_).substr(0, end));
      if (!message.is_object() || end > limit_bytes) fail("this is no message");
      messages.push_back(std::move(message));
      unread_.erase(0, end + 1);
      last_heard_ = Clock::now();
    }
    if (unread_.size() > limit_bytes) close();
  } catch (const Error&) {
    close();
  }
  return messages;
}

}  // namespace emmex::distributed

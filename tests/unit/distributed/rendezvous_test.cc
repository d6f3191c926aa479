// Faulty messages, over pairs of sockets. tests/suites/distributed has whole jobs.

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "distributed/job/connection.h"
#include "distributed/job/scheduler.h"
#include "distributed/job/token.h"
#include "distributed/messages.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex::distributed {
namespace {

using testing::fails_with;

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2] = {};
  EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends), 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Connection connection_to(Scheduler& scheduler) {
  auto [own, other] = socket_pair();
  scheduler.add_connection(std::move(other));
  return Connection(std::move(own));
}

Json::Object greeting_from(const std::string& host) {
  return {{"role", "worker"}, {"workers", 2}, {"servers", 0}, {"host", host}};
}

Connection greet(Scheduler& scheduler, const std::string& host) {
  Connection connection = connection_to(scheduler);
  Handshake handshake("open sesame");
  handshake.greet(connection, greeting_from(host));
  scheduler.step();
  for (const Json& challenge : connection.receive()) handshake.handle(challenge, connection);
  scheduler.step();
  return connection;
}

JobSettings two_workers() {
  return {.role = Role::kScheduler,
          .workers = 2,
          .scheduler_host = "127.0.0.1",
          .token = "open sesame"};
}

TEST(Token, AProofIsAnHmac) {
  // From Python's hmac.new(b"key", b"emmex m abc", "sha256").
  EXPECT_EQ(proof_of("key", Prover::kMember, "abc"),
            "a74fb76c8e7e7a3c947a1a81f4556960a347b855450b25b745cd6ca2d66117ed");
}

TEST(Token, IsNeverSentAndAProofServesOnce) {
  Scheduler scheduler(two_workers());
  auto [own, other] = socket_pair();
  Connection member(std::move(own));
  const Connection onward = connection_to(scheduler);
  Handshake handshake("open sesame");
  handshake.greet(member, greeting_from("a"));
  std::string sent;
  std::string answered;
  const auto pass_on = [](const Descriptor& from, const Descriptor& to, std::string& record) {
    std::string bytes;
    from.read_some(bytes);
    record += bytes;
    to.write_some(bytes);
  };
  for (int round = 0; round < 2; ++round) {
    pass_on(other, onward.socket(), sent);
    scheduler.step();
    pass_on(onward.socket(), other, answered);
    handshake.handle(member.receive().at(0), member);
  }
  EXPECT_TRUE(handshake.is_done());
  EXPECT_EQ((sent + answered).find("sesame"), std::string::npos);

  Connection replay = connection_to(scheduler);
  replay.socket().write_some(sent);
  scheduler.step();
  EXPECT_THAT(replay.receive().back().at("refused").string(),
              ::testing::HasSubstr("set EMMEX_JOB_TOKEN"));
  EXPECT_FALSE(scheduler.has_formed());
}

TEST(Token, TheSchedulerMustProveItToo) {
  auto [own, other] = socket_pair();
  Connection member(std::move(own));
  Connection impostor(std::move(other));
  Handshake handshake("open sesame");
  handshake.handle(Json::Object{{"challenge", "c"}}, member);
  const Json own_proof = impostor.receive().at(0);
  EXPECT_TRUE(fails_with("doesn't prove", [&] { handshake.handle(own_proof, member); }));
  EXPECT_FALSE(handshake.is_done());
}

TEST(Token, ComesFromTheVariableOrFromAPrivateFile) {
  namespace fs = std::filesystem;
  const scratch::Folder home;
  const Path file = home / ".emmex-job-token";
  const Variables variables = {{"HOME", home.path()}};
  EXPECT_EQ(job_token({{"HOME", home.path()}, {"EMMEX_JOB_TOKEN", "given"}}), "given");
  EXPECT_FALSE(is_file(file));
  const std::string token = job_token(variables);
  EXPECT_EQ(token.size(), 32);
  EXPECT_EQ(job_token(variables), token);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms{0600});
  EXPECT_EQ(file_names_in(home.path()).size(), 1);
  fs::permissions(file, fs::perms{0644});
  EXPECT_TRUE(fails_with("chmod 600", [&] { job_token(variables); }));
  EXPECT_TRUE(fails_with("HOME is not set; set EMMEX_JOB_TOKEN", [] { job_token({}); }));
}

TEST(Rendezvous, AMembersFaultyMessageEndsTheJobInItsName) {
  const struct {
    const char* lines;
    const char* cause;
  } cases[] = {
      {R"({"endpoints": [null]})", "it has 1 endpoints for 2 nodes"},
      {R"({"endpoints": [null, ["a"]]})", "expected a list of 2"},
      {"{\"endpoints\": [null, null]}\n{\"endpoints\": [null, null]}",
       "it has already sent its endpoints"},
      {R"({"left_after": "x"})", "expected an integer"},
      {"{\"left_after\": 1}\n{\"left_after\": 1}", "it has already left"},
      {R"({"failed": "x", "lost": [2]})", "a job of 2 has no node 2"},
  };
  for (const auto& c : cases) {
    Scheduler scheduler(two_workers());
    const Connection faulty = greet(scheduler, "a");
    Connection other = greet(scheduler, "b");
    std::string bytes = std::string(c.lines) + "\n";
    faulty.socket().write_some(bytes);
    const std::string reason = std::string("worker 0 on a has sent a faulty message: ") + c.cause;
    EXPECT_TRUE(fails_with(reason, [&] { scheduler.step(); }));
    EXPECT_THAT(other.receive().back().at("failed").string(), ::testing::HasSubstr(reason));
  }
}

TEST(Rendezvous, AMemberChecksWhatItsSchedulerSays) {
  const std::string formed = R"({"node": 0, "names": ["a", "b"]})";
  const struct {
    std::vector<std::string> messages;
    const char* cause;
  } cases[] = {
      {{R"({"node": 2, "names": ["a", "b"]})"}, "no node 2"},
      {{R"({"node": 0, "names": ["a"]})"}, "expected a list of 2"},
      {{formed, formed}, "already formed"},
      {{R"({"endpoints": [null, null]})"}, "out of turn"},
      {{formed, R"({"endpoints": [null]})"}, "expected a list of 2"},
      {{R"({"left": 0, "after": 0})"}, "before the job has formed"},
      {{formed, R"({"left": -5, "after": 0})"}, "no node -5"},
      {{R"({"quiet": [[2147483647, 1]]})"}, "no node 2147483647"},
  };
  for (const auto& c : cases) {
    JobView view;
    EXPECT_TRUE(fails_with(c.cause, [&] {
      for (const std::string& message : c.messages) view.handle(formats::parse_json(message), 2);
    }));
  }
}

TEST(Rendezvous, AGreetingHasFourKibibytes) {
  Scheduler scheduler(two_workers());
  const Connection first = greet(scheduler, "a");
  const Connection too_long = greet(scheduler, std::string(4096, 'b'));
  EXPECT_FALSE(scheduler.has_formed());
  const Connection second = greet(scheduler, std::string(3900, 'b'));
  EXPECT_TRUE(scheduler.has_formed());
}

TEST(Rendezvous, AConnectionClosesRatherThanGrow) {
  auto [own, other] = socket_pair();
  Connection reader(std::move(own));
  std::size_t sent_bytes = 0;
  for (; reader.is_open() && sent_bytes < 5 << 20; sent_bytes += 4096) {
    std::string bytes(4096, ' ');
    other.write_some(bytes);
    reader.receive();
  }
  EXPECT_EQ(sent_bytes, (4 << 20) + 4096);

  auto [writing, unread] = socket_pair();
  Connection writer(std::move(writing));
  int mebibytes = 0;
  for (; writer.is_open() && mebibytes < 100; ++mebibytes)
    writer.send({{"a", std::string(1 << 20, 'a')}});
  EXPECT_THAT(mebibytes, ::testing::AllOf(::testing::Ge(64), ::testing::Lt(100)));
}

TEST(Messages, AHeaderIsCheckedBeforeMemoryIsTaken) {
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 50;
  for (const Header& header :
       {Header{.text_bytes = kHuge}, Header{.row_count = kHuge}, Header{.value_bytes = kHuge}})
    EXPECT_TRUE(fails_with("too large", [&] { check(header); }));
  EXPECT_TRUE(fails_with("unknown type 9", [] { check(Header{.type = MessageType{9}}); }));
}

}  // namespace
}  // namespace emmex::distributed

#pragma once

// The secret that a job's processes share. They prove that they have it, and never send it.

#include <string>
#include <string_view>

#include "base/process.h"
#include "distributed/job/connection.h"

namespace emmex::distributed {

/// What to do about processes whose tokens differ.
inline constexpr std::string_view kTokenAdvice =
    "set EMMEX_JOB_TOKEN to the same secret in every process of the job, or leave it out and give "
    "every machine the same ~/.emmex-job-token";

/// EMMEX_JOB_TOKEN, or else the content of ~/.emmex-job-token, which is made on first use.
std::string job_token(const Variables& variables);

/// Part of each proof, so that one side's can't be sent back as the other's.
enum class Prover : char { kMember = 'm', kScheduler = 's', kPeer = 'p' };

/// The HMAC-SHA256 of the prover and the challenge under the token, in hexadecimal.
std::string proof_of(std::string_view token, Prover prover, std::string_view challenge);
/// Takes as long wherever the two differ.
bool is_same_proof(std::string_view given, std::string_view wanted);

/// A member's side of joining. Each side sends a challenge; the member then proves the token over
/// both, and the scheduler does so last, so that a stranger gets nothing to guess the token from.
class Handshake {
 public:
  explicit Handshake(std::string token);

  void greet(Connection& connection, Json::Object greeting) const;
  /// Takes the scheduler's messages until is_done(). Throws if it lacks the token.
  void handle(const Json& message, Connection& connection);
  bool is_done() const { return is_done_; }

 private:
  std::string token_;
  /// Our own, and then the scheduler's after it.
  std::string challenges_;
  bool has_answered_ = false;
  bool is_done_ = false;
};

}  // namespace emmex::distributed

#include "distributed/job/token.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <array>

#include "base/file.h"
#include "base/network.h"
#include "base/parse.h"

namespace emmex::distributed {

std::string job_token(const Variables& variables) try {
  const auto given = variables.find("EMMEX_JOB_TOKEN");
  if (given != variables.end() && !trimmed(given->second).empty())
    return std::string(trimmed(given->second));
  const auto home = variables.find("HOME");
  if (home == variables.end() || home->second.empty()) fail("HOME is not set");
  const Path path = Path(home->second) / ".emmex-job-token";
  std::string token(trimmed(read_or_make_private_file(path, random_secret() + "\n")));
  if (token.empty()) fail("{} is empty", path.string());
  return token;
} catch (const Error& error) {
  fail("KVStore: the job has no token: {}; {}", error.what(), kTokenAdvice);
}

std::string proof_of(std::string_view token, Prover prover, std::string_view challenge) {
  const std::string message = text("emmex {} {}", static_cast<char>(prover), challenge);
  std::array<unsigned char, 32> digest{};
  if (HMAC(EVP_sha256(), token.data(), static_cast<int>(token.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
           nullptr) == nullptr) {
    fail("OpenSSL could not compute an HMAC");
  }
  std::string proof;
  for (const unsigned char byte : digest) proof += text("{:02x}", byte);
  return proof;
}

bool is_same_proof(std::string_view given, std::string_view wanted) {
  return given.size() == wanted.size() &&
         CRYPTO_memcmp(given.data(), wanted.data(), given.size()) == 0;
}

Handshake::Handshake(std::string token) : token_(std::move(token)), challenges_(random_secret()) {}

void Handshake::greet(Connection& connection, Json::Object greeting) const {
  greeting.emplace_back("emmex", kProtocol);
  greeting.emplace_back("challenge", challenges_);
  connection.send(std::move(greeting));
}

void Handshake::handle(const Json& message, Connection& connection) {
  if (!std::exchange(has_answered_, true)) {
    challenges_ += message.at("challenge").string();
    return connection.send({{"proof", proof_of(token_, Prover::kMember, challenges_)}});
  }
  const Json* const proof = message.member("proof");
  is_done_ = proof != nullptr &&
             is_same_proof(proof->string(), proof_of(token_, Prover::kScheduler, challenges_));
  if (!is_done_) fail("it doesn't prove that it has this job's token; {}", kTokenAdvice);
}

}  // namespace emmex::distributed

#pragma once

// The exception that Emmex throws.

#include <stdexcept>
#include <string>

namespace emmex {

/// The class of exception that MXNet's frontends raise for an error.
enum class ErrorKind { kGeneral, kValue, kType, kIndex, kNotImplemented };

/// What Emmex throws; the message names the place and the cause.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, ErrorKind kind = ErrorKind::kGeneral)
      : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace emmex

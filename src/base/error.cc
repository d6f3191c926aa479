#include "base/error.h"

#include <fmt/format.h>

namespace emmex {

std::string vtext(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

void rethrow_at(std::string_view place, const Error& error) {
  fail(error.kind(), "{}: {}", place, error.what());
}

void expect(bool condition, const char* what) {
  if (!condition) fail("a fault in Emmex, please report it: expected that {}", what);
}

}  // namespace emmex

#pragma once

// Formatting messages and throwing errors.

#include <fmt/base.h>

#include <string>
#include <string_view>

#include "base/dim.h"
#include "emmex/context.h"
#include "emmex/dtype.h"
#include "emmex/error.h"

namespace emmex {

std::string vtext(fmt::string_view format, fmt::format_args arguments);

/// fmt::format without its heavy header.
template <class... Args>
std::string text(fmt::format_string<const Args&...> format, const Args&... arguments) {
  return vtext(format.get(), fmt::make_format_args(arguments...));
}

/// Throws an Error with the formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw Error(text(format, arguments...));
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format,
                       const Args&... arguments) {
  throw Error(text(format, arguments...), kind);
}

/// Throws `error` again with a place (a node, a file) in front of its message.
[[noreturn]] void rethrow_at(std::string_view place, const Error& error);

/// Checks what no input can cause; it throws too, so that a host process survives our mistake.
void expect(bool condition, const char* what);

}  // namespace emmex

template <class T>
  requires std::same_as<T, emmex::Shape> || std::same_as<T, emmex::Context> ||
           std::same_as<T, emmex::DType> || std::same_as<T, emmex::Dim>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    if constexpr (std::same_as<T, emmex::DType>) {
      return fmt::format_to(context.out(), "{}", name_of(value));
    } else {
      return fmt::format_to(context.out(), "{}", to_string(value));
    }
  }
};

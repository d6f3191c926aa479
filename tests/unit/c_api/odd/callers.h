#pragma once

// Calls any C function with a word for each argument. The versions' headers contradict each other,
// so each has a file of its own.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

namespace emmex::odd {

using Word = std::int64_t;
using Words = std::span<const Word>;

/// The one struct that is passed by value comes as zeros.
template <class T>
T as(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);  // NOLINT(performance-no-int-to-ptr)
  } else if constexpr (std::is_class_v<T>) {
    return {};
  } else {
    return static_cast<T>(word);
  }
}

template <class Result, class... Parameters, std::size_t... kPositions>
int status_of(Result (*function)(Parameters...), [[maybe_unused]] Words words,
              std::index_sequence<kPositions...> /*positions*/) {
  const Result result = function(as<Parameters>(words[kPositions])...);
  if constexpr (std::is_pointer_v<Result>) {
    return result == nullptr ? -1 : 0;
  } else {
    return result;
  }
}

template <class Result, class... Parameters>
int status_of(Result (*function)(Parameters...), Words words) {
  return status_of(function, words, std::index_sequence_for<Parameters...>());
}

template <class Function>
int call_as(void* function, Words words) {
  return status_of(reinterpret_cast<Function*>(function), words);
}

/// For each name that a library exports.
using Callers = std::map<std::string, int (*)(void* function, Words), std::less<>>;

Callers callers_of_0_9();
Callers callers_of_1_9();
Callers callers_of_2_0();

}  // namespace emmex::odd

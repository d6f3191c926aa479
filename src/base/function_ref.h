#pragma once

// FunctionRef, a non-owning reference to a callable.

#include <concepts>
#include <utility>

namespace emmex {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed for the length of a call, with no allocation.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <std::invocable<Args...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace emmex

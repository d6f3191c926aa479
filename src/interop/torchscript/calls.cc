// Calls a script's function: binds its arguments and checks their types.

#include <algorithm>

#include "base/nesting.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

IValues bound(const Function& function, Actuals actuals) {
  const std::vector<Parameter>& parameters = function.parameters;
  const std::size_t count = actuals.positional_count();
  const std::size_t hidden = function.is_method ? 1 : 0;
  if (count > parameters.size()) {
    fail(ErrorKind::kType, "{} takes {} argument{}, but got {}", function.name,
         parameters.size() - hidden, parameters.size() == hidden + 1 ? "" : "s", count - hidden);
  }
  if (count == parameters.size() && actuals.names.empty()) return std::move(actuals.values);
  for (const std::string_view name : actuals.names) {
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    if (found == parameters.end())
      fail(ErrorKind::kType, "{} has no argument '{}'", function.name, name);
    if (std::cmp_less(found - parameters.begin(), count) ||
        std::ranges::count(actuals.names, name) > 1)
      fail(ErrorKind::kType, "{} got '{}' twice", function.name, name);
  }
  IValues values(actuals.values.begin(),
                 actuals.values.begin() + static_cast<std::ptrdiff_t>(count));
  for (std::size_t i = count; i < parameters.size(); ++i) {
    const auto named = std::ranges::find(actuals.names, parameters[i].name);
    if (named != actuals.names.end()) {
      values.push_back(actuals.values[count + (named - actuals.names.begin())]);
    } else if (parameters[i].fallback) {
      values.push_back(
          Frame(*function.library, *function.source, 0).evaluate(*parameters[i].fallback));
    } else {
      fail(ErrorKind::kType, "{} needs a value for '{}'", function.name, parameters[i].name);
    }
  }
  return values;
}

void conform_arguments(const Function& function, IValues& values) {
  for (std::size_t i = function.is_method ? 1 : 0; i < values.size(); ++i) {
    try {
      values[i] = conformed(values[i], function.parameters[i].type, function.library);
    } catch (const Error& error) {
      rethrow_at(text("argument '{}' of {}", function.parameters[i].name, function.name), error);
    }
  }
}

IValue call_native(const Function& function, const IValues& values) {
  Run& run = Run::current();
  if (run.is_capturing()) {
    fail(ErrorKind::kNotImplemented, "{} is a C++ function, so it can't be part of a graph",
         function.name);
  }
  IValue inputs = deep_copy(tuple_of({values.begin() + 1, values.end()}));
  run.settle(inputs, values[0]);
  return function.native(*values[0].get<ObjectPointer>(), *inputs.items());
}

}  // namespace

IValue call(const Function& function, Actuals actuals, bool is_from_outside) {
  const Nesting nesting("calls are");
  IValues values = bound(function, std::move(actuals));
  const bool is_unchecked = function.library == nullptr || function.library->version == 0;
  if (is_from_outside || is_unchecked) conform_arguments(function, values);
  if (function.native) return call_native(function, values);
  if (function.graph) return function.graph->call(values);

  Frame frame(*function.library, *function.source, function.slot_count);
  for (std::size_t i = 0; i < values.size(); ++i)
    frame.set(static_cast<int>(i), std::move(values[i]));
  IValue result = frame.run(function.body);
  if (!is_unchecked || !function.result) return result;
  try {
    return conformed(result, *function.result, function.library);
  } catch (const Error& error) {
    function.source->fail_at(function.offset, text("for the result, {}", error.what()),
                             error.kind());
  }
}

}  // namespace emmex::torchscript

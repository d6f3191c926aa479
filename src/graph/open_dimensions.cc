#include "graph/open_dimensions.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"

namespace emmex::graph {
namespace {

using Shapes = std::vector<Shape>;

bool is_open(const OpenInput& input, int axis) {
  return axis != input.batch_axis && input.shape[axis] == kUnknownDimension;
}

// The sizes that a model is tried on. Unequal ones come first, since dimensions that are equal by
// chance would be taken to be always so. Multiples of 32 suit strides, and small ones suit tables
// of positions.
std::vector<Shapes> size_choices(const std::vector<OpenInput>& inputs) {
  enum class Equal { kNone, kAcrossInputs, kAll };
  struct Series {
    std::int64_t first;
    std::int64_t step;
    /// More open axes would make an input too large.
    std::int64_t most_axes;
  };
  std::int64_t open_axes = 0;
  for (const OpenInput& input : inputs) {
    const Shape others = input.batch_axis < 0 ? input.shape : input.shape.without(input.batch_axis);
    open_axes = std::max(open_axes, std::ranges::count(others, kUnknownDimension));
  }
  std::vector<Shapes> choices;
  const auto add = [&](Shapes shapes) {
    if (std::ranges::count(choices, shapes) == 0) choices.push_back(std::move(shapes));
  };
  for (const Equal equal : {Equal::kNone, Equal::kAcrossInputs, Equal::kAll}) {
    for (const auto& [first, step, most_axes] :
         {Series{224, 64, 2}, {24, 16, 3}, {6, 2, INT64_MAX}}) {
      if (open_axes > most_axes) continue;
      Shapes shapes;
      for (int next = 0; const OpenInput& input : inputs) {
        Shape& shape = shapes.emplace_back(input.shape);
        if (equal == Equal::kAcrossInputs) next = 0;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          if (is_open(input, axis))
            shape[axis] = first + (equal == Equal::kAll ? 0 : step * next++);
        }
      }
      add(std::move(shapes));
    }
  }
  if (std::ranges::all_of(inputs, [](const OpenInput& x) { return x.example.is_known(); }))
    add(map_to_vector(inputs, [](const OpenInput& input) { return input.example; }));
  return choices;
}

OpenShapes symbols_for(const std::vector<OpenInput>& inputs, const Shapes& hints,
                       std::int64_t batch_hint) {
  const auto env = std::make_shared<ShapeEnv>();
  OpenShapes open = {hints, {}};
  std::vector<std::string> names;
  const auto symbol = [&](const OpenShapes::Source& source, std::int64_t hint) {
    open.sources.push_back(source);
    names.push_back(source.is_batch
                        ? "the batch size"
                        : text("axis {} of '{}'", source.axis, inputs[source.input].name));
    return env->symbol(static_cast<int>(names.size()) - 1, std::max(hint, ShapeEnv::kLeastSymbol));
  };
  std::optional<Dim> batch;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    for (int axis = 0; axis < hints[i].rank(); ++axis) {
      if (is_open(inputs[i], axis)) open.shapes[i].set(axis, symbol({i, axis}, hints[i][axis]));
      if (axis != inputs[i].batch_axis) continue;
      if (!batch) batch = symbol({i, axis, true}, batch_hint);
      open.shapes[i].set(axis, *batch);
    }
  }
  env->keep_open(std::move(names));
  return open;
}

}  // namespace

void with_sample_shapes(const std::vector<OpenInput>& inputs,
                        FunctionRef<void(const Shapes&)> run) {
  std::vector<Shapes> choices = size_choices(inputs);
  std::optional<Error> first_error;
  for (Shapes& shapes : choices) {
    for (auto shape = shapes.begin(); const OpenInput& input : inputs) {
      if (input.batch_axis >= 0 && (*shape)[input.batch_axis] == kUnknownDimension)
        (*shape)[input.batch_axis] = 1;
      ++shape;
    }
    try {
      return run(shapes);
    } catch (const Error& error) {
      if (choices.size() == 1) throw;
      if (!first_error) first_error = error;
    }
  }
  rethrow_at(text("with sizes such as {} for the open dimensions",
                  join_text(choices[0], " and ", [](const Shape& x) { return to_string(x); })),
             first_error.value());
}

void with_open_shapes(const std::vector<OpenInput>& inputs,
                      FunctionRef<void(const OpenShapes&)> write) {
  const bool has_batch =
      std::ranges::any_of(inputs, [](const OpenInput& x) { return x.batch_axis >= 0; });
  const bool has_symbols = has_batch || std::ranges::any_of(inputs, [](const OpenInput& x) {
                             return std::ranges::count(x.shape, kUnknownDimension) > 0;
                           });
  std::optional<Error> first_error;
  for (const Shapes& hints : has_symbols ? size_choices(inputs) : std::vector<Shapes>()) {
    // Primes, which few other dimensions equal.
    for (const std::int64_t batch_hint : {23, 29}) {
      try {
        return write(symbols_for(inputs, hints, batch_hint));
      } catch (const Error& error) {
        if (!first_error) first_error = error;
      }
      if (!has_batch) break;
    }
  }
  // What fails for fixed sizes too is no fault of the symbols.
  with_sample_shapes(inputs, [&](const Shapes& shapes) { write({shapes, {}}); });
  if (first_error) throw Error(*first_error);
}

}  // namespace emmex::graph

// RNN, GRU and LSTM, unrolled.

#include "interop/onnx/import/step.h"
#include "interop/onnx/import/translation.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kMaxSteps = 20000;

enum class Cell { kPlain, kGru, kLstm };

using Activation = Value (*)(Value);

struct State {
  Value hidden;
  Value cell;
};

// The weights of one direction. Biases and peepholes are rows.
struct Direction {
  Cell kind;
  std::int64_t width;
  Value recurrence;
  Value recurrence_bias;
  Value peepholes;
  std::vector<Activation> activations;
  std::optional<double> limit;
  bool resets_after_product;

  Value gate(Value gates, int index) const {
    return slice_axis(gates, 1, index * width, (index + 1) * width);
  }
  Value activated(int index, Value x) const {
    return activations[index](limit ? clamp(x, -*limit, *limit) : x);
  }

  State advanced(const State& last, Value from_input) const {
    const Value from_hidden = matmul(last.hidden, recurrence) + recurrence_bias;
    const Value total = from_input + from_hidden;
    if (kind == Cell::kPlain) return {activated(0, total), {}};
    if (kind == Cell::kGru) {
      const Value update = activated(0, gate(total, 0));
      const Value reset = activated(0, gate(total, 1));
      const Value kept = resets_after_product ? reset * gate(from_hidden, 2)
                                              : matmul(reset * last.hidden, gate(recurrence, 2)) +
                                                    gate(recurrence_bias, 2);
      return {(1 - update) * activated(1, gate(from_input, 2) + kept) + update * last.hidden, {}};
    }
    const auto opened = [&](int index, Value cell) {
      return activated(
          0, peepholes ? gate(total, index) + gate(peepholes, index) * cell : gate(total, index));
    };
    const Value cell =
        opened(2, last.cell) * last.cell + opened(0, last.cell) * activated(1, gate(total, 3));
    return {opened(1, cell) * activations[2](cell), cell};
  }
};

std::vector<Activation> activations_of(Step& s, Cell kind, int direction) {
  static const ByName<Activation> known = {
      {"Relu", ir::relu}, {"Sigmoid", ir::sigmoid}, {"Tanh", ir::tanh}};
  std::vector<Activation> chosen(static_cast<int>(kind) + 1, ir::tanh);
  if (kind != Cell::kPlain) chosen[0] = ir::sigmoid;
  if (!s.has("activations")) return chosen;
  const Names& names = s.attribute("activations", Attribute::Kind::kTexts).texts;
  if (names.size() < (direction + 1) * chosen.size()) fail("it names too few activations");
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const std::string& name = names[(direction * chosen.size()) + i];
    if (!known.contains(name)) unsupported(text("the activation '{}'", name));
    chosen[i] = known.at(name);
  }
  return chosen;
}

// Past a sequence's length the state stays, and the output is zero.
Value unrolled(const Direction& direction, Value from_input, Value lengths, bool is_reversed,
               State& state) {
  const std::int64_t steps = from_input.shape()[0];
  Values outputs(steps);
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::int64_t step = is_reversed ? steps - 1 - i : i;
    State next = direction.advanced(state, index_axis(from_input, 0, step));
    outputs[step] = next.hidden;
    if (lengths) {
      const Value is_valid = with_axis(lengths, 1) > static_cast<double>(step);
      outputs[step] = where(is_valid, next.hidden, 0);
      next = {where(is_valid, next.hidden, state.hidden),
              next.cell ? where(is_valid, next.cell, state.cell) : Value()};
    }
    state = next;
  }
  return stack(outputs, 0);
}

Values recurrent(Step& s, Cell kind) {
  const bool is_batch_first = s.flag("layout");
  const auto swapped = [&](Value y) { return is_batch_first ? move_axis(y, 0, 1) : y; };
  const Value x = swapped(widened(s.with_rank(0, 3)));
  const std::int64_t width = s.with_rank(2, 3).shape()[2];
  const std::int64_t rows = s.with_rank(1, 3).shape()[1];
  const int way = s.choice("direction", {"forward", "reverse", "bidirectional"});
  if (s.integer("hidden_size", width) != width ||
      rows != width * (kind == Cell::kPlain ? 1 : static_cast<int>(kind) + 2))
    fail("weights {} and {} don't suit its hidden size", s[1].shape(), s[2].shape());
  if (x.shape()[0] < 1 || x.shape()[0] > kMaxSteps)
    unsupported(text("a sequence of {} steps", x.shape()[0]));
  s.translation().spend_steps(x.shape()[0] * (way == 2 ? 2 : 1));
  if (s.flag("input_forget")) unsupported("input_forget");
  const bool is_lstm = kind == Cell::kLstm;
  Values outputs;
  Values hiddens;
  Values cells;
  for (int i = 0; i < (way == 2 ? 2 : 1); ++i) {
    const auto row = [&](int input) {
      return slice_axis(widened(s.with_rank(input, 2)), 0, i, i + 1);
    };
    const auto matrix = [&](int input) {
      return swap_last_axes(index_axis(widened(s[input]), 0, i));
    };
    const auto initial = [&](int input) {
      return s.optional(input) ? index_axis(swapped(widened(s.with_rank(input, 3))), 0, i)
                               : ir::constant(s.graph(), {x.dtype(), {x.shape()[1], width}}, 0);
    };
    const Value biases =
        s.optional(3) ? row(3) : ir::constant(s.graph(), {x.dtype(), {1, 2 * rows}}, 0);
    const Direction direction = {kind,
                                 width,
                                 matrix(2),
                                 slice_axis(biases, 1, rows, 2 * rows),
                                 is_lstm && s.optional(7) ? row(7) : Value(),
                                 activations_of(s, kind, i),
                                 s.has("clip") ? std::optional(s.real("clip")) : std::nullopt,
                                 s.flag("linear_before_reset")};
    State state = {initial(5), is_lstm ? initial(6) : Value()};
    const Value lengths = s.optional(4) ? s.with_rank(4, 1) : Value();
    outputs.push_back(unrolled(direction, product(x, matrix(1)) + slice_axis(biases, 1, 0, rows),
                               lengths, way == 1 || i == 1, state));
    hiddens.push_back(state.hidden);
    cells.push_back(state.cell);
  }
  const Value all = stack(outputs, 1);
  Values results = {is_batch_first ? move_axis(all, 2, 0) : all, swapped(stack(hiddens, 0))};
  if (is_lstm) results.push_back(swapped(stack(cells, 0)));
  for (Value& result : results) result = cast(result, s[0].dtype());
  return results;
}

}  // namespace

void add_recurrent(Lowerings& table) {
  table.insert({{"GRU", [](Step& s) { return recurrent(s, Cell::kGru); }},
                {"LSTM", [](Step& s) { return recurrent(s, Cell::kLstm); }},
                {"RNN", [](Step& s) { return recurrent(s, Cell::kPlain); }}});
}

}  // namespace emmex::onnx

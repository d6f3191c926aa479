#include "ir/attention.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/math.h"

namespace emmex::ir {

int operand_count(const Attention& p) {
  return Attention::kFirstStep +
         static_cast<int>(std::ranges::count_if(p.steps, &ScoreStep::has_input));
}

std::vector<Type> attention_types(const Attention& p, const Values& in) {
  const Value query = in[Attention::kQuery];
  const int last = query.rank() - 1;
  expect(last >= 1 && std::ssize(in) == operand_count(p) + (p.is_gradient ? 3 : 0),
         "attention has its operands");
  const Dim keys = in[Attention::kKey].dim(-2);
  const Type result = {query.dtype(), query.shape().with(last, in[Attention::kValue].dim(-1))};
  const Type statistics = {DType::kFloat32, query.shape().with(last, 2)};
  std::vector<Type> needed = {query.type(),
                              {query.dtype(), query.shape().with(last - 1, keys)},
                              {query.dtype(), result.shape.with(last - 1, keys)}};
  for (const ScoreStep& step : p.steps) {
    if (step.has_input())
      needed.push_back({step.kind == ScoreStep::Kind::kFill ? DType::kBool : query.dtype(),
                        query.shape().with(last, keys)});
  }
  needed.insert(needed.end(), {result, statistics, result});
  for (std::size_t i = 0; i < in.size(); ++i)
    expect(in[i].type() == needed[i], "the operands of attention agree");
  if (p.is_gradient) return {needed.begin(), needed.begin() + Attention::kFirstStep};
  return {result, statistics};
}

Values attention_gradients(const Attention& p, const Values& inputs, const Values& results,
                           Value gradient) {
  expect(!p.is_gradient, "attention is found only where one order of gradient is wanted");
  Attention backward = p;
  backward.is_gradient = true;
  Values operands = inputs;
  operands.insert(operands.end(), {results[0], results[1], gradient});
  return gradient.graph().add_node(backward, operands);
}

Value attention_as_matmuls(const Attention& p, const Values& in) {
  using enum ScoreStep::Kind;
  Value x = matmul(in[Attention::kQuery], swap_last_axes(in[Attention::kKey]));
  for (int next = Attention::kFirstStep; const ScoreStep& step : p.steps) {
    const Value other = step.has_input() ? in[next++] : Value();
    const auto is_later = [&] {
      return diagonal_offsets(x.graph(), x.dim(-2), x.dim(-1)) > p.offset;
    };
    switch (step.kind) {
      case kScale:
        x = x * step.number;
        break;
      case kMultiply:
        x = x * other;
        break;
      case kAdd:
        x = x + other;
        break;
      case kFill:
        x = step.fills_where ? where(other, step.number, x) : where(other, x, step.number);
        break;
      case kAddToLater:
        x = where(is_later(), x + step.number, x);
        break;
      case kFillLater:
        x = where(is_later(), step.number, x);
        break;
      case kSoftmax:
        x = softmax(x, x.rank() - 1);
        break;
    }
  }
  return matmul(x, in[Attention::kValue]);
}

}  // namespace emmex::ir

// Control flow on arrays. It is made of ordinary operators, which autograd records one by one.

#include "array/control_flow/body.h"
#include "base/error.h"
#include "emmex/ops/control_flow.h"
#include "ops/limits.h"

namespace emmex::op {
namespace {

using Arrays = std::vector<NDArray>;

// The rows along a new first axis, with zeros after them up to `count`.
NDArray stacked(std::vector<NDArray> rows, std::int64_t count) {
  const NDArray first = rows.at(0);
  for (NDArray& row : rows) {
    if (row.shape() != first.shape())
      fail("an output is {} in one step, but {} in another", first.shape(), row.shape());
    row = row.view(row.shape().with_inserted(0, 1));
  }
  if (count > std::ssize(rows))
    rows.push_back(NDArray::zeros(first.shape().with_inserted(0, count - std::ssize(rows)),
                                  first.dtype(), first.context()));
  return invoke("Concat", rows, {{"dim", "0"}})[0];
}

// One split has one backward pass, where each view would need a whole gradient of its own.
Arrays items_of(const NDArray& data) {
  const Shape item = data.shape().without(0);
  Arrays items = invoke("SliceChannel", {data},
                        {{"num_outputs", std::to_string(data.shape()[0])}, {"axis", "0"}});
  for (NDArray& array : items) array = array.view(item.rank() == 0 ? Shape{1} : item);
  return items;
}

class Loop {
 public:
  explicit Loop(Arrays states) : states_(std::move(states)) {}

  const Arrays& states() const { return states_; }
  std::int64_t steps() const { return steps_; }

  void add(Step<NDArray> step) {
    if (steps_++ == 0) rows_.resize(step.outputs.size());
    if (step.outputs.size() != rows_.size() || step.states.size() != states_.size())
      fail("a step must give {} outputs and {} states, but gave {} and {}", rows_.size(),
           states_.size(), step.outputs.size(), step.states.size());
    for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i].push_back(step.outputs[i]);
    states_ = std::move(step.states);
  }

  Step<NDArray> result(std::int64_t length) const {
    Step<NDArray> all = {{}, states_};
    for (const Arrays& rows : rows_) all.outputs.push_back(stacked(rows, length));
    return all;
  }

 private:
  Arrays states_;
  std::vector<Arrays> rows_;
  std::int64_t steps_ = 0;
};

}  // namespace

template <>
Step<NDArray> foreach (const std::function<Step<NDArray>(const Arrays&, const Arrays&)>& body,
                       const Arrays& data, const Arrays& states) {
  if (data.empty() || data[0].shape().rank() == 0)
    fail("foreach needs data with an axis to go along");
  const std::int64_t length = data[0].shape()[0];
  ops::check_unrolled(length, "steps");
  std::vector<Arrays> items(length);
  for (const NDArray& array : data) {
    if (array.shape().rank() == 0 || array.shape()[0] != length)
      fail("foreach: the data {} and {} differ in length", data[0].shape(), array.shape());
    if (length == 0) continue;
    for (std::size_t i = 0; const NDArray& item : items_of(array)) items[i++].push_back(item);
  }
  Loop loop(states);
  for (const Arrays& step : items) loop.add(body(step, loop.states()));
  return loop.result(length);
}

template <>
Step<NDArray> while_loop(const std::function<NDArray(const Arrays&)>& condition,
                         const std::function<Step<NDArray>(const Arrays&)>& body,
                         const Arrays& states, std::int64_t max_iterations) {
  Loop loop(states);
  while (loop.steps() < max_iterations && control_flow::is_true(condition(loop.states())))
    loop.add(body(loop.states()));
  return loop.result(max_iterations);
}

template <>
Arrays cond(const NDArray& condition, const std::function<Arrays()>& then_branch,
            const std::function<Arrays()>& else_branch) {
  return control_flow::is_true(condition) ? then_branch() : else_branch();
}

}  // namespace emmex::op

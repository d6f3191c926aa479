#include "array/deferred.h"

#include <algorithm>
#include <mutex>

#include "array/invoke.h"
#include "array/sparse/dispatch.h"
#include "array/sparse/parts.h"
#include "array/tracer/tracer.h"
#include "base/error.h"
#include "base/fork.h"
#include "emmex/autograd.h"
#include "graph/constraints.h"
#include "graph/editing.h"

namespace emmex::deferred {

struct Origin {
  /// Has no node for an array that was taken out of its graph.
  graph::Entry entry;
  /// None unless the array's computation was deferred.
  tracer::Proxy proxy{};
};

namespace {

thread_local bool is_deferring = false;

// Any thread may compute a deferred array, which changes its proxy and those before it.
class ProxyLock {
  static std::recursive_mutex& mutex() {
    static auto* const instance = new std::recursive_mutex;
    return *instance;
  }

  ForkDelay delay_;
  std::scoped_lock<std::recursive_mutex> lock_{mutex()};
};

tracer::Proxy proxy_of(const NDArray& array) {
  return array.is_none() || !array.state().origin ? tracer::Proxy() : array.state().origin->proxy;
}

bool is_in_graph(const NDArray& array) {
  return array.state().origin != nullptr && array.state().origin->entry.node != nullptr;
}

void set_origin(const NDArray& array, Origin origin) {
  array.state().origin = std::make_shared<Origin>(std::move(origin));
}

void set_entry(const NDArray& array, graph::Entry entry) {
  set_origin(array, {std::move(entry), proxy_of(array)});
}

std::vector<graph::Entry> entries_of(const std::vector<NDArray>& arrays, std::string_view what) {
  std::vector<graph::Entry> entries;
  for (const NDArray& array : arrays) {
    if (!is_in_graph(array)) {
      fail(
          "{} {} is neither a variable of deferred compute nor a deferred result; in a hybridized "
          "block, pass such an array as an argument, or make it a parameter",
          what, entries.size());
    }
    entries.push_back(array.state().origin->entry);
  }
  return entries;
}

void refuse_while_recording() {
  if (autograd::is_recording()) fail("autograd can't record during deferred compute");
}

// Records the call, and returns the arrays that it will fill; none if only running it tells their
// types.
std::vector<NDArray> recorded(const ops::Call& call, const std::vector<NDArray>& inputs,
                              const RunOptions& options) {
  if (call.op->is_opaque() || sparse::makes_sparse(call) ||
      std::ranges::any_of(inputs, sparse::is_sparse))
    return {};
  const ProxyLock lock;
  tracer::Proxies operands;
  for (const NDArray& input : inputs) {
    const tracer::Proxy own = proxy_of(input);
    // A new handle is one that the caller can't change.
    operands.push_back(own && own.slot().producer ? own : tracer::Proxy::of(input.detach()));
  }
  std::vector<NDArray> results;
  for (const tracer::Proxy& proxy : tracer::record(call, operands)) {
    results.push_back(NDArray::empty(proxy.shape(), proxy.dtype(), options.context));
    proxy.slot().producer->options = options;
    proxy.slot().producer->destinations.push_back(results.back().detach());
    set_origin(results.back(), {{}, proxy});
  }
  return results;
}

std::vector<NDArray> run_plainly(const ops::Call& call, const std::vector<NDArray>& inputs,
                                 const std::vector<NDArray>& outputs, const RunOptions& options) {
  const autograd::Scope mode(false, options.training);
  // A Custom operator calls back in.
  const bool was_deferring = set_on(false);
  const auto restore = [&](const void* /*unused*/) { set_on(was_deferring); };
  const std::unique_ptr<const void, decltype(restore)> restorer(&call, restore);
  std::shared_ptr<void> state;
  return run_operator(call, call.op->name, inputs, outputs, options, state);
}

}  // namespace

bool is_on() { return is_deferring; }
bool set_on(bool defers) { return std::exchange(is_deferring, defers); }

void set_variables(const std::vector<NDArray>& arrays, const std::vector<Symbol>& variables) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!graph::single_output(variables[i], text("symbol {}", i)).node->is_variable())
      fail("symbol {} is no variable", i);
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) set_entry(arrays[i], variables[i].heads()[0]);
}

void clear(const NDArray& array) {
  if (!proxy_of(array)) return array.state().origin.reset();
  set_entry(array, {});
}

Symbol symbol_of(const std::vector<NDArray>& arrays) {
  return graph::deep_copy(Symbol(entries_of(arrays, "array")));
}

std::vector<NDArray> invoke(const ops::Operator& op, const std::vector<NDArray>& inputs,
                            const Attrs& attrs, const std::vector<NDArray>& outputs,
                            const std::vector<Symbol>& subgraphs) {
  std::vector<graph::Entry> operands;
  try {
    refuse_while_recording();
    if (std::ranges::any_of(outputs, is_in_graph))
      fail("an array can't be changed in place (+=, x[:] = y, out=) during deferred compute");
    operands = entries_of(inputs, "input");
  } catch (const Error& error) {
    rethrow_at(op.name, error);
  }
  const std::shared_ptr<graph::Node> node =
      graph::make_node(op, "", attrs, std::move(operands), {}, subgraphs);
  graph::note_constraints(*node);
  const RunOptions options = {.context = context_for(node->call, inputs, outputs),
                              .training = autograd::is_training()};
  std::vector<NDArray> results;
  if (outputs.empty()) results = recorded(node->call, inputs, options);
  if (results.empty()) {
    for (const NDArray& input : inputs) compute(input);
    results = run_plainly(node->call, inputs, outputs, options);
  }
  for (int i = 0; const NDArray& result : results) set_entry(result, {node, i++});
  return results;
}

NDArray detached(const NDArray& array) {
  if (is_in_graph(array)) return invoke(ops::operator_named("BlockGrad"), {array}, {}, {})[0];
  compute(array);
  return array.detach();
}

std::vector<NDArray> record_graph(const Symbol& graph, const std::vector<NDArray>& inputs,
                                  FunctionRef<std::vector<NDArray>()> run) {
  refuse_while_recording();
  const Symbol copy = graph::applied(graph, "", entries_of(inputs, "input"), {});
  std::vector<NDArray> results = run();
  for (std::size_t i = 0; i < results.size(); ++i) set_entry(results[i], copy.heads()[i]);
  return results;
}

// Call by call, since each has its own device and mode, and may update an input.
void compute(const NDArray& array) {
  const tracer::Proxy proxy = proxy_of(array);
  if (!proxy) return;
  const ProxyLock lock;
  tracer::Operations operations = tracer::Work({proxy}).operations();
  for (std::shared_ptr<tracer::Operation>& operation : operations) {
    std::vector<NDArray> inputs;
    for (const tracer::Proxy& input : operation->inputs) inputs.push_back(input.slot().array);
    run_plainly(operation->call, inputs, operation->destinations, operation->options);
    operation->resolve(operation->destinations);
    operation = nullptr;
  }
}

}  // namespace emmex::deferred

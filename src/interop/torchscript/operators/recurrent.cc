// Recurrent layers and cells. PyTorch orders the gates as MXNet does.

#include "emmex/ops/layout.h"
#include "emmex/ops/sequence.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

using op::RnnMode;

// PyTorch lists each direction of each layer as: two weights, perhaps two biases, perhaps a
// projection. MXNet has all weights and projections first, and always biases.
Proxy packed_parameters(const Proxies& given, Int cells, bool has_biases, bool projects) {
  const Int each = 2 + (has_biases ? 2 : 0) + (projects ? 1 : 0);
  if (std::ssize(given) != cells * each)
    fail("the layer needs {} parameters, but got {}", cells * each, given.size());
  Proxies weights;
  Proxies biases;
  for (Int i = 0; i < std::ssize(given); ++i) {
    const bool is_bias = has_biases && (i % each == 2 || i % each == 3);
    if (given[i].rank() != (is_bias ? 1 : 2))
      fail("parameter {} can't have shape {}", i, given[i].shape());
    (is_bias ? biases : weights).push_back(reshape(given[i], {given[i].shape().size()}));
    if (!has_biases && i % each < 2)
      biases.push_back(filled({given[i].shape()[0]}, 0.0, given[i].dtype()));
  }
  weights.insert(weights.end(), biases.begin(), biases.end());
  return apply(op::rnn_param_concat, weights, {.dim = 0});
}

Proxies run_layers(const Proxy& x, const Proxies& states, const Proxies& parameters,
                   bool has_biases, op::RNN options) {
  if (x.rank() != 3 || states.size() != (options.mode == RnnMode::kLstm ? 2U : 1U) ||
      states[0].rank() != 3 || states.back().rank() != 3)
    fail("the input and the states don't have the axes that the layer needs");
  options.state_size = states.back().shape()[2];
  options.state_outputs = true;
  if (states[0].shape()[2] != options.state_size) options.projection_size = states[0].shape()[2];
  Proxies inputs = {x, packed_parameters(parameters, states[0].shape()[0], has_biases,
                                         options.projection_size.has_value())};
  inputs.insert(inputs.end(), states.begin(), states.end());
  return apply_all(op::rnn, inputs, options);
}

Proxies states_of(In in) { return in.value(1).is_tensor() ? Proxies{in[1]} : in.proxies(1); }

IValue layers(In in, RnnMode mode) {
  const double share = in.flag(6) ? in.real(5) : 0;
  if (share > 0) Run::current().require_training();
  const auto in_order = [&](const Proxy& x) {
    return in.flag(8) && x.rank() == 3 ? swap_axes(x, 0, 1) : x;
  };
  const Proxies results = run_layers(
      in_order(in[0]), states_of(in), in.proxies(2), in.flag(3),
      {.num_layers = in.integer(4), .bidirectional = in.flag(7), .mode = mode, .p = share});
  const Tensor output = fresh(in_order(results[0]));
  output->strides.reset();
  IValues values(results.begin(), results.end());
  values[0] = output;
  return tuple_of(std::move(values));
}

IValue cell(In in, RnnMode mode) {
  const auto one_step = [](const Proxy& x) { return reshape(x, x.shape().with_inserted(0, 1)); };
  Proxies states = states_of(in);
  for (Proxy& state : states) state = one_step(state);
  if (in.has(4) != in.has(5)) fail("a cell needs both biases or neither");
  const Proxies parameters =
      in.has(4) ? Proxies{in[2], in[3], in[4], in[5]} : Proxies{in[2], in[3]};
  const Proxies results =
      run_layers(one_step(in[0]), states, parameters, in.has(4), {.num_layers = 1, .mode = mode});
  IValues values;
  for (std::size_t i = 1; i < results.size(); ++i)
    values.emplace_back(reshape(results[i], results[i].shape().without(0)));
  return values.size() == 1 ? values[0] : tuple_of(std::move(values));
}

}  // namespace

void add_recurrent_operators(Table& table) {
  const std::pair<const char*, RnnMode> kinds[] = {{"lstm", RnnMode::kLstm},
                                                   {"gru", RnnMode::kGru},
                                                   {"rnn_tanh", RnnMode::kRnnTanh},
                                                   {"rnn_relu", RnnMode::kRnnRelu}};
  for (const auto& [name, kind] : kinds) {
    const RnnMode mode = kind;
    const char* const state = mode == RnnMode::kLstm ? "Tensor[]" : "Tensor";
    table.add_handler(
        text("{}(Tensor self, {} hx, Tensor[] params, bool has_biases, int num_layers, float "
             "dropout, bool train, bool bidirectional, bool batch_first)",
             name, state),
        [mode](In in) { return layers(in, mode); });
    table.add_handler(text("{}_cell(Tensor self, {} hx, Tensor w_ih, Tensor w_hh, Tensor? "
                           "b_ih=None, Tensor? b_hh=None)",
                           name, state),
                      [mode](In in) { return cell(in, mode); });
  }
}

}  // namespace emmex::torchscript

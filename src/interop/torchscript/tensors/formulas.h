#pragma once

// The functions of src/nn on proxies. A script is traced at every call, so what they record is
// cached.

#include <typeinfo>

#include "base/key.h"
#include "interop/torchscript/tensors/proxies.h"

namespace emmex::torchscript {

using emmex::append_to_key;
void append_to_key(std::string& key, const nn::Pad& layer);
void append_to_key(std::string& key, const nn::Pool& layer);
void append_to_key(std::string& key, const nn::Resize& layer);

/// Records `function`, or what it recorded before for that key and inputs of those types.
Proxies cached_formula(std::string key, const Proxies& inputs,
                       FunctionRef<ir::Values(ir::Graph&, const ir::Values&)> function);

/// Records function(values of the inputs, options...). An absent input becomes an empty Value. The
/// function can't capture, so that the options are all that it depends on.
template <class Function, class... Options>
  requires std::is_empty_v<Function>
auto formula(const Proxies& inputs, Function function, const Options&... options) {
  std::string key;
  append_to_key(key, &typeid(Function));
  (append_to_key(key, options), ...);
  Proxies results =
      cached_formula(std::move(key), inputs, [&](ir::Graph&, const ir::Values& values) {
        return ir::Values{function(values, options...)};
      });
  if constexpr (std::same_as<decltype(function({}, options...)), ir::Value>) {
    return results[0];
  } else {
    return results;
  }
}

/// A layer of src/nn: as MXNet's operator if that has the options, and else as a formula.
template <class Options>
Proxy apply(ir::Value (*layer)(ir::Value, const Options&), const Proxy& x,
            const std::type_identity_t<Options>& options) {
  if (const auto call = ops::call_for(options, x.type())) return apply_all(*call, {x})[0];
  return formula(
      {x}, [](const ir::Values& in, auto own, const Options& p) { return own(in[0], p); }, layer,
      options);
}

}  // namespace emmex::torchscript

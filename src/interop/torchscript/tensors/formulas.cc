#include "interop/torchscript/tensors/formulas.h"

#include <algorithm>

#include "base/lru_cache.h"

namespace emmex::torchscript {
namespace {

constexpr std::size_t kMostFormulaBytes = std::size_t{32} << 20;

// A trace on placeholders. Its outputs come from one formula, or are inputs or tables.
struct CachedFormula {
  Proxies inputs;
  Proxies outputs;
};

void append_all(std::string& key, const auto&... fields) { (append_to_key(key, fields), ...); }

}  // namespace

// Structured bindings stop compiling when a struct gains a field.

void append_to_key(std::string& key, const nn::Pad& layer) {
  const auto& [before, after, mode, value, cuts_first] = layer;
  append_all(key, before, after, mode, value, cuts_first);
}

void append_to_key(std::string& key, const nn::Pool& layer) {
  const auto& [kind, window, last_window, counts_padding, lp] = layer;
  append_all(key, kind, window.size, window.stride, window.dilation, window.pad_begin,
             window.pad_end, last_window, counts_padding, lp.p, lp.is_signed);
}

void append_to_key(std::string& key, const nn::Resize& layer) {
  const auto& [axes, mode, coordinates, arithmetic, a, antialias, excludes, outside] = layer;
  append_all(key, axes.size(), mode, coordinates, arithmetic, a, antialias, excludes, outside);
  for (const auto& [axis, size, scale, rounding, start, end] : axes)
    append_all(key, axis, size.hint(), scale.value_or(-1), rounding, start, end);
}

Proxies cached_formula(std::string key, const Proxies& inputs,
                       FunctionRef<ir::Values(ir::Graph&, const ir::Values&)> function) {
  static auto* const cache = new LruCache<const CachedFormula>(cache_budget(kMostFormulaBytes));
  // An export's symbols mean nothing to a later call.
  const bool is_kept = !Run::current().is_capturing();
  for (const Proxy& input : inputs) {
    if (is_kept)
      append_all(key, input ? input.dtype() : DType::kUnknown, input ? input.shape() : Shape());
  }
  std::shared_ptr<const CachedFormula> cached = is_kept ? cache->find(key) : nullptr;
  if (cached == nullptr) {
    CachedFormula made;
    tracer::Tracer scratch;
    tracer::LayerScope scope(scratch, /*has_lasting_tables=*/true);
    if (!is_kept)
      scope.graph().origin = std::make_shared<const std::string>(Run::current().operator_name());
    ir::Values values;
    for (const Proxy& input : inputs) {
      made.inputs.push_back(input ? Proxy::placeholder(input.type()) : input);
      values.push_back(scope.value_of(made.inputs.back()));
    }
    made.outputs = scope.proxies_of(function(scope.graph(), values));
    std::size_t size_bytes = scope.graph().nodes().size() * 2 * sizeof(ir::Node);
    for (const ir::Node& node : scope.graph().nodes())
      size_bytes += node.as<ir::Host>() && node.inputs.empty() ? node.types[0].size_bytes() : 0;
    cached = std::make_shared<const CachedFormula>(std::move(made));
    if (is_kept) cache->insert(std::move(key), cached, size_bytes);
  }

  const auto actual = [&](const Proxy& proxy) {
    const auto found = std::ranges::find(cached->inputs, proxy);
    return found == cached->inputs.end() ? proxy : inputs[found - cached->inputs.begin()];
  };
  Proxies recorded;
  Proxies results;
  for (const Proxy& output : cached->outputs) {
    const tracer::Operation* const producer = output ? output.slot().producer.get() : nullptr;
    if (producer != nullptr && recorded.empty()) {
      Proxies operands(producer->inputs.size());
      std::ranges::transform(producer->inputs, operands.begin(), actual);
      recorded = apply_all(producer->call, operands);
    }
    results.push_back(producer != nullptr ? recorded[output.slot().output] : actual(output));
  }
  return results;
}

}  // namespace emmex::torchscript

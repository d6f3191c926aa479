#include "passes/backends.h"

#include "base/error.h"
#include "base/lru_cache.h"
#include "base/parse.h"
#include "base/terminal.h"
#include "graph/editing.h"
#include "passes/int8/fusion.h"
#include "passes/partition.h"

namespace emmex::passes {
namespace {

constexpr std::string_view kSharesInputs = "dedup_subgraph";

template <class T>
LruCache<const T>& table_of() {
  static auto* const table = new LruCache<const T>(kUnbounded);
  return *table;
}

bool groups_by_operator(std::string_view backend) {
  return backend == "default" || backend == "default_v2";
}

void require_grouping_by_operator(const std::string& backend) {
  if (!groups_by_operator(backend))
    fail("only 'default' and 'default_v2' take a list of operators, not '{}'", backend);
}

Symbol grouped(const Symbol& symbol, const NameSet& operators, bool shares) {
  return partitioned(
      symbol, [&](const Node& node) { return operators.contains(operator_of(node)); }, shares);
}

Symbol built_in(const Symbol& symbol, const std::string& backend, bool shares) {
  // Every Plan fuses what these two would, and more.
  if (backend == "MKLDNN" || backend == "ONEDNN") return graph::deep_copy(symbol);
  if (backend == "MKLDNN_QUANTIZE") return fused_for_quantization(symbol, Dialect::kMkldnn);
  if (backend == "ONEDNN_QUANTIZE") return fused_for_quantization(symbol, Dialect::kOnednn);
  if (backend == "static_shape")
    return partitioned(symbol, [](const Node& node) { return !node.call.op->is_opaque(); }, shares);
  if (!groups_by_operator(backend)) {
    fail(
        "there is no backend '{}'; Emmex has MKLDNN, ONEDNN, MKLDNN_QUANTIZE, ONEDNN_QUANTIZE, "
        "static_shape, default, default_v2 and those of the libraries that were loaded",
        backend);
  }
  const std::shared_ptr<const NameSet> operators = table_of<NameSet>().find(backend);
  if (operators == nullptr)
    fail("backend '{}' has no operators to group; MXSetSubgraphPropertyOpNamesV2 sets them",
         backend);
  return grouped(symbol, *operators, shares);
}

}  // namespace

bool shares_inputs(const Attrs& options) {
  const auto found = options.find(kSharesInputs);
  return found != options.end() && parse_bool(found->second);
}

BackendResult optimized_for(const Symbol& symbol, const std::string& backend,
                            const BackendRequest& request) {
  if (const std::shared_ptr<const Backend> added = table_of<Backend>().find(backend)) {
    try {
      return (*added)(symbol, request);
    } catch (const Error& error) {
      rethrow_at(text("backend '{}'", backend), error);
    }
  }
  BackendResult result = {built_in(symbol, backend, shares_inputs(request.options))};
  for (const auto& [key, value] : request.options) {
    if (key != kSharesInputs) warn(text("backend '{}' has no option '{}'", backend, key));
  }
  return result;
}

void add_backend(const std::string& name, Backend backend) {
  table_of<Backend>().insert(name, std::make_shared<const Backend>(std::move(backend)));
}

Symbol partitioned_by_operators(const Symbol& symbol, const std::string& backend,
                                const std::vector<std::string>& operators) {
  require_grouping_by_operator(backend);
  return grouped(symbol, operators_named(operators), false);
}

void set_backend_operators(const std::string& backend,
                           std::optional<std::vector<std::string>> operators) {
  require_grouping_by_operator(backend);
  if (!operators) return table_of<NameSet>().erase(backend);
  table_of<NameSet>().insert(backend, std::make_shared<const NameSet>(operators_named(*operators)));
}

}  // namespace emmex::passes

// _CachedOp, a graph as one node. It costs nothing at run time: it lowers into the Plan around it.

#include <algorithm>

#include "array/cached_op.h"
#include "emmex/io.h"
#include "passes/families.h"
#include "passes/subgraph.h"

namespace emmex::passes {
namespace {

struct Cached {
  /// As JSON, which also tells two nodes' Plans apart.
  std::string subgraph{};
  std::shared_ptr<const Subgraph> graph{};
  /// Only for a graph that no Plan can hold.
  std::shared_ptr<const CachedOp> function{};
};

ops::OpaqueResult run(const Cached& p, ops::OpaqueInputs& in) {
  CachedOp::States states;
  return {(*p.function)(in.arrays, {}, {.context = in.context, .training = in.training}, states)};
}

// The other attributes only tune MXNet's own executor.
ops::Call read_call(const ops::Operator& lowered, const ops::Operator& opaque, const Attrs& attrs,
                    std::vector<Symbol> subgraphs) {
  if (const auto json = attrs.find("subgraph"); json != attrs.end() && subgraphs.empty())
    subgraphs.push_back(symbol_from_json(json->second));
  const auto p = std::make_shared<Cached>();
  p->graph = only_subgraph(subgraphs);
  p->subgraph = to_json(subgraphs[0]);
  const auto is_opaque = [](const auto& node) {
    return !node->is_variable() && node->call.op->is_opaque();
  };
  if (std::ranges::any_of(p->graph->order().nodes(), is_opaque))
    p->function = std::make_shared<const CachedOp>(subgraphs[0]);
  return {p->function ? &opaque : &lowered, p, std::move(subgraphs)};
}

}  // namespace

void add_subgraph_ops(ops::Registry& registry) {
  for (const char* name : {"_CachedOp", "_CachedOpThreadSafe"}) {
    ops::Operator& op = registry.add(
        op::Function<Cached>(name),
        {.doc = "Runs the graph that its node holds, or that `subgraph` gives as JSON.",
         .list_inputs = [](const Cached& p) { return p.graph->inputs(); },
         .outputs = [](const Cached& p) { return p.graph->outputs(); },
         .params = {ops::param(&Cached::subgraph, "subgraph", "The graph.").unlisted()},
         .infer = [](const Cached& p, ops::Shapes& s) { p.graph->infer(s); },
         .types = [](const Cached& p, ops::Types& t) { p.graph->infer(t); },
         .lower = [](const Cached& p, ops::Inputs& in) { return p.graph->lower(in); }});
    auto* const opaque = new ops::Operator(op);
    opaque->lower = nullptr;
    opaque->run = ops::Hook<Cached, ops::OpaqueResult, ops::OpaqueInputs&>(run).erased;
    op.read_call =
        opaque->read_call = [&op, opaque](const Attrs& attrs, std::vector<Symbol> subgraphs) {
          return read_call(op, *opaque, attrs, std::move(subgraphs));
        };
  }
}

}  // namespace emmex::passes

// The symbolic dimensions among a primitive's parameters.

#include <algorithm>

#include "base/shape_env.h"
#include "ir/graph.h"

namespace emmex::ir {
namespace {

// Visits each Shape and Dim. Members of one name have one meaning in all primitives.
template <class P>
void for_each_size(P& p, auto visit) {
  if constexpr (requires { p.type; }) visit(p.type.shape);
  if constexpr (requires { p.shape; }) visit(p.shape);
  if constexpr (requires { p.data_shape; }) visit(p.data_shape);
  if constexpr (requires { p.begin; }) visit(p.begin);
  if constexpr (requires { p.step; }) visit(p.step);
  if constexpr (requires { p.count; }) visit(p.count);
  if constexpr (requires { p.offset; }) visit(p.offset);
  if constexpr (requires { p.window; }) {
    for (auto* part : {&p.window.size, &p.window.pad_begin, &p.window.pad_end}) visit(*part);
  }
  if constexpr (std::same_as<const P, const Host>) {
    for (auto& type : p.results) visit(type.shape);
  }
}

}  // namespace

bool is_symbolic(const Primitive& primitive) {
  const auto* loop = std::get_if<Loop>(&primitive);
  bool found = loop != nullptr && std::ranges::any_of(loop->body->nodes(), &Node::is_symbolic);
  const auto look = [&](const auto& size) { found = found || size.is_symbolic(); };
  std::visit([&](const auto& p) { for_each_size(p, look); }, primitive);
  return found;
}

Primitive with_sizes(Primitive primitive, const Sizes& sizes) {
  std::visit([&](auto& p) { for_each_size(p, [&](auto& size) { size = sizes(size); }); },
             primitive);
  if (const auto* size = std::get_if<Size>(&primitive))
    return Constant{{size->dtype, {}}, static_cast<double>(size->count.hint())};
  return primitive;
}

}  // namespace emmex::ir

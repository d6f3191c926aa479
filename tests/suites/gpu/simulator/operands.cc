#include "suites/gpu/simulator/operands.h"

#include <bit>
#include <cstring>

#include "base/element.h"
#include "plan/plan.h"

namespace emmex::simulator {
namespace {

void for_each_element(int device, const Operand& operand, FunctionRef<void(std::byte*)> visit) {
  const Layout& layout = operand.layout;
  Shape at = layout.shape();
  for (int axis = 0; axis < at.rank(); ++axis) --at[axis];
  std::byte* const first = resolve_on(device, operand.address,
                                      layout.offset_bytes(at).pinned() + size_of(layout.dtype()));
  at = Shape::filled(at.rank(), 0);
  for (std::int64_t left = layout.shape().size(); left > 0; --left) {
    visit(first + layout.offset_bytes(at).pinned());
    for (int axis = at.rank() - 1; axis >= 0 && ++at[axis] == layout.shape()[axis]; --axis)
      at[axis] = 0;
  }
}

engine::Region region_over(Cells& cells) {
  const std::size_t size_bytes = cells.size() * sizeof(double);
  return {std::make_shared<engine::Buffer>(reinterpret_cast<std::byte*>(cells.data()), size_bytes,
                                           cpu(), nullptr),
          0, size_bytes};
}

}  // namespace

Cells Operand::read(int device, bool as_tf32) const {
  constexpr std::uint64_t kLastKeptBit = std::uint64_t{1} << (52 - 10);
  Cells cells;
  for_each_element(device, *this, [&](const std::byte* element) {
    const double x = load_real(layout.dtype(), element);
    const auto rounded = (std::bit_cast<std::uint64_t>(x) + kLastKeptBit / 2) & -kLastKeptBit;
    cells.push_back(as_tf32 && x == x ? std::bit_cast<double>(rounded) : x);
  });
  return cells;
}

void Operand::write(int device, const Cells& cells) const {
  require(std::ssize(cells) == layout.shape().size(), "a result has the shape that was described");
  auto cell = cells.begin();
  for_each_element(device, *this,
                   [&](std::byte* element) { store_real(layout.dtype(), *cell++, element); });
}

bool Operand::is_aligned(std::size_t bytes) const {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

void compute(int device, const std::vector<Operand>& inputs, const std::vector<Operand>& outputs,
             FunctionRef<ir::Values(const ir::Values&)> function, bool as_tf32) {
  ir::Graph graph;
  std::deque<Cells> cells;
  engine::Access access;
  for (const Operand& input : inputs) {
    graph.add_input({DType::kFloat64, input.layout.shape()});
    const bool is_factor = as_tf32 && cells.size() < 2;
    access.reads.push_back(region_over(cells.emplace_back(input.read(device, is_factor))));
  }
  graph.outputs = function(ir::Values(graph.inputs()));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    require(graph.outputs[i].shape() == outputs[i].layout.shape(),
            text("a result of {} is not described as {}", graph.outputs[i].shape(),
                 outputs[i].layout.shape()));
    access.writes.push_back(region_over(cells.emplace_back(graph.outputs[i].shape().size())));
  }
  plan::Plan(graph, backend::cpu_backend()).run(access);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i].write(device, cells[inputs.size() + i]);
}

double factor_at(const void* address, DType dtype) {
  return dtype == DType::kFloat64 ? *static_cast<const double*>(address)
                                  : *static_cast<const float*>(address);
}

}  // namespace emmex::simulator

#include "backend/backend.h"

#include <algorithm>
#include <cstring>

#include "engine/driver.h"
#include "ir/build.h"

namespace emmex::backend {
namespace {

class HostStream final : public Stream {
 public:
  void copy(const std::byte* source, std::byte* target, std::size_t size_bytes) override {
    std::memcpy(target, source, size_bytes);
  }
  std::shared_ptr<engine::Event> record() override { return nullptr; }
};

class HostKernel final : public Kernel {
 public:
  HostKernel(ir::Host host, const KernelRequest& request) : host_(std::move(host)) {
    for (const Layout& input : request.inputs) inputs_.push_back(input.type);
  }

  void launch(const Launch& launch) const override {
    // An empty array may have long axes, along which the function would loop for nothing.
    if (std::ranges::count(host_.results, 0, &ir::Type::size_bytes) == std::ssize(host_.results))
      return;
    std::vector<ir::HostArray> arrays;
    arrays.reserve(inputs_.size() + host_.results.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      arrays.push_back({&inputs_[i], launch.inputs[i]});
    for (std::size_t i = 0; i < host_.results.size(); ++i) {
      arrays.push_back({&host_.results[i], launch.outputs[i]});
      if (!host_.decomposition)
        std::fill_n(launch.outputs[i], host_.results[i].size_bytes(), std::byte{0});
    }
    const ir::HostArrays all = arrays;
    host_.function(all.first(inputs_.size()), all.last(host_.results.size()));
  }

 private:
  ir::Host host_;
  std::vector<ir::Type> inputs_;
};

}  // namespace

Stream& host_stream() {
  static auto* const stream = new HostStream;
  return *stream;
}

const Backend& backend_for(Context context) {
  engine::Device* const device = engine::device_of(context);
  return device == nullptr ? cpu_backend() : static_cast<Accelerator*>(device)->backend();
}

ir::Fused lone_program(const KernelRequest& request) {
  using Kind = ir::Fused::Instruction::Kind;
  ir::Fused program = {.shape = request.inputs[0].shape()};
  const int inputs = static_cast<int>(request.inputs.size());
  for (int i = 0; i < inputs; ++i) {
    program.code.push_back({.dtype = request.inputs[i].dtype(), .operands = {i}});
  }
  if (const auto* reduce = std::get_if<ir::Reduce>(&request.primitive)) {
    program.axes = reduce->axes;
    program.results = {{0, reduce->op}};
    return program;
  }
  const auto* map = std::get_if<ir::Map>(&request.primitive);
  program.code.push_back({.kind = map != nullptr ? Kind::kMap : Kind::kCast,
                          .dtype = request.outputs[0].dtype(),
                          .op = map != nullptr ? map->op : ir::Opcode::kCopy,
                          .operands = {0, 1, 2}});
  program.results = {{inputs}};
  return program;
}

LayoutChoice host_layouts(const ir::Node& node) {
  LayoutChoice choice = {.output = ir::all_axes(node.output().rank())};
  for (const ir::Value input : node.inputs) choice.inputs.emplace_back(ir::all_axes(input.rank()));
  return choice;
}

std::shared_ptr<const Kernel> host_kernel(const ir::Host& p, const KernelRequest& request) {
  return std::make_shared<HostKernel>(p, request);
}

}  // namespace emmex::backend

#include "array/user_kernel.h"

#include <cstring>

#include "array/state.h"
#include "base/collections.h"
#include "base/error.h"
#include "engine/placement.h"

namespace emmex {

UserKernel UserKernel::from_body(const std::string& name, const std::vector<NamedArray>& inputs,
                                 const std::vector<NamedArray>& outputs, const std::string& body) {
  std::vector<Parameter> parameters;
  std::string signature;
  std::string constants;
  for (const auto* arrays : {&inputs, &outputs}) {
    for (const auto& [own, example] : *arrays) {
      const bool is_written = arrays == &outputs;
      signature +=
          text("{}{}float* {}", parameters.empty() ? "" : ", ", is_written ? "" : "const ", own);
      parameters.push_back({.is_written = is_written});
      std::string dimensions;
      for (const std::int64_t dimension : example.shape()) dimensions += text("{}, ", dimension);
      constants += text("const int {0}_ndim = {1};\nconst int {0}_dims[] = {{{2}}};\n", own,
                        example.shape().rank(), dimensions.empty() ? "1" : dimensions);
    }
  }
  const std::string source =
      text("extern \"C\" __global__ void {}({}) {{\n{}{}\n}}\n", name, signature, constants, body);
  return {engine::driver().compile(source, {}, {}), name, std::move(parameters)};
}

void UserKernel::launch(Context context, const std::vector<Argument>& arguments,
                        const engine::LaunchShape& shape) const {
  engine::Device* const device = engine::device_of(context);
  if (device == nullptr) fail("kernel '{}' runs on a GPU, not on {}", name_, context);
  if (arguments.size() != parameters_.size())
    fail("kernel '{}' takes {} arguments, but got {}", name_, parameters_.size(), arguments.size());
  engine::Access access = {.places_itself = true};
  std::vector<std::uint64_t> values(arguments.size());
  // The argument that each of the reads is.
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& [dtype, is_array, is_written] = parameters_[i];
    if (!is_array) {
      std::memcpy(&values[i], arguments[i].number, size_of(dtype));
      continue;
    }
    const NDArray& array = arguments[i].array;
    if (array.dtype() != dtype)
      fail("argument {} of kernel '{}' must be {}, not {}", i, name_, dtype, array.dtype());
    positions.push_back(i);
    access.reads.push_back(region_of(array));
    if (is_written) access.writes.push_back(region_of(array));
  }
  const auto work = [=, module = module_, name = name_](const engine::Access& given) {
    engine::run_on(device, given, [&](const engine::Access& local) {
      std::vector<std::uint64_t> filled = values;
      for (std::size_t i = 0; i < positions.size(); ++i)
        filled[positions[i]] = reinterpret_cast<std::uintptr_t>(local.reads[i].data());
      auto addresses = map_to_vector(filled, [](std::uint64_t& value) -> void* { return &value; });
      module->launch(device->compute(), name, shape, addresses);
    });
  };
  engine::submit(std::move(access), work, engine::Cost::kSmall);
}

}  // namespace emmex

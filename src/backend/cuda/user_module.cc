#include "backend/cuda/user_module.h"

#include "backend/cuda/gpu.h"

namespace emmex::cuda {
namespace {

// A kernel has to ask for more.
constexpr unsigned kDefaultSharedBytes = 48 << 10;

class UserModule final : public engine::UserModule {
 public:
  UserModule(CudaSource source, int architecture) : source_(std::move(source)) {
    compiled_for(architecture);
  }
  UserModule(const UserModule&) = delete;
  UserModule& operator=(const UserModule&) = delete;

  ~UserModule() override {
    for (const auto& [gpu, module] : modules_) gpu->unload(module);
  }

  void launch(engine::Queue& queue, const std::string& name, const engine::LaunchShape& shape,
              std::span<void*> arguments) override {
    const Queue& own = queue_of(queue);
    const ContextGuard current(own.gpu().handle());
    CUfunction function = function_on(own.gpu(), name);
    if (shape.shared_bytes > kDefaultSharedBytes) {
      check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(shape.shared_bytes)),
            "asking for that much shared memory");
    }
    const auto& [grid, block, shared_bytes] = shape;
    check(cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                         shared_bytes, own.handle(), arguments.data(), nullptr),
          text("launching '{}'", name).c_str());
  }

 private:
  const Compiled& compiled_for(int architecture) {
    if (!compiled_.contains(architecture))
      compiled_.emplace(architecture, compile(source_, architecture));
    return compiled_.at(architecture);
  }

  CUfunction function_on(Gpu& gpu, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const Compiled& compiled = compiled_for(gpu.architecture());
    if (!modules_.contains(&gpu)) {
      CUmodule module = nullptr;
      check(cuModuleLoadData(&module, compiled.image.c_str()), "cuModuleLoadData");
      modules_[&gpu] = module;
    }
    const auto exported = compiled.symbols.find(name);
    const std::string& symbol = exported == compiled.symbols.end() ? name : exported->second;
    CUfunction function = nullptr;
    const CUresult result = cuModuleGetFunction(&function, modules_.at(&gpu), symbol.c_str());
    if (result == CUDA_ERROR_NOT_FOUND)
      fail("the module has no kernel '{}'; declare it extern \"C\", or list it as an export", name);
    check(result, "cuModuleGetFunction");
    return function;
  }

  CudaSource source_;
  std::mutex mutex_;
  std::map<int, Compiled> compiled_;
  std::map<Gpu*, CUmodule> modules_;
};

}  // namespace

std::unique_ptr<engine::UserModule> new_user_module(CudaSource source, int architecture) {
  return std::make_unique<UserModule>(std::move(source), architecture);
}

}  // namespace emmex::cuda

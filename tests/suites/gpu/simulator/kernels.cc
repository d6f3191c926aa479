// NVRTC and launches. An "image" is the source itself, which the host's compiler builds, with traps
// for overflow and misalignment. A block's threads are fibres, which take turns between barriers.

#include <dlfcn.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "backend/special_functions.h"
#include "base/element.h"
#include "base/file.h"
#include "suites/gpu/simulator/host_cuda.h"
#include "suites/gpu/simulator/machine.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct _nvrtcProgram {
  std::string source;
  std::set<std::string> exports{};
};

struct CUmod_st {
  std::string source;
  int device;
};

struct CUfunc_st {
  void (*run_thread)(const View*, void**);
  std::vector<std::size_t> parameter_bytes;
  int device;
};

namespace {

constexpr std::size_t kMostParameters = 64;
constexpr std::size_t kMostThreads = 1024;
constexpr std::size_t kStackBytes = std::size_t{32} << 10;

// A fork would wait for the engine, which may be in this very call.
bool run_compiler(const Path& source, const Path& library) {
  std::vector<std::string> words = {
      EMMEX_HOST_COMPILER,
      "-std=c++17",
      "-w",
      "-pipe",
      "-shared",
      "-fPIC",
      "-nostdlib",
      "-fno-exceptions",
      "-fno-asynchronous-unwind-tables",
      "-fno-gnu-unique",
      "-ffp-contract=off",
      "-fsanitize=alignment,signed-integer-overflow,integer-divide-by-zero,shift-exponent",
      "-fsanitize-undefined-trap-on-error",
      "-Wl,-Bsymbolic",
      source.string(),
      "-o",
      library.string()};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  int status = 1;
  return posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

void write_plainly(const Path& path, const std::string& content) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "w"), std::fclose);
  require(file != nullptr && std::fputs(content.c_str(), file.get()) >= 0,
          "its folder is writable");
}

// Each source stays in the folder as NAME.cu, for the real NVRTC to try.
void* library_for(const std::string& source, const std::string& kernel) {
  const char* const folder = std::getenv("EMMEX_SIMULATED_KERNELS");
  require(folder != nullptr, "EMMEX_SIMULATED_KERNELS names a folder");
  const std::string whole =
      text("{}{}\n#define KERNEL {}\n{}", kBeforeKernel, source, kernel, kAfterKernel);
  const Path stem = Path(folder) / text("{:016x}", std::hash<std::string>()(whole));
  const Path library = stem.string() + ".so";
  if (!is_file(library)) {
    make_folders(folder);
    const std::string own = text("{}-{}", stem.string(), getpid());
    write_plainly(own + ".cc", whole);
    require(run_compiler(own + ".cc", own), own + ".cc compiles");
    write_plainly(stem.string() + ".cu", source);
    move_file(own, library);
    std::filesystem::remove(own + ".cc");
  }
  void* const loaded = dlopen(library.c_str(), RTLD_NOW);
  require(loaded != nullptr, library.string() + " loads");
  return loaded;
}

Index3 position_in(const Index3& size, unsigned number) {
  return {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

// One launch runs at a time, under the machine's lock.
class Grid {
 public:
  Grid(const CUfunc_st& function, Index3 grid, Index3 block, void** arguments)
      : function_(function),
        arguments_(arguments),
        view_{{}, {}, block, grid, barrier, from_f16, to_f16, erfinv} {}

  // Every other launch goes backwards, so no kernel can count on an order.
  void run() {
    static bool is_backward = false;
    is_backward = !is_backward;
    running = this;
    const auto in_order = [](unsigned count) {
      std::vector<unsigned> numbers(count);
      for (unsigned i = 0; i < count; ++i) numbers[i] = is_backward ? count - 1 - i : i;
      return numbers;
    };
    const auto [columns, rows, layers] = view_.block_size;
    const std::vector<unsigned> threads = in_order(columns * rows * layers);
    for (const unsigned block :
         in_order(view_.grid_size.x * view_.grid_size.y * view_.grid_size.z)) {
      view_.block = position_in(view_.grid_size, block);
      run_block(threads);
    }
  }

 private:
  struct Fibre {
    ucontext_t context;
    std::array<std::byte, kStackBytes> stack;
  };

  static inline Grid* running = nullptr;

  static float from_f16(unsigned short bits) {
    return static_cast<float>(load_real(DType::kFloat16, reinterpret_cast<std::byte*>(&bits)));
  }
  static unsigned short to_f16(float x) {
    unsigned short bits = 0;
    store_real(DType::kFloat16, x, reinterpret_cast<std::byte*>(&bits));
    return bits;
  }
  static double erfinv(double x) { return backend::special_function(ir::Opcode::kErfinv, x, 0); }

  static void barrier() {
    require(running->present_ != nullptr, "all threads of a block come to a barrier, or none");
    ++running->waiting_count_;
    swapcontext(&running->present_->context, &running->scheduler_);
  }
  static void run_thread() { running->function_.run_thread(&running->view_, running->arguments_); }

  void resume(unsigned thread, bool is_new) {
    static auto* const fibres = new Fibre[kMostThreads];
    present_ = &fibres[thread];
    view_.thread = position_in(view_.block_size, thread);
    if (is_new) {
      getcontext(&present_->context);
      present_->context.uc_stack = {.ss_sp = present_->stack.data(), .ss_size = kStackBytes};
      present_->context.uc_link = &scheduler_;
      makecontext(&present_->context, run_thread, 0);
    }
    swapcontext(&scheduler_, &present_->context);
    present_ = nullptr;
  }

  // If the first thread meets no barrier, the others need no fibres.
  void run_block(const std::vector<unsigned>& threads) {
    waiting_count_ = 0;
    resume(threads[0], true);
    const bool has_barriers = waiting_count_ > 0;
    for (const unsigned thread : std::span(threads).subspan(1)) {
      view_.thread = position_in(view_.block_size, thread);
      has_barriers ? resume(thread, true) : run_thread();
    }
    while (waiting_count_ > 0) {
      require(waiting_count_ == threads.size(),
              "all threads of a block come to a barrier, or none");
      waiting_count_ = 0;
      for (const unsigned thread : threads) resume(thread, false);
    }
  }

  const CUfunc_st& function_;
  void** arguments_;
  View view_;
  ucontext_t scheduler_{};
  Fibre* present_ = nullptr;
  std::size_t waiting_count_ = 0;
};

using Words = std::vector<const void*>;

// Any word of a parameter that is a device's address becomes the host's.
void run(const CUfunc_st& function, Index3 grid, Index3 block, std::vector<Words> parameters) {
  std::vector<void*> arguments;
  for (Words& words : parameters) {
    for (const void*& word : words) {
      if (is_on_device(word)) word = resolve_on(function.device, word, 0);
    }
    arguments.push_back(static_cast<void*>(words.data()));
  }
  Grid(function, grid, block, arguments.data()).run();
}

template <class T>
nvrtcResult give(T* place, T value) {
  *place = value;
  return NVRTC_SUCCESS;
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "the simulated compiler fails"; }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
nvrtcResult nvrtcGetSupportedArchs(int* architectures) { return give(architectures, 90); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram /*program*/, std::size_t* size) {
  return give(size, 0UL);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram /*program*/, char* /*image*/) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram /*program*/, std::size_t* size) {
  return give(size, 1UL);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram /*program*/, char* log) { return give(log, '\0'); }

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 0;
  return give(minor, 0);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*names*/) {
  return give(program, new _nvrtcProgram{source});
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* name) {
  program->exports.insert(name);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* name, const char** symbol) {
  return give(symbol, program->exports.find(name)->c_str());
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const Call call(__func__);
  for (std::string option : std::span(options, count)) {
    if (!option.starts_with("-D")) continue;
    std::ranges::replace(option, '=', ' ');
    program->source.insert(0, text("#define {}\n", option.substr(2)));
  }
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
  return give(size, program->source.size() + 1);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* image) {
  std::memcpy(image, program->source.c_str(), program->source.size() + 1);
  return NVRTC_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = new CUmod_st{static_cast<const char*>(image), current_device()};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const Call call(__func__);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* symbol) {
  const Call call(__func__);
  const std::string name = symbol;
  if (module->source.find(" " + name.substr(0, name.find('<')) + "(") == std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  void* const library = library_for(module->source, name);
  std::vector<std::size_t> sizes(kMostParameters);
  reinterpret_cast<void (*)(std::size_t*)>(dlsym(library, "measure_parameters"))(sizes.data());
  std::erase(sizes, 0);
  *function =
      new CUfunc_st{reinterpret_cast<void (*)(const View*, void**)>(dlsym(library, "run_thread")),
                    sizes, module->device};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute /*name*/, int /*value*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned /*shared_bytes*/, CUstream stream, void** arguments,
                        void** /*extra*/) {
  const Call call(__func__);
  constexpr unsigned kMostRows = 65535;
  const std::uint64_t threads = std::uint64_t{block_x} * block_y * block_z;
  if (threads == 0 || threads > kMostThreads || std::min({grid_x, grid_y, grid_z}) == 0 ||
      std::max(grid_y, grid_z) > kMostRows)
    return CUDA_ERROR_INVALID_VALUE;
  require(function->device == current_device(), "a kernel runs in the context that loaded it");
  std::vector<Words> parameters;
  for (const std::size_t size_bytes : function->parameter_bytes) {
    Words& words = parameters.emplace_back((size_bytes + sizeof(void*) - 1) / sizeof(void*));
    std::memcpy(static_cast<void*>(words.data()), *arguments++, size_bytes);
  }
  launch(stream, [=] {
    run(*function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, parameters);
  });
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

// emmex info: what the library finds on this machine.

#include "backend/cpu/vector_kernels.h"
#include "base/system.h"
#include "cli/command.h"
#include "emmex/runtime.h"
#include "engine/driver.h"

namespace emmex::cli {
namespace {

std::string gpus() {
  try {
    return std::to_string(engine::driver().device_count());
  } catch (const Error& error) {
    return text("0 ({})", error.what());
  }
}

Report run_info(const Arguments& /*arguments*/) {
  const std::string target = backend::cpu::vector_targets().at(0);
  const std::vector<std::string> features = cpu_features();
  std::string feature_text;
  for (const std::string& feature : features) feature_text += " " + feature;
  return {.json = {{"version", version()},
                   {"threads", thread_count()},
                   {"gpus", gpu_count()},
                   {"cpu_target", target},
                   {"cpu_features", Json::Array(features.begin(), features.end())}},
          .text = text("Emmex {}\nThreads: {}\nVector target: {}\nCPU features:{}\nGPUs: {}\n",
                       version(), thread_count(), target, feature_text, gpus())};
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Show the version, the threads, the processor's features and the GPUs",
          .examples = "  emmex info --json",
          .options = {},
          .run = run_info};
}

}  // namespace emmex::cli

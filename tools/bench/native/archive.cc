// Runs the TorchScript archive beside the job's file, through the C++ API.

#include <filesystem>
#include <fstream>

#include "emmex/io.h"
#include "emmex/module.h"
#include "serving.h"

namespace {

void serve(char** arguments) {
  const std::filesystem::path job_file = arguments[0];
  const nlohmann::json job = nlohmann::json::parse(std::ifstream(job_file));
  const emmex::Module module = emmex::Module::load(job_file.parent_path() / "model.pt");
  const emmex::NDArray batches = emmex::load_arrays(job["batches"].get<std::string>()).arrays.at(0);
  const auto step = [&](std::int64_t batch) {
    return module.forward({batches.at(batch)}).tensor();
  };
  nlohmann::json outputs;
  for (const std::int64_t batch : job["checked_batches"]) {
    const emmex::NDArray logits = step(batch);
    nlohmann::json& rows = outputs.emplace_back();
    for (std::int64_t row = 0; row < logits.shape()[0]; ++row)
      rows.push_back(logits.at(row).to_vector<float>());
  }
  std::ofstream(arguments[1]) << outputs;
  std::int64_t count = 0;
  bench::time_steps([&] { step(count++ % batches.shape()[0]).wait(); });
}

}  // namespace

int main(int argc, char** argv) { return bench::run_worker(argc, argv, 2, serve); }

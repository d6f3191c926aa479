// Runs an ONNX model or a TorchScript archive on inputs of changing shapes, through the C++ API.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "emmex/io.h"
#include "emmex/module.h"
#include "emmex/onnx.h"
#include "serving.h"

namespace {

using emmex::Dynamic;
using emmex::NDArray;

// NEXT_TOKEN of tools/bench/job.py.
constexpr std::int64_t kNextToken = -1;

// The file names its arrays CALL.INPUT, in that order.
std::vector<std::vector<Dynamic>> load_calls(const std::filesystem::path& file) {
  const emmex::ArrayList list = emmex::load_arrays(file);
  std::vector<std::vector<Dynamic>> calls;
  for (std::size_t i = 0; i < list.arrays.size(); ++i) {
    if (list.names[i].ends_with(".0")) calls.emplace_back();
    calls.back().emplace_back(list.arrays[i]);
  }
  return calls;
}

// From a decoder's logits, keys and values to the inputs for its likeliest token.
std::vector<Dynamic> next_token_inputs(const std::vector<NDArray>& outputs) {
  const NDArray sequence = outputs.at(0).at(0);
  const std::vector<float> logits = sequence.at(sequence.shape()[0] - 1).to_vector<float>();
  const std::vector<std::int64_t> token = {std::ranges::max_element(logits) - logits.begin()};
  std::vector<Dynamic> inputs(outputs.begin(), outputs.end());
  inputs[0] = NDArray::from({1, 1}, token);
  return inputs;
}

// Takes the name of the model's file, which lies beside the job's.
void serve(char** arguments) {
  const std::filesystem::path job_file = arguments[1];
  const std::filesystem::path model = job_file.parent_path() / arguments[0];
  const nlohmann::json job = nlohmann::json::parse(std::ifstream(job_file));
  const emmex::Module module =
      model.extension() == ".onnx" ? emmex::load_onnx(model) : emmex::Module::load(model);
  const auto calls = load_calls(job["calls"].get<std::string>());
  std::vector<NDArray> outputs;
  const auto call = [&](std::int64_t index) {
    const auto inputs = index == kNextToken ? next_token_inputs(outputs) : calls.at(index);
    outputs = module.forward(inputs).tensors();
    for (const NDArray& output : outputs) output.wait();
  };
  {
    emmex::ArrayList checked;
    for (const std::int64_t index : job["checked_batches"]) {
      call(index);
      for (const NDArray& output : outputs) {
        checked.names.push_back(std::to_string(checked.arrays.size()));
        checked.arrays.push_back(output);
      }
    }
    emmex::save_arrays(arguments[2], checked, emmex::ArrayFormat::kNpz);
  }
  bench::time_calls(call);
}

}  // namespace

int main(int argc, char** argv) { return bench::run_worker(argc, argv, 3, serve); }

// Emmex's side of the exchange that bench/turns.py describes. bench/job.py explains the job.

#include <chrono>
#include <cstdint>
#include <exception>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "emmex/emmex.h"

namespace {

using emmex::NDArray;
using Json = nlohmann::json;

NDArray load_array(const Json& path) {
  return emmex::load_arrays(path.get<std::string>()).arrays[0];
}

emmex::Executor bind_model(const Json& job, const emmex::Shape& input_shape, bool trains) {
  auto [symbol, arrays] = emmex::load_checkpoint(job.at("symbol").get<std::string>(),
                                                 job.at("params").get<std::string>());
  emmex::ByName<emmex::Gradient> gradients;
  for (const std::string& name : symbol.arguments()) {
    if (name == "data") {
      arrays[name] = NDArray::zeros(input_shape);
    } else if (name == "softmax_label") {
      arrays[name] = NDArray::zeros({input_shape[0]});
    } else if (trains) {
      gradients[name] = {NDArray::zeros(arrays.at(name).shape())};
    }
  }
  return {symbol, std::move(arrays), std::move(gradients)};
}

class Runner {
 public:
  explicit Runner(const Json& job)
      : batches_(load_array(job.at("batches"))),
        labels_(job.at("labels").is_null() ? NDArray() : load_array(job.at("labels"))),
        executor_(bind_model(job, batches_.shape().without(0), trains())),
        sgd_{.lr = job.at("learning_rate"),
             .momentum = job.at("momentum"),
             .wd = job.at("weight_decay"),
             .rescale_grad = 1 / static_cast<double>(batches_.shape()[1])} {
    for (const auto& [name, gradient] : executor_.gradients()) {
      momenta_[name] = NDArray::zeros(gradient.array.shape());
    }
  }

  // Runs a batch to its end, updates included, and gives the output.
  std::vector<float> step(std::int64_t index) {
    batches_.at(index).copy_to(executor_.arrays().at("data"));
    if (trains()) labels_.at(index).copy_to(executor_.arrays().at("softmax_label"));
    executor_.forward(trains());
    if (trains()) learn();
    return output().to_vector();
  }

  void step_on_next_batch() { step(steps_done_++ % batches_.shape()[0]); }

  const NDArray& output() const { return executor_.outputs()[0]; }

 private:
  bool trains() const { return !labels_.is_none(); }

  void learn() {
    executor_.backward();
    for (const auto& [name, gradient] : executor_.gradients()) {
      const NDArray& weight = executor_.arrays().at(name);
      emmex::op::sgd_mom_update.into(weight, {weight, gradient.array, momenta_.at(name)}, sgd_);
    }
    emmex::wait_all();
  }

  NDArray batches_;
  NDArray labels_;
  emmex::Executor executor_;
  emmex::op::SgdMomUpdate sgd_;
  emmex::ByName<NDArray> momenta_;
  std::int64_t steps_done_ = 0;
};

NDArray outputs_for(Runner& runner, const std::vector<std::int64_t>& batches) {
  std::vector<float> values;
  for (const std::int64_t index : batches) {
    const std::vector<float> output = runner.step(index);
    values.insert(values.end(), output.begin(), output.end());
  }
  return NDArray::from(runner.output().shape().with_inserted(0, std::ssize(batches)), values);
}

std::vector<double> take_turn(Runner& runner, double seconds) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  std::vector<double> times;
  const auto deadline = Clock::now() + Seconds(seconds);
  while (times.size() < 2 || Clock::now() < deadline) {
    const auto start = Clock::now();
    runner.step_on_next_batch();
    times.push_back(Seconds(Clock::now() - start).count());
  }
  return times;
}

void serve(const char* job_path, const char* output_path) {
  const Json job = Json::parse(std::ifstream(job_path));
  emmex::set_thread_count(job.at("threads"));
  Runner runner(job);
  emmex::save_arrays(output_path, {.arrays = {outputs_for(runner, job.at("checked_batches"))}});
  std::cout << "ready\n" << std::flush;
  for (double seconds = 0; std::cin >> seconds;) {
    std::cout << Json(take_turn(runner, seconds)) << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: emmex_worker JOB.json OUTPUT.npy; ./run bench starts it\n";
    return 2;
  }
  try {
    serve(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << "emmex_worker: " << error.what() << '\n';
    return 1;
  }
}

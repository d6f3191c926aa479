#pragma once

// A native worker's side of the exchange that tools/bench/turns.py describes.

#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Times `repeats` calls at once, for steps that are too short for the clock.
template <class Step>
void time_steps(Step step, int repeats = 1) {
  std::cout << "ready\n" << std::flush;
  for (double seconds = 0; std::cin >> seconds;) {
    std::vector<double> times;
    const auto deadline = Clock::now() + Seconds(seconds);
    while (times.empty() || Clock::now() < deadline) {
      const auto start = Clock::now();
      for (int i = 0; i < repeats; ++i) step();
      times.push_back(Seconds(Clock::now() - start).count() / repeats);
    }
    std::cout << nlohmann::json(times) << '\n' << std::flush;
  }
}

/// Where shapes change, each line lists the calls to time.
template <class Call>
void time_calls(Call call) {
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<double> times;
    for (const std::int64_t index : nlohmann::json::parse(line)) {
      const auto start = Clock::now();
      call(index);
      times.push_back(Seconds(Clock::now() - start).count());
    }
    std::cout << nlohmann::json(times) << '\n' << std::flush;
  }
}

/// Runs a worker that takes so many arguments, and returns the exit status.
inline int run_worker(int argc, char** argv, int count, void (*serve)(char** arguments)) {
  if (argc != count + 1) {
    std::cerr << argv[0] << " takes " << count << " arguments; ./run bench starts it\n";
    return 2;
  }
  try {
    serve(argv + 1);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace bench

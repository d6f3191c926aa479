// libFuzzer's entry points. It passes over the options with two dashes, which are ours:
//   fuzzer --list
//   fuzzer --try-seeds
//   fuzzer --target=NAME --prepare=FOLDER            writes FOLDER/seeds/ and FOLDER/dictionary
//   fuzzer --target=NAME [--seconds=N] [LIBFUZZER_OPTION...] [FOLDER... | FILE...]

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <optional>

#include "base/parse.h"
#include "base/stream.h"
#include "base/terminal.h"
#include "base/unicode.h"
#include "emmex/runtime.h"
#include "suites/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming): these are the sanitizers' and libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);
extern "C" int __lsan_do_recoverable_leak_check();
// NOLINTEND(readability-identifier-naming)

namespace emmex::fuzz {
namespace {

// Processor time, unlike libFuzzer's own limits, doesn't depend on what else the machine does.
constexpr double kMostSecondsForAnInput = 20;
constexpr std::string_view kFault = "a fault in Emmex";

Target chosen;
std::optional<double> end_seconds;
std::string_view current_input;

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some : {array_targets(), graph_targets(), data_targets(), script_targets(),
                           std::vector{onnx_target(), rendezvous_target()}})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

bool run(const Target& target, std::string_view input) {
  current_input = input;
  const double start = processor_seconds();
  const bool is_accepted = target.run(input);
  accepts([] { wait_all(); });
  require(processor_seconds() - start < kMostSecondsForAnInput, "an input is dealt with quickly");
  return is_accepted;
}

// Seeds that no longer load would keep the fuzzers at the parsers' first checks.
void try_seeds() {
  for (const Target& target : all_targets()) {
    const Texts seeds = target.seeds();
    const auto accepted =
        std::ranges::count_if(seeds, [&](const std::string& seed) { return run(target, seed); });
    write_stdout(text("{}: {} of {} seeds are accepted\n", target.name, accepted, seeds.size()));
    require(3 * accepted > 2 * std::ssize(seeds), "most seeds are accepted");
  }
}

void prepare(const Path& folder) {
  std::filesystem::remove_all(folder / "seeds");
  make_folders(folder / "seeds");
  for (int number = 0; const std::string& seed : chosen.seeds())
    write_file(folder / "seeds" / std::to_string(number++), bytes_of(seed));
  Texts words = chosen.words != nullptr ? chosen.words() : Texts();
  for (const char* number : {"0", "-1", "65", "1e30", "nan", "65536", "2147483647", "4294967296",
                             "9223372036854775807", "-9223372036854775808"})
    words.emplace_back(number);
  OutputFile dictionary(folder / "dictionary");
  for (const std::string& word : words) {
    std::string escaped;
    for (const unsigned char letter : word) escaped += text("\\x{:02x}", letter);
    if (!word.empty()) dictionary.append(text("\"{}\"\n", escaped));
  }
  dictionary.close();
}

// False if there is nothing left for libFuzzer to do.
bool start(std::span<char*> arguments) {
  const auto option = [&](std::string_view name) -> std::optional<std::string_view> {
    for (const std::string_view argument : arguments) {
      if (argument.starts_with(name)) return argument.substr(name.size());
    }
    return std::nullopt;
  };
  set_thread_count(1);
  const std::vector<Target> targets = all_targets();
  if (option("--list")) {
    for (const Target& target : targets) write_stdout(text("{}\n", target.name));
    return false;
  }
  if (option("--try-seeds")) {
    try_seeds();
    return false;
  }
  const auto found = std::ranges::find(targets, option("--target="), &Target::name);
  if (found == targets.end()) fail("--target= must give one of the names that --list prints");
  chosen = *found;
  if (const auto seconds = option("--seconds=")) end_seconds = parse_real(*seconds);
  const auto folder = option("--prepare=");
  if (folder) prepare(*folder);
  return !folder;
}

// A search after each input, as libFuzzer would make, takes far longer than the input.
void finish() {
  end_seconds.reset();
  require(__lsan_do_recoverable_leak_check() == 0, "no input has leaked memory");
  std::raise(SIGUSR1);
}

}  // namespace

void require(bool condition, std::string_view what) {
  if (condition) return;
  write_stderr(text("SUMMARY: expected that {}\n", printable(what)));
  std::abort();
}

bool accepts(FunctionRef<void()> action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    // Messages quote the input, which may itself come to hold these words.
    require(message.find(kFault) == message.npos || current_input.find(kFault) != message.npos,
            text("the error is the input's: {}", message));
    if (std::getenv("EMMEX_FUZZ_VERBOSE") != nullptr) write_stderr(printable(message) + "\n");
    return false;
  }
}

std::string mutated_bytes(std::string bytes) {
  constexpr std::size_t kGrowthBytes = 32;
  const std::size_t size = std::max<std::size_t>(bytes.size(), 1);
  bytes.resize(size + kGrowthBytes);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  try {
    if (!start({*arguments, static_cast<std::size_t>(*count)})) std::exit(0);
  } catch (const Error& error) {
    write_stderr(text("fuzzer: {}\n", error.what()));
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  run(chosen, {reinterpret_cast<const char*>(data), size});
  if (end_seconds && processor_seconds() > *end_seconds) finish();
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  if (chosen.mutate == nullptr || seed % 8 == 0) return LLVMFuzzerMutate(data, size, room);
  std::mt19937 draws(seed);
  const std::string result = chosen.mutate({reinterpret_cast<const char*>(data), size}, draws);
  return result.copy(reinterpret_cast<char*>(data), room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace emmex::fuzz

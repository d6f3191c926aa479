// Every operator, with arguments that are nearly valid. Each call must give a result or an Error.
//
// EMMEX_ODD_SEED picks other arguments, EMMEX_ODD_ROUNDS tries more of them, and
// EMMEX_ODD_OPERATORS names the only operators to try, with spaces between.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "base/generation.h"
#include "base/parse.h"
#include "emmex/runtime.h"
#include "support/isolated.h"
#include "unit/io/formats/scratch.h"
#include "unit/ops/odd/changes.h"
#include "unit/ops/odd/starts.h"

namespace emmex::odd {
namespace {

using testing::Draws;
using testing::Journal;
using testing::Tally;

constexpr int kMostGuesses = 20000;

std::string setting(const char* name, const char* fallback) {
  const char* const value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

// An optimizer has many real numbers and inputs, which are all alike.
std::size_t step_count(const Trial& trial) {
  std::size_t count = std::min<std::size_t>(trial.inputs.size(), 3);
  for (const ops::Param& param : trial.op->params) count += param.is_fed_at_launch ? 0 : 1;
  return 5 + 3 * std::min<std::size_t>(count, 12);
}

// A round for one operator: it finds a valid call, and then strays from it.
class Round {
 public:
  Round(const ops::Operator& op, std::uint64_t seed, Journal& journal, Tally& tally)
      : op_(op), draws_(seed), journal_(journal), tally_(tally) {
    emmex::seed(seed);
  }

  void run(const std::vector<Trial>& starts) {
    std::optional<Trial> valid = find_valid(starts);
    if (!valid) return journal_.report("no valid call was found; add one to odd/starts.cc");
    for (std::size_t step = 0; step < step_count(*valid); ++step) {
      Trial trial = *valid;
      const bool is_plausible = draws_.chance(0.25);
      change(trial, is_plausible ? vary : disturb);
      if (draws_.chance(0.3)) change(trial, is_plausible || draws_.chance(0.5) ? vary : disturb);
      infer(trial);
      if (run_once(trial) && is_plausible) valid = trial;
      if (step % 2 == 0) check_only(*valid);
    }
    Trial overfed = *valid;
    overfed.inputs.resize(100, {{1}, DType::kFloat32});
    if (!op_.count_param.empty()) overfed.attrs[op_.count_param] = "-1";
    run_once(overfed);
  }

 private:
  // Gives the message of its Error, or nothing.
  std::optional<std::string> attempt(std::string_view stage, const Trial& trial,
                                     FunctionRef<void()> action) {
    journal_.begin(text("{} {}", stage, to_string(trial)));
    try {
      action();
      return std::nullopt;
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (message.empty() || message.find("a fault in Emmex") != std::string_view::npos)
        journal_.report(message);
      return std::string(message);
    } catch (const std::exception& error) {
      journal_.report(text("an exception that is no Error: {}", error.what()));
      return error.what();
    }
  }

  void change(Trial& trial, void (*how)(Trial&, Draws&)) {
    attempt("fitting the inputs after a change to", trial, [&] { how(trial, draws_); });
  }

  std::optional<std::string> error_of(Trial& trial, bool& has_result) {
    trial.training = draws_.chance(0.6);
    trial.order = draws_.one_of({0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 2});
    trial.overwrites = draws_.chance(trial.inputs.empty() ? 0.2 : 0.08);
    trial.seed = draws_.integer(0, 1 << 30);
    bool runs = false;
    if (auto error = attempt("lowering", trial, [&] { runs = is_quick(trial); })) return error;
    if (!runs) return std::nullopt;
    auto error = attempt("running", trial, [&] { run_eagerly(trial, has_result); });
    attempt("finishing", trial, [] { wait_all(); });
    return error;
  }

  bool run_once(Trial& trial) {
    bool has_result = false;
    const bool has_failed = error_of(trial, has_result).has_value();
    tally_.results += has_result ? 1 : 0;
    tally_.errors += has_failed && !has_result ? 1 : 0;
    return has_result;
  }

  // Without a run it takes little time, so the numbers that might overflow get more tries.
  void check_only(const Trial& trial) {
    for (int i = 0; i < 3; ++i) {
      Trial changed = trial;
      change(changed, disturb_outline);
      if (draws_.chance(0.3)) change(changed, disturb_outline);
      if (!attempt("lowering", changed, [&] { is_quick(changed); })) infer(changed);
    }
  }

  void infer(Trial trial) {
    Shape output = Shape::unknown();
    attempt("inferring", trial, [&] {
      const std::vector<Shape> outputs = infer_symbolically(trial, output);
      if (!outputs.empty()) output = blurred(outputs[0], draws_);
    });
    if (draws_.chance(0.2)) output = blurred(draws_.shape(draws_.integer(0, 4), 5), draws_);
    blur(trial, draws_);
    attempt(text("inferring, for an output {},", output), trial,
            [&] { infer_symbolically(trial, output); });
  }

  // A guess that meets a new error has probably passed the checks before it, so it is varied too.
  std::optional<Trial> find_valid(const std::vector<Trial>& starts) {
    std::vector<Trial> known;
    std::ranges::copy_if(starts, std::back_inserter(known),
                         [&](const Trial& start) { return start.op == &op_; });
    std::vector<std::pair<std::string, Trial>> leads;
    for (int guess = 0; guess < kMostGuesses; ++guess) {
      Trial trial = {&op_};
      if (!known.empty()) {
        trial = known[draws_.integer(0, static_cast<int>(known.size()) - 1)];
      } else if (leads.empty() || draws_.chance(0.4)) {
        attempt("guessing a call of", trial, [&] { trial = guessed(op_, draws_); });
      } else {
        const int last = static_cast<int>(leads.size()) - 1;
        trial = leads[std::max(draws_.integer(0, last), draws_.integer(0, last))].second;
        change(trial, vary);
      }
      bool has_result = false;
      std::string message = error_of(trial, has_result).value_or("");
      if (has_result) return trial;
      std::erase_if(message, [](unsigned char c) { return std::isalpha(c) == 0; });
      const auto same = std::ranges::find(leads, message, &decltype(leads)::value_type::first);
      if (same == leads.end()) {
        leads.emplace_back(message, trial);
      } else {
        same->second = trial;
      }
    }
    return std::nullopt;
  }

  const ops::Operator& op_;
  Draws draws_;
  Journal& journal_;
  Tally& tally_;
};

// It depends on no other operator, so a fault comes again when its operator is tried alone.
std::uint64_t seed_for(const std::string& name, std::uint64_t seed, std::uint64_t round) {
  for (const char letter : name) seed = seed * 1000003 + letter;
  return seed * 1000003 + round;
}

TEST(OddArgumentsDeathTest, GiveAResultOrAnError) {
  const std::int64_t seed = parse_integer(setting("EMMEX_ODD_SEED", "1"));
  const auto rounds = static_cast<int>(parse_integer(setting("EMMEX_ODD_ROUNDS", "1")));
  const std::string only = " " + setting("EMMEX_ODD_OPERATORS", "") + " ";
  std::vector<const ops::Operator*> operators = ops::all_operators();
  std::erase_if(operators, [&](const ops::Operator* op) {
    return only != "  " && only.find(" " + op->name + " ") == std::string::npos;
  });
  ASSERT_FALSE(operators.empty());
  const scratch::Folder folder;
  const std::vector<Trial> starts = starting_trials(folder.path());
  const std::vector<Tally> tallies = testing::run_isolated(
      static_cast<int>(operators.size()) * rounds,
      [&] { static const GenerationScope generation(seed % 2 == 0); },
      [&](int index, Journal& journal, Tally& tally) {
        const ops::Operator& op = *operators[index / rounds];
        Round(op, seed_for(op.name, seed, index % rounds), journal, tally).run(starts);
      });
  Tally all;
  std::string without_results;
  for (std::size_t i = 0; i < operators.size(); ++i) {
    Tally own;
    for (const Tally& tally : std::span(tallies).subspan(i * rounds, rounds))
      own = {own.results + tally.results, own.errors + tally.errors};
    all = {all.results + own.results, all.errors + own.errors};
    EXPECT_GT(own.errors, 0) << operators[i]->name;
    if (own.results == 0) without_results += operators[i]->name + " ";
  }
  // Each had a valid call, so only bad luck can have spoilt all the others.
  EXPECT_LE(std::ranges::count(without_results, ' '), operators.size() / 100) << without_results;
  std::fputs(text("{} operators gave {} results and {} errors\n", operators.size(), all.results,
                  all.errors)
                 .c_str(),
             stdout);
}

}  // namespace
}  // namespace emmex::odd

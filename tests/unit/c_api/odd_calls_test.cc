// Every function of the three libraries, with each argument spoilt in turn while the others are
// plausible. Each call must give a result, or an error with a message.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "emmex/autograd.h"
#include "support/draws.h"
#include "support/isolated.h"
#include "unit/c_api/odd/arguments.h"
#include "unit/io/formats/scratch.h"

#ifdef EMMEX_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace emmex::odd {
namespace {

using testing::Journal;
using testing::Tally;
using Spoiler = std::function<void(std::vector<Argument>&)>;

// They need a GPU, a job or a library of operators, or are not implemented.
bool may_always_fail(const std::string& function) {
  return std::ranges::any_of(
      std::array{"MXRtc", "GPUMemory", "NVTX", "CUDA", "SupportedArch", "CurrentStream",
                 "StreamDep", "RunServer", "ToServers", "MXLoadLib", "TVM"},
      [&](const char* part) { return function.find(part) != std::string::npos; });
}

class Calls {
 public:
  Calls(const Library& library, Arguments& arguments, Journal& journal, Tally& tally)
      : library_(library), arguments_(arguments), journal_(journal), tally_(tally) {}

  void spoil_each_argument(const std::string& function) {
    const std::vector<Parameter>& parameters = library_.parameters_of(function);
    journal_.begin("making arguments for " + function);
    const std::vector<Argument> sample = arguments_.plausible(function);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      spoil_word(function, i);
      for (std::size_t k = 0; k < sample[i].fields.size(); ++k) {
        const Field& field = sample[i].fields[k];
        const Word bad = field.is_pointer ? 0 : -1;
        call(function, text("{}{} = {}", parameters[i].name, field.name, bad),
             [&](auto& all) { std::memcpy(all[i].fields[k].place, &bad, field.size_bytes); });
      }
    }
    for (const Word number : {0, -1}) {
      call(function, text("no pointer, and every number {}", number), [&](auto& all) {
        for (std::size_t i = 0; i < all.size(); ++i)
          all[i].word = parameters[i].is_integer() ? number : 0;
      });
    }
    // It comes last, to show that the errors left all in order, and to set any mode back.
    if (!call(function, "plausible arguments", [](auto&) {}) && !may_always_fail(function))
      journal_.report(library_.last_error());
  }

  // A packed function's arguments are tagged values of any number.
  void call_packed_functions() {
    int count = 0;
    const char** names = nullptr;
    library_.call("MXNetFuncListGlobalNames", &count, &names);
    testing::Draws draws(1);
    for (const std::string& name : std::vector<std::string>(names, names + count)) {
      Word function = 0;
      library_.call("MXNetFuncGetGlobal", name.c_str(), &function);
      for (int length = 0; length < 12; ++length) call_packed(name, function, length, draws);
    }
  }

 private:
  void spoil_word(const std::string& function, std::size_t position) {
    const Parameter& parameter = library_.parameters_of(function)[position];
    const auto set = [&](Word word) {
      return call(function, text("{} = {}", parameter.name, word),
                  [&](auto& all) { all[position].word = word; });
    };
    set(0);
    for (const Word number : {-1, std::numeric_limits<int>::min()}) {
      if (parameter.is_integer() && set(number) && parameter.is_count())
        journal_.report("a negative count was accepted");
    }
    // MXNet declares that one's CachedOp as an array.
    if (function == "MXCachedOpRegisterOpHook") return;
    const bool is_list = parameter.type.ends_with("e*");
    for (const char* kind : odd_kinds(parameter)) {
      call(function, text("{} = {}", parameter.name, kind), [&](auto& all) {
        (is_list ? *as<Word*>(all[position].word) : all[position].word) = arguments_.handle(kind);
      });
    }
  }

  static std::vector<const char*> odd_kinds(const Parameter& parameter) {
    const auto is = [&](const std::string& type) {
      return parameter.type == type || (parameter.type == type + "*" && parameter.name != "out");
    };
    if (is("NDArrayHandle")) return {"none", "empty", "scalar", "csr"};
    if (is("SymbolHandle")) return {"atom", "group", "symbol_variable"};
    if (is("DataIterHandle")) return {"unstarted"};
    return {};
  }

  bool call(const std::string& function, const std::string& oddity, const Spoiler& spoil) {
    journal_.begin(text("{} of {} with {}", function, library_.version(), oddity));
    std::vector<Argument> arguments = arguments_.plausible(function);
    spoil(arguments);
    std::vector<Word> words;
    words.reserve(arguments.size());
    for (const Argument& argument : arguments) words.push_back(argument.word);
    const autograd::Scope mode(function == "MXCustomFunctionRecord", false);
    return succeeds(function, words);
  }

  void call_packed(const std::string& name, Word function, int length, testing::Draws& draws) {
    const bool is_2 = library_.version() == "2.0";
    enum { kInteger = 0, kPointer = 3, kNothing = 4 };
    const int object = is_2 ? 7 : 8;
    const int string = is_2 ? 8 : 11;
    const int array = is_2 ? 11 : 14;
    std::vector<int> codes;
    std::vector<Word> values;
    std::string list;
    while (std::ssize(codes) < length) {
      const bool is_null = draws.chance(0.1);
      const int code = is_null ? draws.one_of<int>({kPointer, object, string, array})
                               : draws.one_of<int>({kInteger, kInteger, kNothing, object, array,
                                                    codes.empty() ? array : kNothing});
      codes.push_back(code);
      values.push_back(is_null          ? 0
                       : code == array  ? arguments_.handle("NDArrayHandle")
                       : code == object ? arguments_.handle("MXNetObjectHandle")
                                        : draws.integer(-2, 2));
      list += text(" {}:{}", code, values.back());
    }
    journal_.begin(text("{} of {} with{}", name, library_.version(), list));
    Word result = 0;
    int result_code = 0;
    succeeds("MXNetFuncCall", std::array{function, word_of(values.data()), word_of(codes.data()),
                                         Word{length}, word_of(&result), word_of(&result_code)});
  }

  bool succeeds(const std::string& function, Words words) {
    // This error must give way to the call's own.
    library_.status_of("NNGetOpHandle", std::array{word_of("stale"), word_of(&words)});
    const int status = library_.status_of(function, words);
    ++(status == 0 ? tally_.results : tally_.errors);
    if (status == 0) {
      library_.status_of("MXNDArrayWaitAll", {});
      return true;
    }
    const std::string message = library_.last_error();
    const bool is_ours = std::ranges::none_of(
        std::array{"stale", "a fault in Emmex", "std::", "vector::", "out of memory"},
        [&](const char* part) { return message.find(part) != std::string::npos; });
    if (status != -1 || message.find("Error: ") == std::string::npos || !is_ours)
      journal_.report(text("status {} and '{}'", status, message));
    return false;
  }

  const Library& library_;
  Arguments& arguments_;
  Journal& journal_;
  Tally& tally_;
};

void call_every_function(const std::string& version, const Callers& callers) {
  Library library(version, callers);
  Arguments arguments(library);
  const std::vector<std::string> names = library.names();
  ASSERT_GT(names.size(), 100);
  const scratch::Folder folder;
  const auto prepare = [&] {
#ifdef EMMEX_ADDRESS_SANITIZER
    __lsan_disable();  // Arguments frees no handle.
#endif
    // The descriptor 0 is among the odd ones, and a function may take it over.
    ::dup2(::open("/dev/null", O_RDONLY), 0);
    library.open();
    enter_folder(folder.path());
  };
  const bool has_packed = callers.contains("MXNetFuncCall");
  const std::vector<Tally> tallies =
      testing::run_isolated(static_cast<int>(names.size()) + (has_packed ? 1 : 0), prepare,
                            [&](std::size_t index, Journal& journal, Tally& tally) {
                              Calls calls(library, arguments, journal, tally);
                              try {
                                index < names.size() ? calls.spoil_each_argument(names[index])
                                                     : calls.call_packed_functions();
                              } catch (const Error& error) {
                                journal.report(error.what());
                              }
                            });
  Tally all;
  for (const Tally& tally : tallies) {
    EXPECT_GE(tally.results + tally.errors, 3);
    all = {all.results + tally.results, all.errors + tally.errors};
  }
  std::fputs(
      text("{} functions gave {} results and {} errors\n", names.size(), all.results, all.errors)
          .c_str(),
      stdout);
}

TEST(OddCallsDeathTest, GiveAResultOrAnErrorIn09) { call_every_function("0.9", callers_of_0_9()); }
TEST(OddCallsDeathTest, GiveAResultOrAnErrorIn19) { call_every_function("1.9", callers_of_1_9()); }
TEST(OddCallsDeathTest, GiveAResultOrAnErrorIn20) { call_every_function("2.0", callers_of_2_0()); }

}  // namespace
}  // namespace emmex::odd

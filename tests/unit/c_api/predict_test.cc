// The C predict API.

#include <array>
#include <thread>

#include "emmex/emmex.h"
#include "unit/c_api/calls.h"

namespace emmex::c_calls {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// relu(x0 - x1 + 1), and relu(2 x0).
class Predict : public ::testing::Test {
 protected:
  Owned create(const std::vector<std::byte>& weights, std::vector<const char*> outputs = {}) {
    PredictorHandle handle = nullptr;
    check(MXPredCreatePartialOut(json.c_str(), weights.data(), weights.size(), kCpu, 0, 1, &input,
                                 offsets.data(), dimensions.data(), outputs.size(), outputs.data(),
                                 &handle));
    return {handle, MXPredFree};
  }

  static std::vector<float> run(PredictorHandle predictor, std::vector<float> values) {
    check(MXPredSetInput(predictor, "data", values.data(), values.size()));
    check(MXPredForward(predictor));
    check(MXPredGetOutput(predictor, 0, values.data(), values.size()));
    return values;
  }

  std::string json = to_json(compose("relu", {compose("FullyConnected", {Symbol::variable("data")},
                                                      {{"num_hidden", "2"}}, "fc")}));
  NDArray weight = NDArray::from({2, 2}, {1, -1, 2, 0});
  std::vector<std::byte> params =
      to_bytes({{weight, NDArray::from({2}, {1, 0})}, {"arg:fc_weight", "arg:fc_bias"}});
  const char* input = "data";
  std::array<uint32_t, 2> offsets = {0, 2};
  std::array<uint32_t, 2> dimensions = {1, 2};
};

TEST_F(Predict, GivesTheLastOrAnInnerOutput) {
  EXPECT_THAT(run(create(params).get(), {1, 5}), ElementsAre(0, 2));
  EXPECT_THAT(run(create(params, {"fc"}).get(), {1, 5}), ElementsAre(-3, 2));
}

TEST_F(Predict, ReshapesIntoASecondPredictor) {
  const Owned first = create(params);
  dimensions[0] = 2;
  PredictorHandle handle = nullptr;
  check(MXPredReshape(1, &input, offsets.data(), dimensions.data(), first.get(), &handle));
  const Owned second(handle, MXPredFree);
  EXPECT_THAT(run(handle, {1, 5, 3, 1}), ElementsAre(0, 2, 3, 6));
  EXPECT_THAT(run(first.get(), {3, 1}), ElementsAre(3, 6));
}

TEST_F(Predict, GivesEachThreadAPredictor) {
  std::array<PredictorHandle, 4> handles{};
  check(MXPredCreateMultiThread(json.c_str(), params.data(), params.size(), kCpu, 0, 1, &input,
                                offsets.data(), dimensions.data(), handles.size(), handles.data()));
  std::vector<std::jthread> threads;
  threads.reserve(handles.size());
  for (PredictorHandle handle : handles) {
    threads.emplace_back([handle, x = static_cast<float>(threads.size())] {
      const Owned predictor(handle, MXPredFree);
      for (int i = 0; i < 50; ++i) EXPECT_THAT(run(handle, {x, 0}), ElementsAre(x + 1, 2 * x));
    });
  }
}

TEST_F(Predict, NamesWhatIsWrong) {
  const auto throws = [](const char* part) {
    return ::testing::ThrowsMessage<std::runtime_error>(HasSubstr(part));
  };
  EXPECT_THAT([&] { create(to_bytes({{weight}, {"arg:fc_weight"}})); }, throws("lack fc_bias"));
  EXPECT_THAT([&] { create({params.begin(), params.end() - 9}); }, throws("the parameters: "));
  EXPECT_THAT([&] { create(params, {"nowhere"}); }, throws("nowhere"));
  EXPECT_THAT([&] { run(create(params).get(), {1}); }, throws("input 'data'"));
  dimensions[1] = 3;
  EXPECT_THAT([&] { create(params); }, throws("FullyConnected 'fc'"));
}

TEST_F(Predict, ListsAFilesArrays) {
  NDListHandle handle = nullptr;
  uint32_t count = 0;
  check(
      MXNDListCreate(reinterpret_cast<const char*>(params.data()), params.size(), &handle, &count));
  const Owned list(handle, MXNDListFree);
  const char* name = nullptr;
  const float* values = nullptr;
  const uint32_t* shape = nullptr;
  uint32_t rank = 0;
  check(MXNDListGet(handle, 0, &name, &values, &shape, &rank));
  EXPECT_STREQ(name, "arg:fc_weight");
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(2, 2));
  EXPECT_THAT(std::vector(values, values + 4), ElementsAre(1, -1, 2, 0));
  EXPECT_THAT(error_of(MXNDListGet(handle, count, &name, &values, &shape, &rank)),
              HasSubstr("out of range"));
}

}  // namespace
}  // namespace emmex::c_calls

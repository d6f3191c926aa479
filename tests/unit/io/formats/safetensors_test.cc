#include "emmex/io.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// With the three floats 1, 2 and 3.
ArrayList read(const std::string& header) {
  return arrays_from_bytes(bytes_of(scratch::packed<std::uint64_t>({header.size()}) + header +
                                    scratch::packed<float>({1, 2, 3})));
}

TEST(Safetensors, ListsArraysInTheOrderOfTheirData) {
  const ArrayList list = read(R"({"b": {"dtype": "F32", "shape": [2], "data_offsets": [4, 12]},
      "__metadata__": {"format": "pt"}, "a": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}})");
  ASSERT_THAT(list.names, ElementsAre("a", "b"));
  EXPECT_EQ(list.arrays[0].item(), 1);
  EXPECT_THAT(list.arrays[1].to_vector(), ElementsAre(2, 3));
}

TEST(Safetensors, RefusesAHeaderThatDoesNotFitItsData) {
  const struct {
    const char* entry;
    const char* message;
  } cases[] = {
      {R"("dtype": "F8_E4M3", "shape": [12], "data_offsets": [0, 12])",
       "array 'a': the dtype F8_E4M3"},
      {R"("dtype": "F32", "shape": [-3], "data_offsets": [0, 12])", "array 'a': its shape"},
      {R"("dtype": "F32", "shape": [3], "data_offsets": [0])", "two numbers"},
      {R"("dtype": "F32", "shape": [3], "data_offsets": [4, 16])", "lies from 4 to 16"},
      {R"("dtype": "F32", "shape": [2], "data_offsets": [0, 8])", "byte"},
      {R"("dtype": "F32", "shape": [4000000000000], "data_offsets": [0, 12])", "byte"},
      {R"("shape": [3], "data_offsets": [0, 12])", "dtype"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(scratch::error_of([&] { read(std::string(R"({"a": {)") + c.entry + "}}"); }),
                HasSubstr(c.message))
        << c.entry;
  }
}

TEST(Safetensors, NeedsANameOfItsOwnForEachArray) {
  const NDArray x = NDArray::ones({1});
  const auto error_for = [](const ArrayList& list) {
    return scratch::error_of([&] { to_bytes(list, ArrayFormat::kSafetensors); });
  };
  EXPECT_THAT(error_for({{x}}), HasSubstr("a name for each array"));
  EXPECT_THAT(error_for({{x, x}, {"a", "a"}}), HasSubstr("'a' is taken"));
  EXPECT_THAT(error_for({{x}, {"__metadata__"}}), HasSubstr("is taken"));
}

}  // namespace
}  // namespace emmex

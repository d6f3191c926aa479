// Parsing values, and converting single elements.

#include <cmath>

#include "base/element.h"
#include "base/parse.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

TEST(Parse, ReadsEverySpellingOfATuple) {
  for (const char* text :
       {"(1, 2)", "[1,2]", "(1L, 2L)", " ( 1 ,2, ) ", "(np.int64(1), np.int64(2))"}) {
    EXPECT_EQ(parse_shape(text), (Shape{1, 2})) << text;
  }
  EXPECT_EQ(parse_shape("3"), Shape{3});
  EXPECT_EQ(parse_shape("()"), Shape());
  EXPECT_FALSE(parse_shape("None").has_rank());
}

TEST(Parse, QuotesWhatItCannotRead) {
  for (const char* text : {"1.5", "12x", "99999999999999999999"}) {
    EXPECT_TRUE(fails_with(text, [&] { parse_integer(text); }));
  }
  EXPECT_TRUE(fails_with("1,5", [] { parse_real("1,5"); }));
  EXPECT_TRUE(fails_with("yes", [] { parse_bool("yes"); }));
  EXPECT_TRUE(fails_with("(1, 2", [] { parse_shape("(1, 2"); }));
}

TEST(Elements, RoundAsTheirFormatsSay) {
  using enum DType;
  const struct {
    const char* why;
    DType dtype;
    double value;
    double want;
  } cases[] = {
      {"a tie goes to the even neighbour", kFloat16, 2049, 2048},
      {"upwards too", kFloat16, 2051, 2052},
      {"without rounding twice", kFloat16, 2049 + 1e-9, 2050},
      {"the largest finite number", kFloat16, 65519, 65504},
      {"overflow", kFloat16, 65520, INFINITY},
      {"the least subnormal", kFloat16, 0x1.1p-25, 0x1p-24},
      {"a tie goes to the even neighbour", kBfloat16, 257, 256},
      {"truncation", kInt32, -2.9, -2},
      {"wrapping", kUint8, 257, 1},
      {"NaN as zero", kInt64, NAN, 0},
      {"anything but zero", kBool, 0.25, 1},
  };
  for (const auto& c : cases) EXPECT_EQ(rounded_to(c.dtype, c.value), c.want) << c.why;
}

}  // namespace
}  // namespace emmex::testing

// Colour augmentations.

#include "io/data/colour.h"

#include <gmock/gmock.h>

namespace emmex::data {
namespace {

TEST(Colour, FollowsItsDefinitions) {
  // Red and a grey, both half transparent. Their lumas are 59.8 and 100.
  const Image start{1, 2, 4, {200, 0, 0, 128, 100, 100, 100, 128}};
  const struct {
    const char* why;
    void (*change)(Image&);
    std::vector<std::uint8_t> want;
  } cases[] = {
      {"levels clip",
       [](Image& x) { adjust_levels(x, 2, {0, 5, -5}); },
       {255, 5, 0, 128, 200, 205, 195, 128}},
      {"no contrast is the mean",
       [](Image& x) { scale_contrast(x, 0); },
       {80, 80, 80, 128, 80, 80, 80, 128}},
      {"no saturation is grey",
       [](Image& x) { scale_saturation(x, 0); },
       {60, 60, 60, 128, 100, 100, 100, 128}},
      {"a third of a turn",
       [](Image& x) { shift_hsl(x, 60, 0, 0); },
       {0, 200, 0, 128, 100, 100, 100, 128}},
      {"darker", [](Image& x) { shift_hsl(x, 0, 0, -50); }, {100, 0, 0, 128, 50, 50, 50, 128}}};
  for (const auto& c : cases) {
    Image image = start;
    c.change(image);
    EXPECT_EQ(image.pixels, c.want) << c.why;
  }
}

}  // namespace
}  // namespace emmex::data

// Random convolutions and both their gradients against the reference back end. CTest runs
// them under each cap on oneDNN's instruction set.

#include <cmath>

#include "emmex/runtime.h"
#include "ir/build.h"
#include "support/effort.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

void expect_right_convolution(Sample& s, const ir::Window& window, std::int64_t groups,
                              const Shape& data, std::int64_t filters,
                              DType dtype = DType::kFloat32) {
  using enum ir::Conv::Role;
  const auto conv = [&](ir::Conv::Role role) { return ir::Conv{role, window, groups, data}; };
  SCOPED_TRACE(ir::describe(conv(kForward)) + ", filters: " + std::to_string(filters));
  const Range range = is_floating(dtype) ? Range{-1, 1} : Range();
  const ir::Value x = s.input({dtype, data}, range);
  const ir::Value w =
      s.input({dtype, Shape{filters, data[1] / groups}.followed_by(window.size)}, range);
  const ir::Value y = ir::apply(conv(kForward), {x, w});
  const ir::Value grad = s.input(y.type(), range);
  s.graph.outputs = {y, ir::apply(conv(kDataGradient), {grad, w}),
                     ir::apply(conv(kWeightGradient), {x, grad})};
  const std::vector<Data> wanted = s.expected();
  // A weight's gradient has a term of either sign for each position.
  const std::int64_t positions = y.shape().size() / filters;
  const double floor = std::max(10.0, std::sqrt(static_cast<double>(positions)));
  const int threads = thread_count();
  set_thread_count(s.draws.one_of({1, 2, 5}));
  const std::vector<Data> got = s.run(plan::Plan(s.graph, backend::cpu_backend()));
  set_thread_count(threads);
  for (std::size_t i = 0; i < got.size(); ++i)
    EXPECT_TRUE(agree(got[i], wanted[i], 1e-5, floor)) << "output " << i;
}

// The stem of video networks, whose window is deeper than a short clip.
TEST(Convolutions, OfShortClipsAreRight) {
  const auto all = [](std::int64_t value) { return Shape::filled(3, value); };
  for (const std::int64_t frames : {1, 3, 4, 5, 6, 7, 8, 9, 10}) {
    Sample s(frames);
    expect_right_convolution(s, {all(7), all(2), all(1), all(3), all(3)}, 1, {1, 3, frames, 9, 9},
                             4);
  }
}

TEST(Convolutions, OfAnyGeometryAreRight) {
  // The reference's time goes with this count.
  constexpr std::int64_t kMostMultiplications = 150'000;
  for (int seed = 0, tried = 0; tried < affordable(150); ++seed) {
    Sample s(seed);
    const int rank = 1 + (tried % 3);
    const std::int64_t groups = s.draws.one_of({1, 1, 2, 3, 16});
    const auto channels = [&] { return groups * s.draws.one_of({1, 1, 2, 3, 8, 16, 19}); };
    const std::int64_t filters = channels();
    Shape data = {s.draws.integer(1, 3), channels()};
    ir::Window window;
    std::int64_t multiplications = data[0] * data[1] * filters / groups;
    const bool is_usual = s.draws.chance(0.5);
    for (int axis = 0; axis < rank; ++axis) {
      window.size.push_back(s.draws.one_of({1, 2, 3, 3, 4, 5, 7}));
      window.stride.push_back(s.draws.one_of({1, 1, 2, 2, 3}));
      window.dilation.push_back(s.draws.one_of({1, 1, 1, 2}));
      const auto span = static_cast<int>(window.span(axis));
      const auto pad = [&] { return s.draws.integer(0, is_usual ? span / 2 : span + 2); };
      window.pad_begin.push_back(pad());
      window.pad_end.push_back(s.draws.chance(0.7) ? window.pad_begin[axis] : pad());
      const std::int64_t least = span - window.pad_begin[axis] - window.pad_end[axis];
      data.push_back((is_usual ? span + window.stride[axis] : std::max<std::int64_t>(least, 1)) +
                     s.draws.integer(0, 12 / rank));
      multiplications *= window.size[axis] * window.positions(axis, data.back()).pinned();
    }
    if (multiplications > kMostMultiplications) continue;
    ++tried;
    expect_right_convolution(s, window, groups, data, filters);
    if (tried % 2 != 0) continue;
    Sample other(seed);
    expect_right_convolution(other, window, groups, data, filters,
                             other.draws.one_of({DType::kFloat64, DType::kFloat64, DType::kInt8,
                                                 DType::kInt32, DType::kInt64}));
  }
}

// These have several bands, blocks or chunks of channels.
TEST(Convolutions, OfLargeImagesAreRight) {
  const struct {
    ir::Window window;
    std::int64_t groups;
    Shape data;
    std::int64_t filters;
  } cases[] = {
      {{{5}, {3}, {2}, {4}, {1}}, 1, {1, 1, 16'001}, 5},
      {{{3}, {1}, {1}, {1}, {1}}, 2, {1, 2, 11'003}, 2},
      {{{3}, {1}, {400}, {450}, {450}}, 1, {2, 2, 50}, 5},
      {{{2}, {1}, {1}, {0}, {0}}, 1, {1, 270, 150}, 5},
      {{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1, {1, 7, 70, 77}, 5},
      {{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 1, {1, 2, 91, 70}, 7},
      {{{3, 3}, {1, 1}, {1, 1}, {3, 1}, {0, 1}}, 2, {1, 2, 85, 67}, 2},
      {{{2, 5, 2}, {1, 1, 2}, {1, 1, 1}, {1, 2, 0}, {0, 2, 1}}, 2, {1, 4, 3, 9, 35}, 4},
      {{{3, 30}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1, {2, 1, 20, 30}, 9},
      {{{2, 3, 2}, {1, 2, 1}, {1, 1, 2}, {1, 1, 0}, {1, 1, 2}}, 1, {1, 2, 12, 31, 17}, 5},
  };
  for (const auto& c : cases) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      Sample s(c.data.size() + static_cast<int>(size_of(dtype)));
      expect_right_convolution(s, c.window, c.groups, c.data, c.filters, dtype);
    }
  }
}

}  // namespace
}  // namespace emmex::testing

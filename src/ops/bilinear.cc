#include "ops/bilinear.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"

namespace emmex::ops {
namespace {

using ir::HostArrays;
using ir::Value;
using ir::Values;

// The host kernels take the pixels, y, x and, for a gradient, the result's.
enum class Pass { kForward, kPixelGradient, kCoordinateGradient };

// Points are located once for all channels, that many at a time.
constexpr std::int64_t kPointBlock = 256;

template <class T>
struct Point {
  /// Of the upper left of its four pixels, which may lie outside.
  std::int64_t offset;
  T down;
  T right;
  /// A bit for each of the four that is inside, row by row.
  unsigned inside;
};

template <class T>
class Sampling {
 public:
  Sampling(std::int64_t height, std::int64_t width, HostArrays in)
      : height_(height),
        width_(width),
        channels_(in[0].shape()[in[0].shape().rank() - 2]),
        points_(in[1].shape().back()),
        images_(points_ > 0 ? in[1].shape().size() / points_ : 0),
        pixels_(in[0].elements<T>().data()),
        y_(in[1].elements<T>().data()),
        x_(in[2].elements<T>().data()),
        arriving_(in.size() > 3 ? in[3].elements<T>().data() : nullptr) {}

  void forward(T* results) const {
    for_each_block([&](std::int64_t image, std::int64_t first, std::span<const Point<T>> block) {
      for (std::int64_t plane = image * channels_; plane < (image + 1) * channels_; ++plane) {
        const T* const pixels = pixels_ + (plane * height_ * width_);
        T* result = results + (plane * points_) + first;
        for (const Point<T>& point : block) {
          const auto [a, b, c, d] = corners(pixels, point);
          const T left = 1 - point.right;
          *result++ = (((a * left) + (b * point.right)) * (1 - point.down)) +
                      (((c * left) + (d * point.right)) * point.down);
        }
      }
    });
  }

  void coordinate_gradients(T* all_y, T* all_x) const {
    for_each_block([&](std::int64_t image, std::int64_t first, std::span<const Point<T>> block) {
      T* const by_y = all_y + (image * points_) + first;
      T* const by_x = all_x + (image * points_) + first;
      for (T* const sums : {by_y, by_x}) std::fill_n(sums, block.size(), 0);
      for (std::int64_t plane = image * channels_; plane < (image + 1) * channels_; ++plane) {
        const T* const pixels = pixels_ + (plane * height_ * width_);
        const T* const arriving = arriving_ + (plane * points_) + first;
        for (std::size_t i = 0; i < block.size(); ++i) {
          const Point<T>& point = block[i];
          if (point.inside == 0) continue;
          const auto [a, b, c, d] = corners(pixels, point);
          by_y[i] += arriving[i] * (((c - a) * (1 - point.right)) + ((d - b) * point.right));
          by_x[i] += arriving[i] * (((b - a) * (1 - point.down)) + ((d - c) * point.down));
        }
      }
    });
  }

  // Threads take different planes, so that they never write to one place.
  void pixel_gradients(std::span<T> results) const {
    std::ranges::fill(results, 0);
    parallel_ranges(images_ * channels_, (kGrain / (points_ + 1)) + 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t next = 0; begin < end; begin = next) {
                        next = std::min(end, (begin / channels_ + 1) * channels_);
                        spread(begin, next, results.data());
                      }
                    });
  }

 private:
  static constexpr std::int64_t kGrain = 8192;
  using Block = std::array<Point<T>, kPointBlock>;

  Point<T> located(T y, T x) const {
    if (!(y >= -1 && y < static_cast<T>(height_) && x >= -1 && x < static_cast<T>(width_)))
      return {0, 0, 0, 0};
    const std::int64_t row = y < 0 ? -1 : static_cast<std::int64_t>(y);
    const std::int64_t column = x < 0 ? -1 : static_cast<std::int64_t>(x);
    const auto within = [](std::int64_t place, std::int64_t size) {
      return static_cast<unsigned>(place >= 0 && place < size);
    };
    const unsigned columns = within(column, width_) + (2 * within(column + 1, width_));
    return {(row * width_) + column, y - static_cast<T>(row), x - static_cast<T>(column),
            columns * (within(row, height_) + (4 * within(row + 1, height_)))};
  }

  std::span<const Point<T>> locate(std::int64_t image, std::int64_t first, Block& block) const {
    const std::int64_t count = std::min(kPointBlock, points_ - first);
    const std::int64_t start = (image * points_) + first;
    for (std::int64_t i = 0; i < count; ++i) block[i] = located(y_[start + i], x_[start + i]);
    return std::span(block).first(count);
  }

  [[gnu::always_inline]] std::array<T, 4> corners(const T* pixels, const Point<T>& point) const {
    const std::int64_t upper = point.offset;
    const std::int64_t lower = upper + width_;
    if (point.inside == 15) [[likely]]
      return {pixels[upper], pixels[upper + 1], pixels[lower], pixels[lower + 1]};
    const auto at = [&](unsigned bit, std::int64_t i) {
      return (point.inside & bit) != 0 ? pixels[i] : 0;
    };
    return {at(1, upper), at(2, upper + 1), at(4, lower), at(8, lower + 1)};
  }

  void for_each_block(const auto& visit) const {
    const std::int64_t blocks = divided_up(points_, kPointBlock);
    parallel_ranges(images_ * blocks, (kGrain / ((kPointBlock * channels_) + 1)) + 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      Block block{};
                      for (std::int64_t i = begin; i < end; ++i) {
                        const std::int64_t first = i % blocks * kPointBlock;
                        visit(i / blocks, first, locate(i / blocks, first, block));
                      }
                    });
  }

  // For planes of one image.
  void spread(std::int64_t begin, std::int64_t end, T* results) const {
    Block scratch{};
    for (std::int64_t first = 0; first < points_; first += kPointBlock) {
      const auto block = locate(begin / channels_, first, scratch);
      for (std::int64_t plane = begin; plane < end; ++plane) {
        T* const sums = results + (plane * height_ * width_);
        const T* arriving = arriving_ + (plane * points_) + first;
        for (const auto [offset, down, right, inside] : block) {
          const T upper = *arriving * (1 - down);
          const T lower = *arriving++ * down;
          if ((inside & 1) != 0) sums[offset] += upper * (1 - right);
          if ((inside & 2) != 0) sums[offset + 1] += upper * right;
          if ((inside & 4) != 0) sums[offset + width_] += lower * (1 - right);
          if ((inside & 8) != 0) sums[offset + width_ + 1] += lower * right;
        }
      }
    }
  }

  std::int64_t height_;
  std::int64_t width_;
  std::int64_t channels_;
  std::int64_t points_;
  std::int64_t images_;
  const T* pixels_;
  const T* y_;
  const T* x_;
  const T* arriving_;
};

template <class T>
void run_pass(Pass pass, std::int64_t height, std::int64_t width, HostArrays in, HostArrays out) {
  const Sampling<T> sampling(height, width, in);
  const std::span<T> results = out[0].elements<T>();
  if (pass == Pass::kForward) return sampling.forward(results.data());
  if (pass == Pass::kPixelGradient) return sampling.pixel_gradients(results);
  sampling.coordinate_gradients(results.data(), out[1].elements<T>().data());
}

Values decomposed_pass(Pass pass, double height, double width, const Values& inputs) {
  const auto forward = [&](const Values& in) {
    return Values{interpolated_from({in[0], height, width}, in[1], in[2], {})};
  };
  if (pass == Pass::kForward) return forward(inputs);
  const Values all = ir::gradients_through(forward, {inputs[0], inputs[1], inputs[2]}, {inputs[3]});
  return pass == Pass::kPixelGradient ? Values{all[0]} : Values{all[1], all[2]};
}

Values sampling_pass(Pass pass, double height, double width, const Values& in) {
  std::vector<ir::Type> types = {in[0].type()};
  if (pass == Pass::kForward) types[0].shape.set(in[0].rank() - 1, in[1].dim(-1));
  if (pass == Pass::kCoordinateGradient) types = {in[1].type(), in[2].type()};
  const auto run = in[0].dtype() == DType::kFloat64 ? run_pass<double> : run_pass<float>;
  return in[0].graph().add_node(
      ir::Host{text("bilinear {} {} {}", static_cast<int>(pass), height, width), std::move(types),
               [=](HostArrays given, HostArrays out) {
                 run(pass, static_cast<std::int64_t>(height), static_cast<std::int64_t>(width),
                     given, out);
               },
               [=](const Values& inputs) { return decomposed_pass(pass, height, width, inputs); }},
      in);
}

}  // namespace

Planes planes_of(Value images, const Shape& leading) {
  const Shape& shape = images.shape();
  return {reshape(widened(images),
                  leading.followed_by({leading.rank() == 0 ? shape.count() : shape[2] * shape[3]})),
          static_cast<double>(shape[2]), static_cast<double>(shape[3])};
}

Value interpolated(const Planes& planes, Value y, Value x) {
  const Values inputs = {planes.pixels, y, x};
  const auto rule = [height = planes.height, width = planes.width](Values in, Value, Value grad) {
    in.push_back(grad);
    Values all = sampling_pass(Pass::kCoordinateGradient, height, width, in);
    all.insert(all.begin(), sampling_pass(Pass::kPixelGradient, height, width, in)[0]);
    return all;
  };
  return with_gradient(sampling_pass(Pass::kForward, planes.height, planes.width, inputs)[0],
                       inputs, rule);
}

Value interpolated_from(const Planes& planes, Value y, Value x, Value first) {
  Value result;
  for (const int corner : {0, 1, 2, 3}) {
    const bool is_lower = corner >= 2;
    const bool is_right = corner % 2 == 1;
    const Value row = floor(y) + (is_lower ? 1 : 0);
    const Value column = floor(x) + (is_right ? 1 : 0);
    const Value is_inside =
        (row >= 0) & (row < planes.height) & (column >= 0) & (column < planes.width);
    const Value share = (is_lower ? y - floor(y) : 1 - (y - floor(y))) *
                        (is_right ? x - floor(x) : 1 - (x - floor(x)));
    const Value place = cast(where(is_inside, row, 0), DType::kInt64) * planes.width +
                        cast(where(is_inside, column, 0), DType::kInt64);
    const Value pixel =
        gather(planes.pixels, first ? first + place : place, planes.pixels.rank() - 1);
    const Value term = where(is_inside, pixel, 0) * where(is_inside, share, 0);
    result = result ? result + term : term;
  }
  return result;
}

}  // namespace emmex::ops

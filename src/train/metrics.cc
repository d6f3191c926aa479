#include "train/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/unicode.h"

namespace emmex::train {
namespace {

// A probability that underflowed to 0 has a large but finite loss. NaN stays NaN.
double negative_log(double probability) {
  return -std::log(std::max<double>(probability, std::numeric_limits<float>::min()));
}

double loss_of(Loss loss, std::span<const float> scores, int label) {
  if (loss == Loss::kCrossEntropy) return negative_log(scores[label]);
  double sum = 0;
  for (int index = 0; index < std::ssize(scores); ++index) {
    const double miss = std::abs(scores[index] - (index == label ? 1.0 : 0.0));
    if (loss == Loss::kSquared) sum += miss * miss / 2;
    if (loss == Loss::kAbsolute) sum += miss;
    if (loss == Loss::kLogistic) sum += negative_log(1 - miss);
  }
  return sum / static_cast<double>(scores.size());
}

constexpr double kPlotWidth = 340;
constexpr double kPlotHeight = 240;

struct Series {
  const char* name;
  Metrics EpochResult::* metrics;
  const char* colour;
};
// Blue and orange stay apart for colour-blind readers.
constexpr std::array<Series, 2> kSeries = {
    {{"train", &EpochResult::train, "#2a6fbb"}, {"test", &EpochResult::test, "#d9700f"}}};

// A range whose ends are multiples of a round step.
struct Axis {
  double low;
  double step;
  int steps;

  double tick(int index) const { return low + index * step; }
  double share(double value) const { return (value - low) / (steps * step); }
};

Axis axis_over(double low, double high, double least_step) {
  const double rough = std::max({(high - low) / 5, std::abs(high) * 1e-4, least_step});
  const double power = std::pow(10, std::floor(std::log10(rough)));
  double step = 10 * power;
  for (const int factor : {5, 2, 1}) {
    if (factor * power >= rough) step = factor * power;
  }
  low = std::floor(low / step) * step;
  return {low, step, std::max(static_cast<int>(std::ceil((high - low) / step)), 1)};
}

std::string label(double x, double y, std::string_view content, std::string_view attributes) {
  std::string escaped;
  for (const char c : printable(content)) {
    escaped += c == '<' || c == '>' || c == '&' ? text("&#{};", int{c}) : std::string(1, c);
  }
  return text("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

std::string grid(const Axis& epochs, const Axis& values) {
  std::string svg;
  for (int i = 0; i <= values.steps; ++i) {
    const double y = kPlotHeight * (1 - values.share(values.tick(i)));
    svg += text("<path d='M0 {:.1f}h{}' stroke='#ddd'/>\n", y, kPlotWidth);
    svg += label(-8, y + 4, text("{:g}", values.tick(i)), "text-anchor='end'");
  }
  for (int i = 0; i <= epochs.steps; ++i) {
    svg += label(kPlotWidth * epochs.share(epochs.tick(i)), kPlotHeight + 18,
                 text("{:g}", epochs.tick(i)), "text-anchor='middle'");
  }
  return svg + label(kPlotWidth / 2, kPlotHeight + 38, "epoch", "text-anchor='middle'");
}

std::string panel(std::span<const EpochResult> history, double left, std::string_view title,
                  double (*value_of)(const Metrics&)) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const EpochResult& epoch : history) {
    low = std::min({low, value_of(epoch.train), value_of(epoch.test)});
    high = std::max({high, value_of(epoch.train), value_of(epoch.test)});
  }
  const Axis values = std::isfinite(high - low) ? axis_over(low, high, 1e-6) : axis_over(0, 1, 0);
  const Axis epochs = axis_over(1, std::max(static_cast<double>(history.size()), 1.0), 1);

  std::string svg = text("<g transform='translate({} 76)'>\n", left);
  svg += label(0, -14, title, "font-weight='bold'") + grid(epochs, values);
  for (const Series& series : kSeries) {
    std::string points;
    for (std::size_t i = 0; i < history.size(); ++i) {
      const double x = kPlotWidth * epochs.share(static_cast<double>(i + 1));
      const double y = kPlotHeight * (1 - values.share(value_of(history[i].*series.metrics)));
      points += text("{:.1f},{:.1f} ", x, y);
      svg += text("<circle cx='{:.1f}' cy='{:.1f}' r='{}' fill='{}'/>\n", x, y,
                  history.size() <= 30 ? 3.5 : 1, series.colour);
    }
    svg += text("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n", points,
                series.colour);
  }
  return svg + "</g>\n";
}

}  // namespace

void Metrics::add(Loss loss, std::span<const float> scores, int label) {
  ++samples;
  if (std::ranges::max_element(scores) - scores.begin() == label) ++correct;
  loss_sum += loss_of(loss, scores, label);
}

std::string history_csv(std::span<const EpochResult> history) {
  std::string csv = "epoch,train_loss,train_accuracy,test_loss,test_accuracy\n";
  int number = 0;
  for (const auto& [train, test] : history) {
    csv += text("{},{:.6f},{:.6f},{:.6f},{:.6f}\n", ++number, train.loss(), train.accuracy(),
                test.loss(), test.accuracy());
  }
  return csv;
}

std::string history_svg(std::span<const EpochResult> history, std::string_view title) {
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='860' height='370' viewBox='0 0 860 370' "
      "font-family='sans-serif' font-size='12' fill='#333'>\n"
      "<rect width='860' height='370' fill='white'/>\n";
  svg += label(64, 30, title, "font-size='16' font-weight='bold'");
  double x = 720;
  for (const Series& series : kSeries) {
    svg += text("<circle cx='{}' cy='26' r='5' fill='{}'/>\n", x, series.colour);
    svg += label(x + 10, 30, series.name, "");
    x += 70;
  }
  svg += panel(history, 64, "Loss", [](const Metrics& metrics) { return metrics.loss(); });
  svg += panel(history, 490, "Accuracy (%)",
               [](const Metrics& metrics) { return 100 * metrics.accuracy(); });
  return svg + "</svg>\n";
}

}  // namespace emmex::train

#include "cli/predictions.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/unicode.h"
#include "cli/table.h"
#include "io/formats/binary.h"

namespace emmex::cli {
namespace {

// The top-k indices. NaN ranks first, so that a broken model shows; ties go to the lower index.
std::vector<std::int64_t> best_indices(std::span<const double> scores, std::int64_t count) {
  std::vector<std::int64_t> indices(scores.size());
  std::iota(indices.begin(), indices.end(), 0);
  count = std::min(count, std::ssize(scores));
  std::ranges::partial_sort(indices, indices.begin() + count, {}, [&](std::int64_t index) {
    return std::pair(std::isnan(scores[index]) ? -HUGE_VAL : -scores[index], index);
  });
  indices.resize(count);
  return indices;
}

void describe_scores(const NDArray& output, const Ranking& ranking, Json::Object& json,
                     std::string& lines) {
  const std::vector<double> values = output.to_vector<double>();
  const std::int64_t sample_count = output.shape()[0];
  const std::int64_t class_count = output.shape()[1];
  const bool has_labels = std::ssize(ranking.labels) == class_count;
  Json::Array samples;
  std::vector<TableRow> rows;
  for (std::int64_t sample = 0; sample < sample_count; ++sample) {
    const auto scores = std::span(values).subspan(sample * class_count, class_count);
    Json::Array best;
    for (const std::int64_t index : best_indices(scores, ranking.top)) {
      const std::string label = has_labels ? ranking.labels[index] : "";
      rows.push_back({sample_count > 1 && best.empty() ? text("  [{}]", sample) : "",
                      text("{:.4f}", scores[index]), text("class {}", index), label});
      best.emplace_back(Json::Object{
          {"index", index}, {"label", has_labels ? label : Json()}, {"score", scores[index]}});
    }
    samples.emplace_back(std::move(best));
  }
  json.emplace_back("top", std::move(samples));
  lines += table(rows, "lrll");
}

void describe_range(const NDArray& output, Json::Object& json, std::string& lines) {
  constexpr std::size_t kMostShown = 16;
  const std::vector<double> values = output.to_vector<double>();
  if (values.size() <= kMostShown) {
    json.emplace_back("values", Json::Array(values.begin(), values.end()));
    for (const double value : values) lines += text("  {:.6g}", value);
    lines += '\n';
    return;
  }
  const auto [low, high] = std::ranges::minmax(values);
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  json.insert(json.end(), {{"min", low}, {"mean", mean}, {"max", high}});
  lines += text("  min {:.6g}  mean {:.6g}  max {:.6g}\n", low, mean, high);
}

}  // namespace

NDArray concatenated(const std::vector<NDArray>& parts) {
  const NDArray& first = parts.front();
  if (parts.size() == 1) return first;
  if (first.shape().rank() == 0) return {};
  Shape shape = first.shape().with(0, 0);
  Bytes elements;
  for (const NDArray& part : parts) {
    if (part.shape().rank() != shape.rank() || part.shape().without(0) != shape.without(0))
      return {};
    shape[0] += part.shape()[0];
    formats::append_elements(elements, part);
  }
  return NDArray::from_bytes(shape, first.dtype(), elements);
}

ArrayList gathered(const std::vector<Prediction>& predictions,
                   const std::vector<std::string>& output_names) {
  ArrayList list;
  const auto add = [&](std::string name, const NDArray& array) {
    // Nodes may share a name, but an archive's members may not.
    while (std::ranges::count(list.names, name) > 0) name += '_';
    list.names.push_back(std::move(name));
    list.arrays.push_back(array);
  };
  for (std::size_t output = 0; output < output_names.size(); ++output) {
    std::vector<NDArray> parts(predictions.size());
    std::ranges::transform(predictions, parts.begin(), [&](const Prediction& prediction) {
      return prediction.outputs[output];
    });
    if (const NDArray whole = concatenated(parts); !whole.is_none()) {
      add(output_names[output], whole);
      continue;
    }
    for (std::size_t i = 0; i < parts.size(); ++i)
      add(text("{}.{}", output_names[output], i), parts[i]);
  }
  return list;
}

std::int64_t class_count_of(const Shape& shape) {
  const bool is_scores = shape.rank() >= 2 && shape[1] > 1 && shape.without(0).size() == shape[1];
  return is_scores ? shape[1] : 0;
}

Report describe(const std::vector<Prediction>& predictions,
                const std::vector<std::string>& output_names, const Ranking& ranking) {
  Report report;
  Json::Array results;
  for (const Prediction& prediction : predictions) {
    Json::Array outputs;
    for (std::size_t i = 0; i < output_names.size(); ++i) {
      const NDArray& output = prediction.outputs[i];
      report.text +=
          printable(text("{}: {} {}", prediction.input, output_names[i], compact(output.shape())));
      report.text += '\n';
      Json::Object json = {
          {"name", output_names[i]}, {"shape", output.shape()}, {"dtype", name_of(output.dtype())}};
      if (class_count_of(output.shape()) > 0) {
        describe_scores(output, ranking, json, report.text);
      } else {
        describe_range(output, json, report.text);
      }
      outputs.emplace_back(std::move(json));
    }
    results.emplace_back(
        Json::Object{{"input", prediction.input}, {"outputs", std::move(outputs)}});
  }
  report.json.emplace_back("results", std::move(results));
  return report;
}

}  // namespace emmex::cli

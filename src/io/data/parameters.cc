#include "io/data/parameters.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "emmex/data/image_records.h"
#include "io/formats/listing.h"

namespace emmex::data {
namespace {

using ops::param;
using ops::required;

enum class Placement { kCpu, kGpu };

// What only tunes MXNet's own readers.
struct Tuning {
  Placement ctx = Placement::kGpu;
  std::int64_t preprocess_threads = 4;
  std::int64_t device_id = 0;
  std::int64_t shuffle_chunk_size = 0;
  std::int64_t shuffle_chunk_seed = 0;
  bool verbose = true;
  bool silent = false;
  std::string aug_seq{};
};

constexpr std::string_view kNoEffect = "Accepted, but never changes the batches.";

Params record_tuning() {
  return {
      param(&Tuning::preprocess_threads, "preprocess_threads",
            "Accepted; the shared thread pool decodes."),
      param(&Tuning::device_id, "device_id", kNoEffect),
      param(&Tuning::shuffle_chunk_size, "shuffle_chunk_size",
            "Accepted; shuffling always covers the whole part."),
      param(&Tuning::shuffle_chunk_seed, "shuffle_chunk_seed", "Accepted; seed decides the order."),
      param(&Tuning::verbose, "verbose", kNoEffect),
      param(&Tuning::aug_seq, "aug_seq", "The augmenter, of which there is only this one.")};
}

template <class Options>
struct Given {
  Options options{};
  Tuning tuning{};
};

template <class Options>
SourceKind kind(std::string_view name, std::string_view doc, Iterator (*make)(const Options&),
                Params params, const Params& tuning = {}, Given<Options> defaults = {}) {
  const Params context = {param(&Tuning::ctx, "ctx", kNoEffect).one_of({"cpu", "gpu"})};
  return {name, doc,
          joined({nested(&Given<Options>::options, std::move(params)),
                  nested(&Given<Options>::tuning, joined({context, tuning}))}),
          [=] { return std::make_shared<Given<Options>>(defaults); },
          [make, augmenter = defaults.tuning.aug_seq](const void* erased) {
            const auto& given = *static_cast<const Given<Options>*>(erased);
            if (given.tuning.aug_seq != augmenter) {
              fail("aug_seq is '{}', but only '{}' is implemented", given.tuning.aug_seq,
                   augmenter);
            }
            return make(given.options);
          }};
}

Params text_params(std::string_view data_key, std::string_view label_key) {
  using O = TextOptions;
  return joined({{required(&O::data, data_key, "The file of samples, or a folder of such files."),
                  required(&O::data_shape, "data_shape", "The shape of one sample."),
                  param(&O::labels, label_key, "The file of labels, if there is one."),
                  param(&O::label_shape, "label_shape", "The shape of one label.")},
                 nested(&O::batching, batching_params())});
}

Params mnist_params() {
  using O = MnistOptions;
  Params batching = nested(&O::batching, batching_params());
  for (ops::Param& shared : batching) shared.is_required = false;
  return joined({{param(&O::image, "image", "The idx file of images, gzipped or not."),
                  param(&O::label, "label", "The idx file of labels."),
                  param(&O::shuffle, "shuffle", "Shuffle once, for all passes."),
                  param(&O::flat, "flat", "Give each image as a vector."),
                  param(&O::seed, "seed", "Decides the order.")},
                 batching});
}

template <DType kDType>
Iterator byte_records(const ImageOptions& given) {
  ImageOptions options = given;
  if (options.batching.dtype.value_or(kDType) != kDType) {
    fail("dtype is {}, but this iterator gives {}", *options.batching.dtype, kDType);
  }
  options.batching.dtype = kDType;
  return image_records(options);
}

SourceKind image_kind(std::string_view name, std::string_view doc,
                      Iterator (*make)(const ImageOptions&)) {
  return kind(name, doc, make, image_params(), record_tuning(),
              {.tuning = {.aug_seq = "aug_default"}});
}

// Counts insertions, deletions, changes and swaps of neighbours, whatever the letters' case.
std::size_t typos_between(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

// The nearest parameter, if it is two typos away at most, or one for a short name.
const ops::Param* meant_by(std::string_view key, const Params& params) {
  const ops::Param* nearest = nullptr;
  std::size_t fewest = 3;
  for (const ops::Param& each : params) {
    if (key.size() >= each.name.size() + fewest) continue;
    const std::size_t typos = typos_between(key, each.name);
    if (typos >= fewest || (typos > 1 && std::max(key.size(), each.name.size()) < 5)) continue;
    nearest = &each;
    fewest = typos;
  }
  return nearest;
}

bool is_default(const SourceKind& kind, const ops::Param& param, std::string_view value) try {
  const std::shared_ptr<void> options = kind.defaults();
  const std::string usual = param.format(options.get());
  param.parse(value, options.get());
  return !param.is_required && param.format(options.get()) == usual;
} catch (const Error&) {
  return false;
}

}  // namespace

Params joined(std::initializer_list<Params> lists) {
  Params all;
  for (const Params& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void check_bounds(const Params& params, const void* options) {
  for (const ops::Param& each : params) each.check(options);
}

Params batching_params() {
  using B = Batching;
  return {
      required(&B::batch_size, "batch_size", "The samples in a batch.").at_least(1),
      param(&B::round_batch, "round_batch",
            "Fill the last batch from the next pass, not with zeros."),
      param(&B::prefetch_buffer, "prefetch_buffer", "The batches to read ahead.").at_least(0),
      param(&B::num_parts, "num_parts", "Cut the data into so many parts.").at_least(1),
      param(&B::part_index, "part_index", "The part to read.").at_least(0),
      param(&B::dtype, "dtype", "The dtype of the data.")
          .one_of({"bfloat16", "float16", "float32", "float64", "int32", "int64", "int8", "uint8"}),
      param(&B::data_name, "data_name", "The name of the data."),
      param(&B::label_name, "label_name", "The name of the labels.")};
}

const std::vector<SourceKind>& source_kinds() {
  constexpr std::string_view kImages = "Decoded and augmented images from .rec files.";
  constexpr std::string_view kBytes = "ImageRecordIter with uint8 pixels.";
  // Never destroyed: bindings keep pointers into it.
  static const auto* const kinds = new std::vector{
      kind("CSVIter", "Dense samples from the lines of CSV files.", csv,
           text_params("data_csv", "label_csv")),
      kind("LibSVMIter", "CSR batches from LibSVM files, whose columns count from 0.", libsvm,
           text_params("data_libsvm", "label_libsvm")),
      kind("MNISTIter", "Images from MNIST's idx files, with pixels divided by 256.", mnist,
           mnist_params(), {param(&Tuning::silent, "silent", kNoEffect)}),
      image_kind("ImageRecordIter", kImages, image_records),
      image_kind("ImageRecordIter_v1", kImages, image_records),
      image_kind("ImageRecordUInt8Iter", kBytes, byte_records<DType::kUint8>),
      image_kind("ImageRecordUInt8Iter_v1", kBytes, byte_records<DType::kUint8>),
      image_kind("ImageRecordInt8Iter", "ImageRecordIter with int8 pixels, less the mean.",
                 byte_records<DType::kInt8>),
      kind("ImageDetRecordIter", "Images from .rec files, with the boxes of their objects.",
           detection_records, detection_params(), record_tuning(),
           {.tuning = {.aug_seq = "det_aug_default"}})};
  return *kinds;
}

std::vector<std::string> unknown_keys(const SourceKind& kind, const Attrs& params) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : params) {
    if (std::ranges::count(kind.params, key, &ops::Param::name) > 0) continue;
    const ops::Param* const meant = meant_by(key, kind.params);
    if (meant != nullptr && !is_default(kind, *meant, value))
      fail("it has no parameter {}; did you mean {}?", key, meant->name);
    keys.push_back(key);
  }
  return keys;
}

void read_options(const Params& params, const Attrs& given, void* options) {
  for (const ops::Param& each : params) {
    const auto found = given.find(each.name);
    if (found != given.end()) each.parse(found->second, options);
    if (found == given.end() && each.is_required) fail("parameter '{}' is missing", each.name);
  }
  check_bounds(params, options);
}

Iterator make_iterator(std::string_view name, const Attrs& params) try {
  const auto kind = std::ranges::find(source_kinds(), name, &SourceKind::name);
  if (kind == source_kinds().end()) fail("there is no such iterator");
  if (const auto unknown = unknown_keys(*kind, params); !unknown.empty()) {
    fail("it has no parameter {}", formats::listing(unknown));
  }
  const std::shared_ptr<void> given = kind->defaults();
  read_options(kind->params, params, given.get());
  return kind->make(given.get());
} catch (const Error& error) {
  rethrow_at(name, error);
}

Pack make_pack(std::string name, Attrs params) {
  return Pack([=] { return make_iterator(name, params); });
}

}  // namespace emmex::data

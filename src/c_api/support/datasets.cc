#include "c_api/support/datasets.h"

#include <algorithm>
#include <ranges>

#include "array/deferred.h"
#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "c_api/support/calls.h"
#include "c_api/support/iterators.h"
#include "emmex/autograd.h"

namespace emmex::c_api {
namespace {

using data::Dataset;
using data::Item;
using ops::param;
using ops::required;

// Those of all creators.
struct Options {
  std::int64_t arr = 0, base = 0, dataset = 0, cached_op = 0;
  Shape datasets, functions, indices, transform_indices, scalar_outputs;
  std::string rec_file, idx_file, img_list;
  std::string path_sep = "|";
  std::int64_t flag = 1;
  std::int64_t use_shared_mem = 0;
  double pad_val = 0;
  std::int64_t dtype = -1;
  std::int64_t round_to = -1;
};

template <class Object>
Creator<Object> creator(std::string_view name, std::string_view doc, const data::Params& params,
                        Object (*make)(const Options&)) {
  const Options defaults;
  return {describe(name, doc, params, &defaults), [=](const Attrs& given) {
            try {
              for (const auto& [key, value] : given) {
                if (std::ranges::count(params, key, &ops::Param::name) == 0)
                  fail("it has no parameter '{}'", key);
              }
              Options options;
              data::read_options(params, given, &options);
              return make(options);
            } catch (const Error& error) {
              rethrow_at(name, error);
            }
          }};
}

std::int64_t channels_of(const Options& p) { return p.flag == 0 ? 1 : 3; }

Dataset of_array(const Options& p) {
  const auto& array = object_at<NDArray>(p.arr, "arr");
  deferred::compute(array);
  return data::array_dataset(array.detach());
}

Dataset of_group(const Options& p) {
  const auto member_at = [](std::int64_t handle) { return object_at<Dataset>(handle, "datasets"); };
  return data::group(map_to_vector(p.datasets, member_at));
}

Dataset of_image_files(const Options& p) {
  std::vector<Path> files;
  for (const auto name : std::views::split(p.img_list, p.path_sep))
    files.emplace_back(std::string(name.begin(), name.end()));
  return data::image_file_dataset(std::move(files), channels_of(p));
}

Dataset transformed(const Options& p) {
  const auto function = std::make_shared<const CachedOp>(
      object_at<CachedFunction>(p.cached_op, "cached_op").symbol());
  return object_at<Dataset>(p.dataset, "dataset")
      .transform(
          [function, fields = p.transform_indices, are_scalar = p.scalar_outputs](Item item) {
            Item inputs = fields.rank() == 0 ? item : Item();
            for (const std::int64_t field : fields) {
              if (field >= std::ssize(item))
                fail("an item has {} fields, and so no field {}", item.size(), field);
              inputs.push_back(item[field]);
            }
            const autograd::Scope mode(false, false);
            CachedOp::States states;
            Item results = (*function)(inputs, {}, {}, states);
            for (int i = 0; i < are_scalar.rank() && i < std::ssize(results); ++i) {
              if (are_scalar[i] != 0) results[i] = results[i].view({});
            }
            if (fields.rank() == 0) return results;
            if (std::ssize(results) != fields.rank())
              fail("the transform gives {} arrays for {} fields", results.size(), fields.rank());
            for (int i = 0; i < fields.rank(); ++i) item[fields[i]] = results[i];
            return item;
          });
}

Batcher delivering(const Options& p, const data::Batchify& join) {
  const DType dtype = optional_dtype_of(static_cast<int>(p.dtype));
  return {{[=, is_shared = p.use_shared_mem != 0](const std::vector<NDArray>& arrays) {
    Item converted = arrays;
    for (NDArray& array : converted)
      array = dtype == DType::kUnknown ? array : array.as_type(dtype);
    const NDArray batch = join(converted);
    return is_shared ? batch.to({DeviceType::kCpuShared, 0}) : batch;
  }}};
}

Batcher of_functions(const Options& p) {
  Batcher group;
  for (const std::int64_t handle : p.functions) {
    const auto& member = object_at<Batcher>(handle, "functions");
    if (member.functions.size() != 1) fail("a group can't hold another");
    group.functions.push_back(member.functions[0]);
  }
  return group;
}

}  // namespace

const std::deque<Creator<Dataset>>& dataset_creators() {
  static const auto* const creators = [] {
    const data::Params files = {required(&Options::rec_file, "rec_file", "The .rec file."),
                                required(&Options::idx_file, "idx_file", "Its .idx file.")};
    const ops::Param flag =
        param(&Options::flag, "flag", "0 for grey or 1 for colour.").at_least(0).at_most(1);
    auto* const all = new std::deque<Creator<Dataset>>;
    const auto add = [&](std::string_view name, std::string_view doc, const data::Params& params,
                         Dataset (*make)(const Options&)) {
      all->push_back(creator(name, doc, params, make));
    };
    add("NDArrayDataset", "The slices of an array's first axis.",
        {required(&Options::arr, "arr", "The array.")}, of_array);
    add("GroupDataset", "The fields of data sets of one size, side by side.",
        {required(&Options::datasets, "datasets", "The data sets.")}, of_group);
    add("IndexedDataset", "Some items of a data set.",
        {required(&Options::base, "base", "The data set."),
         required(&Options::indices, "indices", "The items.").at_least(0)},
        [](const Options& p) {
          return object_at<Dataset>(p.base, "base").select({p.indices.begin(), p.indices.end()});
        });
    add("LazyTransformDataset", "A data set whose items pass through a CachedOp.",
        {required(&Options::cached_op, "cached_op", "The CachedOp."),
         required(&Options::dataset, "dataset", "The data set."),
         param(&Options::transform_indices, "transform_indices",
               "The fields to change; all by default.")
             .at_least(0),
         required(&Options::scalar_outputs, "scalar_outputs",
                  "For each result, 1 if it has no axes.")},
        transformed);
    add("RecordFileDataset", "Each record's bytes.", files, [](const Options& p) {
      return data::record_dataset(path_of(p.rec_file.c_str()), path_of(p.idx_file.c_str()));
    });
    add("ImageRecordFileDataset", "Each record's image and labels.", data::joined({files, {flag}}),
        [](const Options& p) {
          return data::image_record_dataset(path_of(p.rec_file.c_str()),
                                            path_of(p.idx_file.c_str()), channels_of(p));
        });
    add("ImageSequenceDataset", "Each file's image.",
        {required(&Options::img_list, "img_list", "The files' paths."),
         param(&Options::path_sep, "path_sep", "What stands between them."), flag},
        of_image_files);
    return all;
  }();
  return *creators;
}

const std::deque<Creator<Batcher>>& batchify_creators() {
  static const auto* const creators = [] {
    const ops::Param shared =
        param(&Options::use_shared_mem, "use_shared_mem", "1 puts the batch into shared memory.");
    auto* const all = new std::deque<Creator<Batcher>>;
    all->push_back(creator<Batcher>("StackBatchify", "Stacks arrays of one shape.", {shared},
                                    [](const Options& p) { return delivering(p, data::stack()); }));
    all->push_back(creator<Batcher>(
        "PadBatchify", "Pads each axis to its largest dimension, and stacks.",
        {shared, param(&Options::pad_val, "pad_val", "The padding."),
         param(&Options::dtype, "dtype", "The code of the batch's dtype, or -1.")
             .at_least(-1)
             .at_most(kDTypeCount),
         param(&Options::round_to, "round_to",
               "If positive, each dimension becomes a multiple of it.")},
        [](const Options& p) {
          return delivering(p, data::pad(p.pad_val, std::max<std::int64_t>(p.round_to, 1)));
        }));
    all->push_back(creator<Batcher>("GroupBatchify", "A function for each field.",
                                    {required(&Options::functions, "functions", "The functions.")},
                                    of_functions));
    return all;
  }();
  return *creators;
}

}  // namespace emmex::c_api

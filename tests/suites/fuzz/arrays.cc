// The files of arrays: params with the state of a training run, npy and npz, and safetensors.

#include "io/formats/arrays.h"

#include "emmex/io.h"
#include "emmex/sparse.h"
#include "emmex/tensor.h"
#include "suites/fuzz/json_mutation.h"
#include "suites/fuzz/target.h"
#include "train/run_state.h"
#include "unit/io/formats/scratch.h"

namespace emmex::fuzz {
namespace {

using scratch::packed;

ArrayList dense_arrays(int dtype_count) {
  const Shape shapes[] = {{2, 3}, {3}, {0, 2}, {}, {1, 2, 1, 2}};
  ArrayList list;
  for (int code = 0; code < dtype_count; ++code) {
    list.arrays.push_back(NDArray::ones(shapes[code % 5], dtype_from_code(code)));
    list.names.push_back(text("arg:w{}", code));
  }
  return list;
}

ArrayList sparse_arrays() {
  const auto indices = [](std::vector<std::int64_t> items) {
    return NDArray::from({std::ssize(items)}, items);
  };
  return {{sparse::csr({2, 4}, NDArray::ones({3}), indices({0, 2, 1}), indices({0, 2, 3})),
           sparse::row_sparse({5, 2}, NDArray::ones({2, 2}), indices({1, 4}))},
          {"matrix", "rows"}};
}

void require_round_trip(const ArrayList& list, ArrayFormat format) {
  const Bytes saved = to_bytes(list, format);
  Bytes again;
  require(accepts([&] { again = to_bytes(arrays_from_bytes(saved), format); }) && again == saved,
          "arrays that were saved load as they were");
}

// Sparse arrays may stand for any size, so only small ones become dense.
void use(const ArrayList& list) {
  constexpr std::int64_t kMostElements = 1 << 16;
  for (const NDArray& array : list.arrays) {
    if (array.is_none() || storage_of(array) == Storage::kDense) continue;
    if (array.size() < kMostElements && array.shape()[0] < kMostElements)
      accepts([&] { array.to_vector(); });
  }
  require_round_trip(list, ArrayFormat::kParams);
}

// The graph and the description of a run are parts of their own, so that their lengths may change.
std::string run_state_seed() {
  const scratch::Folder folder;
  const Symbol graph =
      compose("FullyConnected", {Symbol::variable("data")}, {{"num_hidden", "1"}}, "fc");
  train::save_run_state(folder / "run",
                        {.data_options = {Shape{4, 4}, 1, "label", Shape{2, 2}},
                         .thread_count = 1,
                         .history = {{}},
                         .checkpoint = {graph, {{"fc_bias", NDArray::ones({1})}}},
                         .optimizer_state = {{"mean:fc_bias", NDArray::ones({1})}}});
  ArrayList list = load_arrays(folder / "run");
  Texts parts(3);
  for (int part = 2; part > 0; --part) {
    const auto letters = list.arrays.back().to_vector<std::uint8_t>();
    parts[part].assign(letters.begin(), letters.end());
    list.arrays.pop_back();
    list.names.pop_back();
  }
  parts[0] = string_of(to_bytes(list));
  return joined_parts(parts);
}

Texts params_seeds() {
  const std::string elements = packed({1, 0, 0}) + packed({1.5F, 2.0F});
  const auto unnamed = [](const std::string& record) {
    return packed<std::int64_t>({0x112, 0, 1}) + record + packed<std::int64_t>({0});
  };
  return {string_of(to_bytes(dense_arrays(kDTypeCount))),
          string_of(to_bytes(dense_arrays(2))),
          string_of(to_bytes(sparse_arrays())),
          string_of(to_bytes({{NDArray(), NDArray::ones({1})}})),
          string_of(formats::write_params_record(sparse_arrays().arrays[0])),
          unnamed(packed({1, 2}) + elements),
          unnamed(packed({0xF993FAC8, 1U}) + packed<std::int64_t>({2}) + elements),
          run_state_seed()};
}

bool run_params(std::string_view input) {
  const Texts parts = parts_of(input);
  const ByteView bytes = bytes_of(parts[0]);
  if (!formats::is_params(bytes))
    return accepts([&] { use({{formats::read_params_record(bytes)}}); });
  return accepts([&] {
    ArrayList list = formats::read_params(formats::ByteReader(bytes));
    use(list);
    if (parts.size() < 3) return;
    for (int part = 1; const char* name : {"emmex:graph", "emmex:run"}) {
      const ByteView content = bytes_of(parts[part++]);
      list.names.emplace_back(name);
      list.arrays.push_back(NDArray::from_bytes({std::ssize(content)}, DType::kUint8, content));
    }
    train::run_state_from_bytes(to_bytes(list));
  });
}

Texts numpy_seeds() {
  Texts seeds;
  for (const NDArray& array : dense_arrays(kDTypeCount - 1).arrays)
    seeds.push_back(string_of(formats::write_npy(array)));
  std::string turned = seeds[0];
  turned.replace(turned.find("False"), 5, "True ");
  turned[turned.find('<')] = '>';
  seeds.push_back(turned);
  for (const ArrayList& list :
       {dense_arrays(2), sparse_arrays(), ArrayList{{sparse_arrays().arrays[0]}}}) {
    const Bytes zip = formats::write_npz(list, formats::SparseMembers::kParts);
    seeds.insert(seeds.end(), {string_of(zip), parts_of_zip(zip)});
  }
  return seeds;
}

bool run_numpy(std::string_view input) {
  return accepts([&] {
    if (!formats::is_npy(bytes_of(input))) return use(arrays_from_bytes(zip_of(input)));
    require_round_trip(arrays_from_bytes(bytes_of(input)), ArrayFormat::kNpy);
  });
}

// An input is a whole file, or its header and its elements as two parts.
Texts safetensors_seeds() {
  Texts seeds;
  for (const int count : {1, 3, kDTypeCount}) {
    const std::string file = string_of(to_bytes(dense_arrays(count), ArrayFormat::kSafetensors));
    const std::size_t end = file.find("}}") + 2;
    seeds.insert(seeds.end(),
                 {file, joined_parts({file.substr(8, end - 8),
                                      file.substr(file.find_first_not_of(' ', end))})});
  }
  seeds.push_back(
      joined_parts({R"({"__metadata__": {"a": "\u00e9\n", "b": [1.5, null, true]}})", ""}));
  return seeds;
}

bool run_safetensors(std::string_view input) {
  const Texts parts = parts_of(input);
  const std::string file =
      parts.size() == 1 ? parts[0] : packed<std::uint64_t>({parts[0].size()}) + parts[0] + parts[1];
  return accepts([&] {
    require_round_trip(formats::read_safetensors(bytes_of(file)), ArrayFormat::kSafetensors);
  });
}

}  // namespace

std::vector<Target> array_targets() {
  return {{"params", params_seeds, run_params},
          {"numpy", numpy_seeds, run_numpy,
           [] {
             return words_in(
                 "'descr' 'shape' True False <f8 >i2 |b1 (0, (1,1, None format.npy indptr data/ "
                 "../ \ncsr \nrow_sparse arr_0");
           }},
          {"safetensors", safetensors_seeds, run_safetensors,
           [] { return words_in("BF16 BOOL U64 F8_E4M3 __metadata__ \\ud800 \\u0000"); },
           mutated_json}};
}

}  // namespace emmex::fuzz

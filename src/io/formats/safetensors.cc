// Reads, validates and writes `.safetensors` files.

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "base/unicode.h"
#include "emmex/sparse.h"
#include "io/formats/arrays.h"
#include "io/formats/binary.h"
#include "io/formats/json.h"

namespace emmex::formats {
namespace {

constexpr std::string_view kMetadata = "__metadata__";
constexpr std::size_t kLengthBytes = 8;
// Indexed by DType.
constexpr std::array<std::string_view, kDTypeCount> kTypeNames = {
    "F32", "F64", "F16", "U8", "I32", "I8", "I64", "BOOL", "I16", "U16", "U32", "U64", "BF16"};

struct Record {
  std::string name;
  DType dtype;
  Shape shape;
  std::pair<std::int64_t, std::int64_t> offsets;
};

Record record_of(const std::string& name, const Json& entry) {
  const std::string& type_name = entry.at("dtype").string();
  const auto* const type = std::ranges::find(kTypeNames, type_name);
  if (type == kTypeNames.end())
    fail(ErrorKind::kNotImplemented, "the dtype {} is not supported", type_name);
  Shape shape;
  for (const Json& dimension : entry.at("shape").elements()) shape.push_back(dimension.integer());
  if (shape.rank() > kMaxRank || !shape.is_known()) fail("its shape is out of range");
  const Json::Array& offsets = entry.at("data_offsets").elements();
  if (offsets.size() != 2) fail("data_offsets must be two numbers");
  return {name,
          static_cast<DType>(type - kTypeNames.begin()),
          shape,
          {offsets[0].integer(), offsets[1].integer()}};
}

std::vector<Record> records_of(const Json& header) {
  std::vector<Record> records;
  std::set<std::string_view> names;
  for (const auto& [name, entry] : header.members()) {
    if (name == kMetadata) continue;
    try {
      if (!names.insert(name).second) fail("the name comes twice");
      records.push_back(record_of(name, entry));
    } catch (const Error& error) {
      rethrow_at(text("array '{}'", name), error);
    }
  }
  std::ranges::stable_sort(records, {}, &Record::offsets);
  return records;
}

}  // namespace

bool is_safetensors(ByteView bytes) {
  // No header reaches 4 GiB. MXNet's format has a zero where the brace is.
  return bytes.size() > kLengthBytes &&
         chars_of(bytes).substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

ArrayList read_safetensors(ByteView bytes) {
  ByteReader reader(bytes);
  const auto length = reader.read<std::uint64_t>("the header's length");
  const Json header = parse_json(chars_of(reader.take(length, "the header")));
  ArrayList list;
  std::int64_t position = 0;
  for (const Record& record : records_of(header)) {
    const ByteView elements = reader.take_elements(record.shape, record.dtype);
    const std::pair expected = {position, position + std::ssize(elements)};
    if (record.offsets != expected) {
      fail("array '{}' lies from {} to {}, but the shapes put it from {} to {}", record.name,
           record.offsets.first, record.offsets.second, expected.first, expected.second);
    }
    position = expected.second;
    list.arrays.push_back(array_of(record.shape, record.dtype, elements));
    list.names.push_back(record.name);
  }
  reader.finish();
  return list;
}

Bytes write_safetensors(const ArrayList& list) {
  if (list.names.size() != list.arrays.size())
    fail("a .safetensors file needs a name for each array; use .npz");
  std::set<std::string_view> names = {kMetadata};
  for (std::size_t i = 0; i < list.names.size(); ++i) {
    if (!is_utf8(list.names[i]))
      fail("the name '{}' is not UTF-8, as a .safetensors file needs", printable(list.names[i]));
    if (!names.insert(list.names[i]).second) fail("the name '{}' is taken", list.names[i]);
    if (list.arrays[i].is_none() || storage_of(list.arrays[i]) != Storage::kDense)
      fail("'{}' is no dense array, as a .safetensors file needs", list.names[i]);
  }
  // With the widest dtypes first, each array is aligned for a reader that maps the file.
  std::vector<std::size_t> order(list.arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return size_of(list.arrays[i].dtype()); });
  Json::Object entries;
  std::size_t position = 0;
  for (const std::size_t i : order) {
    const NDArray& array = list.arrays[i];
    const std::size_t begin = std::exchange(position, position + array.size_bytes());
    entries.emplace_back(list.names[i],
                         Json::Object{{"dtype", kTypeNames[static_cast<int>(array.dtype())]},
                                      {"shape", array.shape()},
                                      {"data_offsets", Json::Array{begin, position}}});
  }
  std::string header = dump_json(std::move(entries));
  header.append(-header.size() % kLengthBytes, ' ');
  Bytes bytes;
  bytes.reserve(kLengthBytes + header.size() + position);
  append_number<std::uint64_t>(bytes, header.size());
  append_text(bytes, header);
  for (const std::size_t i : order) append_elements(bytes, list.arrays[i]);
  return bytes;
}

}  // namespace emmex::formats

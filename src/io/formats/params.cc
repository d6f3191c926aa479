// The binary layout of `.params` files, in every version that MXNet wrote.

#include <algorithm>

#include "array/sparse/parts.h"
#include "base/numpy_mode.h"
#include "io/formats/arrays.h"
#include "io/formats/binary.h"

namespace emmex::formats {
namespace {

constexpr std::uint64_t kListMagic = 0x112;
// The oldest header has no magic. V1 widened the dimensions, V2 added the storage type, and V3 is
// V2 with NumPy's shapes, where no axes mean a scalar instead of no array.
constexpr std::uint32_t kV1Magic = 0xF993FAC8;
constexpr std::uint32_t kV2Magic = 0xF993FAC9;
constexpr std::uint32_t kV3Magic = 0xF993FACA;

Storage read_storage(ByteReader& in) {
  const auto code = in.read<std::int32_t>("the storage type");
  if (code < -1 || code > 2) in.reject(text("unknown storage type {}", code));
  return code == -1 ? Storage::kDense : sparse::storage_from_code(code);
}

template <class Dimension>
Shape read_dimensions(ByteReader& in, std::int64_t rank) {
  if (rank < 0 || rank > kMaxRank) {
    in.reject(text("an array has 0 to {} axes, not {}", kMaxRank, rank));
  }
  Shape shape;
  while (shape.rank() < rank) shape.push_back(in.read<Dimension>("a dimension"));
  return shape;
}

Shape read_shape(ByteReader& in) {
  return read_dimensions<std::int64_t>(in, in.read<std::int32_t>("the number of axes"));
}

struct Header {
  /// Has no rank if the record holds no array, and the record ends there.
  Shape shape = Shape::unknown();
  Storage storage = Storage::kDense;
  Shape stored_shape{};
};

Header read_header(ByteReader& in) {
  const auto magic = in.read<std::uint32_t>("the array's header");
  if (magic < kV1Magic || magic > kV3Magic) {
    if (magic > kMaxRank) in.reject(text("unknown array header {:#x}", magic));
    return magic == 0 ? Header() : Header{read_dimensions<std::uint32_t>(in, magic)};
  }
  Header header;
  if (magic != kV1Magic) header.storage = read_storage(in);
  if (header.storage != Storage::kDense) header.stored_shape = read_shape(in);
  const auto rank = in.read<std::int32_t>("the number of axes");
  if (rank == -1 || (rank == 0 && magic != kV3Magic)) return {};
  header.shape = read_dimensions<std::int64_t>(in, rank);
  const bool is_deferred =
      magic == kV3Magic && std::ranges::count(header.shape, kUnknownDimension) > 0;
  return is_deferred ? Header() : header;
}

DType read_dtype(ByteReader& in) {
  const auto code = in.read<std::int32_t>("the dtype");
  if (code < 0 || code >= kDTypeCount) in.reject(text("unknown dtype {}", code));
  return dtype_from_code(code);
}

NDArray read_elements(ByteReader& in, const ir::Type& type) {
  return in.take_array(type.shape, type.dtype);
}

// The types of the index arrays come first, then the values, then the index arrays.
NDArray read_sparse(ByteReader& in, const Header& header, DType dtype) {
  const bool is_csr = header.storage == Storage::kCsr;
  sparse::check_rank(header.storage, header.shape);
  if (header.shape.size() < 0) in.reject(text("no array can have the shape {}", header.shape));
  std::vector<ir::Type> index_types(is_csr ? 2 : 1);
  for (ir::Type& type : index_types) type = {read_dtype(in), read_shape(in)};
  const NDArray values = read_elements(in, {dtype, header.stored_shape});
  sparse::Pattern pattern;
  if (is_csr) pattern.row_starts = read_elements(in, index_types[0]).to_vector<std::int64_t>();
  pattern.indices = read_elements(in, index_types.back()).to_vector<std::int64_t>();
  const sparse::Parts parts = {values, std::make_shared<const sparse::Pattern>(std::move(pattern))};
  sparse::check_bounds(header.storage, header.shape, parts);
  return sparse::with_parts(header.storage, header.shape, parts);
}

NDArray read_array(ByteReader& in) {
  const Header header = read_header(in);
  if (!header.shape.has_rank()) return {};
  in.take(8, "the device");  // Whichever it was, the array loads onto the CPU.
  const DType dtype = read_dtype(in);
  return header.storage == Storage::kDense ? read_elements(in, {dtype, header.shape})
                                           : read_sparse(in, header, dtype);
}

std::vector<std::string> read_names(ByteReader& in, std::uint64_t array_count) {
  const auto count = in.read<std::uint64_t>("the number of names");
  if (count != 0 && count != array_count) {
    in.reject(text("there are {} names for {} arrays", count, array_count));
  }
  std::vector<std::string> names;
  while (names.size() < count) {
    const auto length = in.read<std::uint64_t>("the length of a name");
    names.emplace_back(chars_of(in.take(length, "a name")));
  }
  return names;
}

void append_shape(Bytes& out, const Shape& shape) {
  append_number<std::int32_t>(out, shape.rank());
  for (const std::int64_t dimension : shape) append_number(out, dimension);
}

// Small pieces gather in `out`, which goes to the sink before a large one.
void append_array(Bytes& out, ByteSink sink, const NDArray& array, std::uint32_t magic) {
  constexpr std::size_t kLargeBytes = 64 << 10;
  const Storage storage = array.is_none() ? Storage::kDense : storage_of(array);
  append_number(out, magic);
  append_number(out, static_cast<std::int32_t>(storage));
  if (array.is_none()) {
    append_number<std::int32_t>(out, magic == kV3Magic ? -1 : 0);
    return;
  }
  NDArray values = array;
  std::vector<NDArray> index_arrays;
  if (storage != Storage::kDense) {
    const sparse::Parts parts = sparse::parts_of(array);
    sparse::check_bounds(storage, array.shape(), parts);
    values = parts.values;
    if (storage == Storage::kCsr)
      index_arrays.push_back(sparse::array_of(parts.pattern->row_starts, cpu()));
    index_arrays.push_back(sparse::array_of(parts.pattern->indices, cpu()));
    append_shape(out, values.shape());
  }
  append_shape(out, array.shape());
  append_number(out, static_cast<std::int32_t>(DeviceType::kCpu));
  append_number<std::int32_t>(out, 0);
  append_number(out, static_cast<std::int32_t>(array.dtype()));
  for (const NDArray& indices : index_arrays) {
    append_number(out, static_cast<std::int32_t>(indices.dtype()));
    append_shape(out, indices.shape());
  }
  index_arrays.insert(index_arrays.begin(), values);
  for (const NDArray& part : index_arrays) {
    if (out.size() + part.size_bytes() < kLargeBytes) {
      append_elements(out, part);
      continue;
    }
    sink(out);
    out.clear();
    write_elements(sink, part);
  }
}

// MXNet reads V3 only in NumPy's shape mode and V2 only outside it, so a file doesn't mix them.
std::uint32_t magic_for(const std::vector<NDArray>& arrays) {
  const bool has_scalar = std::ranges::any_of(
      arrays, [](const NDArray& array) { return !array.is_none() && array.shape().rank() == 0; });
  return has_scalar || has_numpy_shapes() ? kV3Magic : kV2Magic;
}

}  // namespace

bool is_params(ByteView bytes) {
  return bytes.size() >= sizeof(kListMagic) &&
         ByteReader(bytes).read<std::uint64_t>("the magic number") == kListMagic;
}

ArrayList read_params(ByteReader in) {
  if (in.read<std::uint64_t>("the magic number") != kListMagic) {
    in.reject("this is no .params, .npy or .npz file");
  }
  in.take(8, "the header");
  const auto count = in.read<std::uint64_t>("the number of arrays");
  if (count > in.remaining() / sizeof(kV1Magic)) {
    in.reject(text("{} arrays cannot fit in the {} bytes that are left", count, in.remaining()));
  }
  ArrayList list;
  try {
    while (list.arrays.size() < count) list.arrays.push_back(read_array(in));
  } catch (const Error& error) {
    rethrow_at(text("array {} of {}", list.arrays.size() + 1, count), error);
  }
  list.names = read_names(in, count);
  in.finish();
  return list;
}

void write_params(ByteSink sink, const ArrayList& list) {
  const std::uint32_t magic = magic_for(list.arrays);
  Bytes out;
  append_number(out, kListMagic);
  append_number<std::uint64_t>(out, 0);
  append_number<std::uint64_t>(out, list.arrays.size());
  for (const NDArray& array : list.arrays) append_array(out, sink, array, magic);
  append_number<std::uint64_t>(out, list.names.size());
  for (const std::string& name : list.names) {
    append_number<std::uint64_t>(out, name.size());
    append_text(out, name);
  }
  sink(out);
}

NDArray read_params_record(ByteView bytes) {
  ByteReader in(bytes);
  NDArray array = read_array(in);
  in.finish();
  return array;
}

Bytes write_params_record(const NDArray& array) {
  Bytes all;
  Bytes rest;
  const auto append = [&](ByteView more) { all.insert(all.end(), more.begin(), more.end()); };
  append_array(rest, append, array, magic_for({array}));
  append(rest);
  return all;
}

}  // namespace emmex::formats

// Parses and writes the header and the elements of `.npy` files.

#include <algorithm>
#include <array>

#include "base/parse.h"
#include "io/formats/arrays.h"
#include "io/formats/binary.h"

namespace emmex::formats {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
// Indexed by DType. NumPy has no bfloat16, which comes last.
constexpr std::array<std::string_view, kDTypeCount - 1> kTypeCodes = {
    "f4", "f8", "f2", "u1", "i4", "i1", "i8", "b1", "i2", "u2", "u4", "u8"};

struct NpyHeader {
  DType dtype = DType::kUnknown;
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Shape shape;
};

// The header is a Python dict of three keys. Returns the text from a key's value on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::size_t start = dict.find(text("{0}{1}{0}", quote, key));
    if (start == std::string_view::npos) continue;
    const std::string_view rest = trimmed(dict.substr(start + key.size() + 2));
    if (rest.starts_with(':')) return trimmed(rest.substr(1));
  }
  fail("the header has no '{}'", key);
}

void parse_dtype(std::string_view value, NpyHeader& header) {
  if (!value.starts_with('\'') && !value.starts_with('"')) {
    fail(ErrorKind::kNotImplemented, "structured dtypes are not supported");
  }
  const std::string_view spelling = value.substr(1, value.find(value[0], 1) - 1);
  const bool has_order = spelling.find_first_of("<>|=") == 0;
  const auto* code = std::ranges::find(kTypeCodes, spelling.substr(has_order ? 1 : 0));
  if (code == kTypeCodes.end()) {
    fail(ErrorKind::kNotImplemented,
         "dtype '{}' is not supported; bools, integers and floats of up to 64 bits are",
         spelling.substr(0, 20));
  }
  header.dtype = dtype_from_code(static_cast<int>(code - kTypeCodes.begin()));
  header.is_big_endian = spelling.starts_with('>');
}

NpyHeader parse_header(std::string_view dict) {
  NpyHeader header;
  parse_dtype(value_of(dict, "descr"), header);
  const std::string_view order = value_of(dict, "fortran_order");
  header.is_fortran_order = parse_bool(trimmed(order.substr(0, order.find_first_of(",}"))));
  const std::string_view shape = value_of(dict, "shape");
  const std::size_t end = shape.find(')');
  if (!shape.starts_with('(') || end == std::string_view::npos) fail("the shape is no tuple");
  header.shape = parse_shape(shape.substr(0, end + 1));
  if (header.shape.rank() > kMaxRank) fail("the shape has more than {} axes", kMaxRank);
  return header;
}

NpyHeader read_npy_header(ByteReader& in) {
  if (chars_of(in.take(kNpyMagic.size(), "the magic number")) != kNpyMagic) {
    in.reject("this is no .npy file");
  }
  const int version = in.read<std::uint16_t>("the version");
  if (version < 1 || version > 3) {
    in.reject(text("unknown .npy version {}.{}", version % 256, version / 256));
  }
  const std::uint32_t length = version == 1 ? in.read<std::uint16_t>("the header's length")
                                            : in.read<std::uint32_t>("the header's length");
  const std::string_view dict = chars_of(in.take(length, "the header"));
  try {
    return parse_header(dict);
  } catch (const Error& error) {
    in.reject(error.what(), error.kind());
  }
}

Bytes to_row_major(ByteView column_major, const Shape& shape, std::size_t element_bytes) {
  std::vector<std::size_t> stride_bytes(shape.rank(), element_bytes);
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    stride_bytes[axis - 1] = stride_bytes[axis] * shape[axis];
  }
  Bytes result(column_major.size());
  Shape index = Shape::filled(shape.rank(), 0);
  std::size_t target = 0;
  for (std::size_t source = 0; source < column_major.size(); source += element_bytes) {
    std::memcpy(&result[target], &column_major[source], element_bytes);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      target += stride_bytes[axis];
      if (++index[axis] < shape[axis]) break;
      target -= stride_bytes[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

Bytes header_of(const std::string& type_code, const Shape& shape) {
  std::string dict =
      text("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", type_code, shape);
  // NumPy starts the elements at a multiple of 64, after a line break.
  const std::size_t used_bytes = kNpyMagic.size() + 4 + dict.size() + 1;
  dict.append((64 - used_bytes % 64) % 64, ' ').push_back('\n');

  Bytes out;
  append_text(out, kNpyMagic);
  append_number<std::uint16_t>(out, 1);
  append_number(out, static_cast<std::uint16_t>(dict.size()));
  append_text(out, dict);
  return out;
}

}  // namespace

bool is_npy(ByteView bytes) { return chars_of(bytes).starts_with(kNpyMagic); }

NDArray read_npy(ByteView bytes) {
  ByteReader in(bytes);
  const NpyHeader header = read_npy_header(in);
  const ByteView stored = in.take_elements(header.shape, header.dtype);
  in.finish();
  if (!header.is_fortran_order && !header.is_big_endian) {
    return array_of(header.shape, header.dtype, stored);
  }
  const std::size_t element_bytes = size_of(header.dtype);
  Bytes elements = header.is_fortran_order ? to_row_major(stored, header.shape, element_bytes)
                                           : Bytes(stored.begin(), stored.end());
  if (header.is_big_endian) {
    for (std::size_t offset = 0; offset < elements.size(); offset += element_bytes) {
      std::ranges::reverse(std::span(elements).subspan(offset, element_bytes));
    }
  }
  return array_of(header.shape, header.dtype, elements);
}

Bytes write_npy(const NDArray& array) {
  if (array.is_none()) fail("NumPy's files cannot hold a handle to no array");
  if (array.dtype() == DType::kBfloat16) fail("NumPy has no bfloat16; convert to float32 first");
  Bytes out = header_of(text("{}{}", size_of(array.dtype()) == 1 ? '|' : '<',
                             kTypeCodes[static_cast<int>(array.dtype())]),
                        array.shape());
  append_elements(out, array);
  return out;
}

Bytes write_npy_text(std::string_view chars) {
  Bytes out = header_of(text("|S{}", chars.size()), {});
  append_text(out, chars);
  return out;
}

}  // namespace emmex::formats

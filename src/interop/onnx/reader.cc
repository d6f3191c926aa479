// Parses ONNX files. The field numbers are those of onnx.proto.

#include <algorithm>
#include <array>
#include <set>

#include "base/parse.h"
#include "interop/onnx/model.h"
#include "interop/onnx/wire.h"
#include "io/formats/binary.h"

namespace emmex::onnx {
namespace {

constexpr int kMaxNesting = 32;

std::string qualified(const std::string& domain, const std::string& op) {
  return domain.empty() || domain == "ai.onnx" ? op : domain + "." + op;
}

void read_shape(ByteView message, Port& port) {
  port.shape = Shape();
  for (FieldReader axes(message); const auto axis = axes.next();) {
    if (port.shape.rank() == formats::kMaxRank) fail("it has too many axes");
    std::int64_t dimension = kUnknownDimension;
    std::string& name = port.axis_names.emplace_back();
    for (FieldReader fields(axis->bytes()); const auto field = fields.next();) {
      if (field->number == 1) dimension = std::max(field->integer(), kUnknownDimension);
      if (field->number == 2) name = field->string();
    }
    port.shape.push_back(dimension);
  }
}

void read_type(ByteView message, Port& port) {
  for (FieldReader kinds(message); const auto kind = kinds.next();) {
    if (kind->number == 6) continue;  // Its denotation.
    if (kind->number != 1)
      fail(ErrorKind::kNotImplemented, "sequences, maps and optional values are not supported");
    for (FieldReader fields(kind->bytes()); const auto field = fields.next();) {
      if (field->number == 1 && field->integer() != 0) port.dtype = dtype_of_code(field->integer());
      if (field->number == 2) read_shape(field->bytes(), port);
    }
  }
}

Port read_port(ByteView message) {
  Port port;
  try {
    for (FieldReader fields(message); const auto field = fields.next();) {
      if (field->number == 1) port.name = field->string();
      if (field->number == 2) read_type(field->bytes(), port);
    }
  } catch (const Error& error) {
    rethrow_at(text("'{}'", port.name), error);
  }
  return port;
}

std::pair<std::string, std::string> read_pair(ByteView message) {
  std::pair<std::string, std::string> pair;
  for (FieldReader fields(message); const auto field = fields.next();)
    (field->number == 1 ? pair.first : pair.second) = field->string();
  return pair;
}

// ONNX lists elements of fewer than 64 bits as the integers that have their bits.
void append_low_bytes(Bytes& bytes, const Integers& integers, DType dtype) {
  for (const std::int64_t integer : integers)
    formats::append_text(bytes,
                         chars_of(std::as_bytes(std::span(&integer, 1)).first(size_of(dtype))));
}

class Reader {
 public:
  explicit Reader(std::optional<Path> folder) : folder_(std::move(folder)) {}

  Graph graph(ByteView message, int depth) {
    if (depth > kMaxNesting) fail("graphs are nested more than {} deep", kMaxNesting);
    Graph graph;
    for (FieldReader fields(message); const auto field = fields.next();) {
      if (field->number == 1) graph.nodes.push_back(node(field->bytes(), depth));
      if (field->number == 5) graph.initializers.push_back(tensor(field->bytes()));
      if (field->number == 11) graph.inputs.push_back(read_port(field->bytes()));
      if (field->number == 12) graph.outputs.push_back(read_port(field->bytes()));
      if (field->number == 15)
        fail(ErrorKind::kNotImplemented, "sparse initializers are not supported");
    }
    std::set<std::string_view> given;
    for (const Initializer& initializer : graph.initializers) {
      if (!given.insert(initializer.name).second)
        fail("two initializers are named '{}'", initializer.name);
    }
    std::erase_if(graph.inputs, [&](const Port& port) { return given.contains(port.name); });
    return graph;
  }

  std::pair<std::string, Graph> function(ByteView message) {
    std::string name;
    std::string domain;
    Graph body;
    for (FieldReader fields(message); const auto field = fields.next();) {
      if (field->number == 1) name = field->string();
      if (field->number == 4) body.inputs.push_back({field->string()});
      if (field->number == 5) body.outputs.push_back({field->string()});
      if (field->number == 7) body.nodes.push_back(node(field->bytes(), 0));
      if (field->number == 10) domain = field->string();
      if (field->number == 11) body.defaults.insert(attribute(field->bytes(), 0));
      if (field->number == 13 && !field->bytes().empty())
        fail(ErrorKind::kNotImplemented, "overloaded functions are not supported");
    }
    return {qualified(domain, name), std::move(body)};
  }

 private:
  struct SideFile {
    Bytes bytes;
    std::size_t used_bytes = 0;
  };

  Node node(ByteView message, int depth) {
    Node node;
    std::string domain;
    for (FieldReader fields(message); const auto field = fields.next();) {
      if (field->number == 1) node.inputs.push_back(field->string());
      if (field->number == 2) node.outputs.push_back(field->string());
      if (field->number == 3) node.name = field->string();
      if (field->number == 4) node.op = field->string();
      if (field->number == 5) node.attributes.insert(attribute(field->bytes(), depth));
      if (field->number == 7) domain = field->string();
    }
    node.op = qualified(domain, node.op);
    return node;
  }

  std::pair<std::string, Attribute> attribute(ByteView message, int depth) {
    std::string name;
    Attribute value;
    for (FieldReader fields(message); const auto field = fields.next();) {
      const std::uint64_t number = field->number;
      if (number == 1) name = field->string();
      if (number == 2 || number == 7) field->append_to(value.reals);
      if (number == 3 || number == 8) field->append_to(value.integers);
      if (number == 4 || number == 9) value.texts.push_back(field->string());
      if (number == 5) value.tensor = tensor(field->bytes()).array;
      if (number == 6) value.graph = std::make_shared<Graph>(graph(field->bytes(), depth + 1));
      if (number == 20 && field->varint <= static_cast<int>(Attribute::Kind::kTexts))
        value.kind = static_cast<Attribute::Kind>(field->integer());
      if (number == 21) value.reference = field->string();
    }
    // A writer may leave out a value that is zero.
    if (value.kind == Attribute::Kind::kReal) value.reals.resize(1);
    if (value.kind == Attribute::Kind::kInteger) value.integers.resize(1);
    if (value.kind == Attribute::Kind::kText) value.texts.resize(1);
    if ((value.kind == Attribute::Kind::kTensor && value.tensor.is_none()) ||
        (value.kind == Attribute::Kind::kGraph && !value.graph))
      value.kind = Attribute::Kind::kOther;
    return {std::move(name), std::move(value)};
  }

  Initializer tensor(ByteView message) {
    std::string name;
    std::int64_t code = 0;
    Integers dimensions;
    Integers integers;
    Bytes listed;
    ByteView raw;
    Attrs outside;
    for (FieldReader fields(message); const auto field = fields.next();) {
      const std::uint64_t number = field->number;
      if (number == 1) field->append_to(dimensions);
      if (number == 2) code = field->integer();
      if (number == 4 || number == 10) formats::append_text(listed, chars_of(field->content));
      if (number == 5 || number == 7 || number == 11) field->append_to(integers);
      if (number == 8) name = field->string();
      if (number == 9) raw = field->bytes();
      if (number == 13) outside.insert(read_pair(field->bytes()));
    }
    try {
      const DType dtype = dtype_of_code(code);
      const Shape shape(dimensions);
      if (shape.rank() > formats::kMaxRank || !shape.is_known()) fail("its shape is out of range");
      append_low_bytes(listed, integers, dtype);
      if (!outside.empty()) raw = stored_apart(outside);
      formats::ByteReader elements(raw.empty() ? ByteView(listed) : raw);
      const ByteView content = elements.take_elements(shape, dtype);
      elements.finish();
      return {name, formats::array_of(shape, dtype, content)};
    } catch (const Error& error) {
      rethrow_at(text("tensor '{}'", name), error);
    }
  }

  ByteView stored_apart(Attrs& where) {
    const std::string& location = where["location"];
    if (!folder_)
      fail("its elements are in the file '{}', so load the model by its path", location);
    const Path path = path_inside(*folder_, location);
    const auto [entry, is_new] = side_files_.try_emplace(path);
    SideFile& file = entry->second;
    if (is_new) file.bytes = read_file(path);
    formats::ByteReader reader(file.bytes);
    if (where.contains("offset")) reader.take(parse_integer(where["offset"]), "the offset");
    const ByteView content =
        reader.take(where.contains("length") ? parse_integer(where["length"]) : reader.remaining(),
                    "the elements");
    file.used_bytes += content.size();
    if (file.used_bytes > file.bytes.size()) fail("tensors overlap in '{}'", location);
    return content;
  }

  static Path path_inside(const Path& folder, const std::string& location) {
    if (location.find('\0') != std::string::npos) fail("the name of its file holds a zero byte");
    const auto require_below = [&](const Path& relative) {
      if (relative.empty() || relative.is_absolute() || *relative.begin() == "..")
        fail("its file '{}' lies outside the model's folder", location);
    };
    require_below(Path(location).lexically_normal());
    // Unlike weakly_canonical(), this leaves no link behind a folder that doesn't exist.
    const auto resolved = [](const Path& path) {
      std::error_code error;
      Path real = std::filesystem::canonical(path, error);
      if (error) fail("cannot read {}: {}", path.string(), error.message());
      return real;
    };
    Path path = resolved(folder / location);
    require_below(path.lexically_relative(resolved(folder)));
    return path;
  }

  std::optional<Path> folder_;
  std::map<Path, SideFile> side_files_;
};

void read_opset(ByteView message, Model& model) {
  std::string domain;
  std::int64_t version = 0;
  for (FieldReader fields(message); const auto field = fields.next();) {
    if (field->number == 1) domain = field->string();
    if (field->number == 2) version = field->integer();
  }
  if (qualified(domain, "").empty()) model.opset = version;
}

// ONNX's element types, indexed by DType.
constexpr std::array<int, kDTypeCount> kCodes = {1, 11, 10, 2, 6, 3, 7, 9, 5, 4, 12, 13, 16};

}  // namespace

Model read_model(ByteView bytes, const std::optional<Path>& folder) {
  if (chars_of(bytes).starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer, not the model; `git lfs pull` fetches it");
  Reader reader(folder);
  Model model;
  for (FieldReader fields(bytes); const auto field = fields.next();) {
    if (field->number == 7) model.graph = reader.graph(field->bytes(), 0);
    if (field->number == 8) read_opset(field->bytes(), model);
    if (field->number == 25) model.functions.insert(reader.function(field->bytes()));
  }
  if (model.graph.outputs.empty()) fail("this is no ONNX model: it has no graph with an output");
  return model;
}

int code_of(DType dtype) { return kCodes.at(static_cast<int>(dtype)); }

DType dtype_of_code(std::int64_t code) {
  const auto* const found = std::ranges::find(kCodes, code);
  if (found == kCodes.end()) {
    fail(ErrorKind::kNotImplemented,
         "element type {} is not supported: Emmex has no strings, complex numbers, 8-bit floats or "
         "types of less than a byte",
         code);
  }
  return static_cast<DType>(found - kCodes.begin());
}

}  // namespace emmex::onnx

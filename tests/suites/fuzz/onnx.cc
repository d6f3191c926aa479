// ONNX models: read, translated, and run if they are small.

#include "emmex/onnx.h"

#include "array/invoke.h"
#include "interop/onnx/import/imported_model.h"
#include "interop/onnx/wire.h"
#include "io/formats/binary.h"
#include "suites/fuzz/onnx_seeds.h"
#include "unit/io/formats/scratch.h"

namespace emmex::fuzz {
namespace {

// A model is a program, so what it may ask for is cut to what takes a moment.
constexpr std::int64_t kMostElements = 1 << 12;
constexpr onnx::Limits kLimits = {
    .steps = 200, .primitives = 5000, .items = 1 << 16, .computed_elements = kMostElements};
constexpr std::string_view kSecret = "\xA1\xB2\xC3\xD4";

// A model's folder, with links to a file beside it that no model may read.
Path model_folder() {
  static const scratch::Folder outer;
  static const Path folder = [] {
    make_folders(outer / "model/inner");
    outer.write("model/weights.bin", "abcdefgh");
    std::filesystem::create_symlink(outer.write("secret", kSecret), outer / "model/link");
    std::filesystem::create_directory_symlink(outer.path(), outer / "model/up");
    return outer / "model";
  }();
  return folder;
}

bool is_small(const Shape& shape) {
  return shape.size() <= kMostElements && std::ranges::all_of(shape, [](std::int64_t dimension) {
           return dimension <= kMostElements;
         });
}

// A window costs time for each of its places, even where those are only padding.
bool is_quick(const ir::Node& node) {
  const auto* const pool = node.as<ir::Pool>();
  return (pool == nullptr || is_small(pool->window.size)) &&
         std::ranges::all_of(node.types, is_small, &ir::Type::shape);
}

void translate(const onnx::ImportedModel& imported) {
  std::vector<NDArray> inputs;
  for (const onnx::Port& port : imported.model().graph.inputs) {
    Shape shape = port.shape.has_rank() ? port.shape : Shape{2, 2};
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis] < 0 ? 2 : shape[axis];
    if (!is_small(shape)) return;
    inputs.push_back(
        NDArray::ones(shape, port.dtype == DType::kUnknown ? DType::kFloat32 : port.dtype));
  }
  const onnx::Proxies arrays = imported.proxies_of(imported.with_initializers(inputs));
  const tracer::Work work(
      onnx::Interpreter(imported.model(), onnx::Interpreter::Mode::kEager, kLimits)
          .trace(imported.model().graph, arrays));
  for (const auto& operation : work.operations()) {
    if (!std::ranges::all_of(operation->lowered()->nodes(), is_quick)) return;
  }
  for (const NDArray& output : work.run({})) output.wait();
}

bool run_onnx(std::string_view input) {
  accepts([&] { module_from_onnx(bytes_of(input)); });
  return accepts([&] {
    const onnx::ImportedModel imported(onnx::read_model(bytes_of(input), model_folder()));
    for (const onnx::Initializer& given : imported.model().graph.initializers) {
      Bytes elements;
      formats::append_elements(elements, given.array);
      // An input can spell these bytes out too, but only one that names a file can have read them.
      require(chars_of(elements) != kSecret || input.find(kSecret) != input.npos ||
                  input.find("location") == input.npos,
              "no file outside the model's folder is read");
    }
    translate(imported);
  });
}

std::vector<onnx::Field> fields_of(std::string_view message) try {
  std::vector<onnx::Field> fields;
  for (onnx::FieldReader reader(bytes_of(message)); const auto field = reader.next();) {
    if (field->number > 30 || field->type == onnx::WireType::kFixed64) return {};
    fields.push_back(*field);
  }
  return fields;
} catch (const Error&) {
  return {};
}

std::int64_t odd_integer(std::mt19937& draws) {
  const auto small = static_cast<std::int64_t>(draws() % 14) - 3;
  return draws() % 4 > 0
             ? small
             : static_cast<std::int64_t>(
                   (std::uint64_t{1} << draws() % 64) * (draws() % 2 * 2 - 1) - draws() % 2);
}

// Elements keep their count, and often change as whole integers.
std::string mutated_leaf(std::string bytes, std::mt19937& draws) {
  if (bytes.empty() || bytes.size() % 4 != 0 || draws() % 4 == 0) return mutated_bytes(bytes);
  const float reals[] = {0, -1, 0.5, 3, 1e-30F, 1e30F, INFINITY, NAN};
  const std::string item = bytes.size() % 8 == 0 && draws() % 2 == 0
                               ? scratch::packed({odd_integer(draws)})
                               : scratch::packed({reals[draws() % 8]});
  return bytes.replace(draws() % (bytes.size() / item.size()) * item.size(), item.size(), item);
}

// Changes, drops or repeats one field at some depth, and keeps the lengths around it true.
std::string mutated_message(std::string_view message, std::mt19937& draws) {
  std::vector<onnx::Field> fields = fields_of(message);
  if (fields.empty()) return mutated_leaf(std::string(message), draws);
  auto field = fields.begin() + draws() % fields.size();
  std::string content;
  if (const unsigned choice = draws() % 16; choice < 2) {
    choice == 0 ? fields.erase(field) : fields.insert(field, onnx::Field(*field));
  } else if (field->type == onnx::WireType::kVarint) {
    field->varint = odd_integer(draws);
  } else {
    content = field->type == onnx::WireType::kBytes
                  ? mutated_message(chars_of(field->content), draws)
                  : mutated_leaf(string_of(field->content), draws).append(4, '\0');
    field->content = bytes_of(content);
  }
  onnx::MessageWriter out;
  for (const onnx::Field& each : fields) {
    const auto number = static_cast<int>(each.number);
    if (each.type == onnx::WireType::kVarint) out.integer(number, each.integer());
    if (each.type == onnx::WireType::kFixed32) out.real(number, each.real());
    if (each.type == onnx::WireType::kBytes) out.string(number, chars_of(each.content));
  }
  return string_of(out.take());
}

Texts onnx_words() {
  return words_in(
      "../ /.. link up/ secret absent/ offset axis axes keepdims edge wrap max min VALID "
      "SAME_LOWER "
      "align_corners pytorch_half_pixel nearest_mode exclude_outside reverse exclusive value_ints "
      "value_floats Upsample");
}

}  // namespace

Target onnx_target() { return {"onnx", onnx_seeds, run_onnx, onnx_words, mutated_message}; }

}  // namespace emmex::fuzz

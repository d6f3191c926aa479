#include "train/input_note.h"

#include "base/error.h"
#include "base/parse.h"
#include "io/formats/variables.h"

namespace emmex::train {
namespace {

constexpr const char* kShapeKey = "__image_shape__";
constexpr const char* kDivisorKey = "__pixel_divisor__";

}  // namespace

void write_note(graph::Node& input, const InputNote& note) {
  input.attrs[kShapeKey] = to_string(note.image_shape);
  input.attrs[kDivisorKey] = text("{}", note.pixel_divisor);
}

std::optional<InputNote> read_note(const graph::Node& input) {
  if (!input.attrs.contains(kShapeKey) || !input.attrs.contains(kDivisorKey)) return std::nullopt;
  try {
    InputNote note{parse_shape(input.attrs.at(kShapeKey)), parse_real(input.attrs.at(kDivisorKey))};
    if (note.image_shape.rank() == 3 && note.image_shape.is_known() && note.pixel_divisor > 0) {
      return note;
    }
    fail("they must be three dimensions and a positive number");
  } catch (const Error& error) {
    rethrow_at(text("{} and {} of '{}'", kShapeKey, kDivisorKey, input.name), error);
  }
}

Shape sample_shape(const graph::Node& input, const Shape& image_shape) {
  const Shape declared = formats::declared_shape(input);
  const bool is_same_size = declared.rank() > 1 && declared.without(0).size() == image_shape.size();
  return is_same_size ? declared.without(0) : image_shape;
}

}  // namespace emmex::train

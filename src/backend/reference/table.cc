#include "backend/reference/table.h"

#include <array>

#include "base/element.h"
#include "base/system.h"

namespace emmex::backend::reference {
namespace {

Number load(DType dtype, const std::byte* element) {
  if (is_floating(dtype)) return {.real = load_real(dtype, element)};
  return {.integer = load_integer(dtype, element)};
}

void put(DType dtype, Number x, std::byte* element) {
  if (is_floating(dtype)) {
    store_real(dtype, x.real, element);
  } else {
    store_integer(dtype, x.integer, element);
  }
}

}  // namespace

Table::Table(ir::Type table_type) : type(std::move(table_type)) {
  check_allocatable(type.shape.size(), sizeof(Number));
  cells.resize(type.shape.size());
}

Table::Table(const Layout& layout, const std::byte* data) : Table(layout.type) {
  auto cell = cells.begin();
  for_each_position(shape(), [&](const Shape& position) {
    *cell++ = load(type.dtype, data + layout.offset_bytes(position).pinned());
  });
}

void Table::store(const Layout& layout, std::byte* data) const {
  auto cell = cells.begin();
  for_each_position(shape(), [&](const Shape& position) {
    put(type.dtype, *cell++, data + layout.offset_bytes(position).pinned());
  });
}

std::int64_t Table::index_of(const Shape& position) const {
  std::int64_t index = 0;
  for (int axis = 0; axis < position.rank(); ++axis) index = index * shape()[axis] + position[axis];
  return index;
}

void for_each_position(const Shape& shape, FunctionRef<void(const Shape&)> visit) {
  Shape position = Shape::filled(shape.rank(), 0);
  for (std::int64_t left = shape.size(); left > 0; --left) {
    visit(position);
    for (int axis = shape.rank() - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
}

Number number_of(DType dtype, double value) {
  return converted(DType::kFloat64, {.real = value}, dtype);
}

Number converted(DType from, Number x, DType to) {
  std::array<std::byte, 8> source{};
  std::array<std::byte, 8> target{};
  put(from, x, source.data());
  convert_element(from, source.data(), to, target.data());
  return load(to, target.data());
}

}  // namespace emmex::backend::reference

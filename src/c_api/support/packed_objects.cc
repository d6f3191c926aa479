// The packed functions that make and read containers and CachedOps.

#include "array/deferred.h"
#include "c_api/support/arguments.h"
#include "c_api/support/calls.h"
#include "c_api/support/packed_values.h"
#include "c_api/support/symbol_handle.h"
#include "graph/editing.h"

namespace emmex::c_api::packed {
namespace {

const PackedValue& only(Arguments arguments) {
  check_count(arguments, 1);
  return arguments[0];
}

const PackedValue& at(Arguments values, std::int64_t position) {
  if (position < 0 || position >= std::ssize(values))
    fail(ErrorKind::kIndex, "there is no item {} among {}", position, values.size());
  return values[position];
}

PackedValue boxed(PackedValue value) {
  value.is_boxed = true;
  return value;
}

PackedValue contained(Arguments items, bool is_map, std::int64_t tag = 0) {
  constexpr int kDeepest = 64;
  if (is_map && items.size() % 2 != 0) fail("a map needs a value for each key");
  Container container = {{items.begin(), items.end()}, is_map, tag};
  for (PackedValue& item : container.items) {
    item.is_boxed = item.is<std::string>();
    if (item.is<ContainerPointer>())
      container.depth = std::max(container.depth, item.container().depth + 1);
  }
  if (container.depth > kDeepest) fail("containers may be nested {} deep at most", kDeepest);
  return {std::make_shared<const Container>(std::move(container))};
}

PackedValue make_string(Arguments arguments) {
  return boxed({only(arguments).as<std::string>("a string")});
}
PackedValue make_map(Arguments arguments) { return contained(arguments, true); }
PackedValue size_of(const Container& container) {
  return {std::ssize(container.items) / (container.is_map ? 2 : 1)};
}

// The last of equal keys counts. Null if there is none.
const PackedValue* find_in_map(Arguments arguments) {
  check_count(arguments, 2);
  const std::vector<PackedValue>& items = arguments[0].container().items;
  for (std::int64_t i = std::ssize(items) - 2; i >= 0; i -= 2) {
    if (items[i].is<std::string>() == arguments[1].is<std::string>() &&
        items[i].as_text() == arguments[1].as_text())
      return &items[i + 1];
  }
  return nullptr;
}

CachedFunction& cached_op_in(Arguments arguments) {
  return function_of(at(arguments, 0).as<void*>("a CachedOp's handle"));
}

PackedValue create_cached_op(Arguments arguments) {
  check_count(arguments, 3);
  Attrs flags;
  const std::vector<PackedValue>& items = arguments[1].container().items;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2)
    flags[items[i].as_text()] = items[i + 1].as_text();
  return {static_cast<void*>(
      new CachedFunction(symbol_of(arguments[0].as<void*>("a symbol's handle")), flags))};
}

std::vector<NDArray> computed_arrays(Arguments values) {
  std::vector<NDArray> arrays;
  for (const PackedValue& value : values)
    deferred::compute(arrays.emplace_back(value.as<NDArray>("an array")));
  return arrays;
}

// The handle, the number of inputs, those, a device's type and number or None twice, and then
// the outputs or one None.
PackedValue invoke_cached_op(Arguments arguments) {
  const std::int64_t count = at(arguments, 1).integer();
  if (count < 0 || count > std::ssize(arguments) - 5)
    fail("there are too few arguments for {} inputs", count);
  const Arguments rest = arguments.subspan(2 + count);
  const Context context = rest[0].is_none() ? cpu()
                                            : context_of(static_cast<int>(rest[0].integer()),
                                                         static_cast<int>(rest[1].integer()));
  const std::vector<NDArray> targets =
      computed_arrays(rest[2].is_none() ? Arguments() : rest.subspan(2));
  const std::vector<NDArray> results =
      cached_op_in(arguments)(computed_arrays(arguments.subspan(2, count)), targets, context);
  return results.size() == 1 ? PackedValue{results[0]} : tuple_of(results);
}

}  // namespace

void add_container_functions(Functions& functions) {
  functions.insert({
      {"_nop", [](Arguments /*arguments*/) { return PackedValue(); }},
      {"_echo", only},
      {"_Integer",
       [](Arguments a) {
         return boxed(only(a).is<std::uint64_t>() ? only(a) : PackedValue{only(a).integer()});
       }},
      {"_Float", [](Arguments a) { return boxed({only(a).as<double>("a real number")}); }},
      {"_String", make_string},
      {"_ADT", [](Arguments a) { return contained(a, false); }},
      {"_Map", make_map},
      {"container._String", make_string},
      {"container._GetFFIString",
       [](Arguments a) { return PackedValue{only(a).as<std::string>("a string")}; }},
      {"container._ADT",
       [](Arguments a) {
         const std::int64_t tag = at(a, 0).integer();
         return contained(a.subspan(1), false, tag);
       }},
      {"container._GetADTTag", [](Arguments a) { return PackedValue{only(a).container().tag}; }},
      {"container._GetADTSize", [](Arguments a) { return size_of(only(a).container()); }},
      {"container._GetADTFields",
       [](Arguments a) { return at(at(a, 0).container().items, at(a, 1).integer()); }},
      {"container._Map", make_map},
      {"container._MapSize", [](Arguments a) { return size_of(only(a).container()); }},
      {"container._MapItems",
       [](Arguments a) { return contained(only(a).container().items, false); }},
      {"container._MapCount",
       [](Arguments a) { return PackedValue{std::int64_t{find_in_map(a) != nullptr ? 1 : 0}}; }},
      {"container._MapGetItem",
       [](Arguments a) {
         const PackedValue* const found = find_in_map(a);
         if (found == nullptr) fail("the map has no key '{}'", a[1].as_text());
         return *found;
       }},
      {"ndarray_handle._GetNDArrayHandleValue",
       [](Arguments a) { return PackedValue{only(a).as<NDArray>("an array")}; }},
  });
}

void add_cached_op_functions(Functions& functions) {
  functions.insert({
      {"cached_op.create", create_cached_op},
      {"cached_op.invoke", invoke_cached_op},
      {"cached_op.free",
       [](Arguments a) {
         delete static_cast<CachedFunction*>(only(a).as<void*>("a CachedOp's handle"));
         return PackedValue();
       }},
      {"cached_op.get_optimized_symbol",
       [](Arguments a) {
         return PackedValue{
             static_cast<void*>(new SymbolBox{graph::deep_copy(cached_op_in(a).symbol())})};
       }},
      {"cached_op.register_op_hook",
       [](Arguments a) {
         check_count(a, 3);
         cached_op_in(a).set_hook(
             reinterpret_cast<CachedFunction::Hook>(a[1].as<void*>("a callback")),
             a[2].integer() != 0);
         return PackedValue();
       }},
  });
}

}  // namespace emmex::c_api::packed

#include "c_api/support/legacy_functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "array/invoke.h"
#include "c_api/support/arguments.h"
#include "c_api/support/version.h"
#include "emmex/function.h"
#include "io/data/decode.h"

namespace emmex::c_api {
namespace {

constexpr int kArraysFirst = 1;
constexpr int kMakesTarget = 4;

void deliver(const NDArray& result, NDArray& target) {
  target = target.is_none() ? result : delivered({result}, {target})[0];
}

std::int64_t whole(float scalar) {
  if (!(std::abs(scalar) < 0x1p62F) || scalar != std::trunc(scalar))
    fail("{} is no whole number", scalar);
  return static_cast<std::int64_t>(scalar);
}

void set_value(const LegacyArguments& given) {
  const NDArray& target = given.target;
  NDArray::full(target.shape(), given.scalars[0], target.dtype(), target.context()).copy_to(target);
}

void encode_one_hot(const LegacyArguments& given) {
  deliver(invoke("_onehot_encode", given.arrays, {})[0], given.target);
}
void choose_element(const LegacyArguments& given) {
  deliver(invoke("choose_element_0index", given.arrays, {})[0], given.target);
}
void fill_element(const LegacyArguments& given) {
  deliver(invoke("fill_element_0index", given.arrays, {})[0], given.target);
}
void copy_to(const LegacyArguments& given) { given.arrays[0].copy_to(given.target); }

void broadcast(const LegacyArguments& given) {
  const Attrs attrs = {{"axis", text("{}", whole(given.scalars[0]))},
                       {"size", text("{}", whole(given.scalars[1]))}};
  deliver(invoke("broadcast_axis", given.arrays, attrs)[0], given.target);
}

void decode(const LegacyArguments& given) {
  std::array<std::int64_t, 7> numbers{};
  std::ranges::transform(given.scalars, numbers.begin(), whole);
  const auto [index, left, top, right, bottom, channels, size_bytes] = numbers;
  if (given.values.size() != 1) fail("it takes the file's bytes as its one parameter");
  if (channels != 1 && channels != 3) fail("an image has 1 or 3 channels, not {}", channels);
  NDArray pixels = data::array_of(data::decode_image(
      bytes_at(given.values[0], size_bytes, "str_img"), channels, data::Orientation::kAsStored));
  if (bottom != top) {
    if (left < 0 || top < 0 || bottom > pixels.shape()[0] || right > pixels.shape()[1])
      fail("the rectangle is not within the image of shape {}", pixels.shape());
    pixels = invoke("slice", {pixels},
                    {{"begin", to_string({top, left})}, {"end", to_string({bottom, right})}})[0];
  }
  // OpenCV puts blue first.
  pixels =
      invoke("reverse", invoke("transpose", {pixels}, {{"axes", "(2, 0, 1)"}}), {{"axis", "0"}})[0];
  const NDArray& mean = given.arrays[0];
  const NDArray& typed = given.target.is_none() ? mean : given.target;
  pixels = pixels.as_type(typed.is_none() ? DType::kFloat32 : typed.dtype());
  if (!mean.is_none()) pixels = invoke("elemwise_sub", {pixels, mean}, {})[0];
  if (given.target.is_none() || given.target.shape().rank() != 4)
    return deliver(pixels, given.target);
  delivered({pixels}, {given.target.at(index)});
}

std::deque<LegacyFunction> make_functions() {
  const Argument matrix = {"lhs", "NDArray", "A matrix."};
  const Argument columns = {"rhs", "NDArray", "A column for each row."};
  constexpr int kUsual = kArraysFirst | kMakesTarget;
  std::deque<LegacyFunction> all;
  all.push_back(
      {{"_set_value", "Fills the target.", {{"src", "real_t", "The value."}}}, 0, 1, 0, set_value});
  all.push_back({{"_onehot_encode",
                  "Zeros, with a one in a column of each row.",
                  {{"lhs", "NDArray", "The columns."}, {"rhs", "NDArray", "Gives the shape."}}},
                 2,
                 0,
                 kUsual,
                 encode_one_hot});
  all.push_back({{"fill_element_0index",
                  "Replaces one element of each row.",
                  {matrix, {"mhs", "NDArray", "The new elements."}, columns}},
                 3,
                 0,
                 kUsual,
                 fill_element});
  all.push_back(
      {{"_imdecode",
        "Decodes the JPEG or PNG file in its one parameter, to planes with blue first.",
        {{"mean", "NDArray-or-Symbol", "Is subtracted, unless it is a handle to no array."},
         {"index", "int", "The image's place in a target of four axes."},
         {"x0", "int", "The left edge of the part to keep."},
         {"y0", "int", "Its top edge."},
         {"x1", "int", "Its right edge."},
         {"y1", "int", "Its bottom edge; with y0's value, all is kept."},
         {"c", "int", "The number of channels."},
         {"size", "int", "The file's length in bytes."}}},
       1,
       7,
       kUsual,
       decode});
  if (kApi != Api::k0_9) return all;
  all.push_back({{"choose_element_0index", "One element of each row.", {matrix, columns}},
                 2,
                 0,
                 kUsual,
                 choose_element});
  all.push_back({{"_copyto", "Copies into the target.", {{"src", "NDArray", "The source."}}},
                 1,
                 0,
                 kArraysFirst,
                 copy_to});
  all.push_back({{"_broadcast",
                  "Repeats an axis of size 1.",
                  {{"src", "NDArray", "The source."},
                   {"axis", "int", "The axis."},
                   {"size", "int", "Its new dimension."}}},
                 1,
                 2,
                 kUsual,
                 broadcast});
  return all;
}

}  // namespace

std::vector<const void*>& legacy_functions() {
  static const auto* const functions = new std::deque<LegacyFunction>(make_functions());
  static auto* const handles = [] {
    auto* const all = new std::vector<const void*>;
    for (const LegacyFunction& function : *functions) all->push_back(&function);
    return all;
  }();
  return *handles;
}

const LegacyFunction& legacy_function_of(const void* handle) {
  return not_null(static_cast<const LegacyFunction*>(handle), "fun");
}

int invoke_legacy_function(const void* handle, void** arrays, const float* scalars, void** targets,
                           int parameter_count, char** keys, char** values) {
  return guard(
      [&] {
        const LegacyFunction& function = legacy_function_of(handle);
        try {
          if (function.run != decode && parameter_count != 0)
            fail("it has no parameter '{}'",
                 string_of(list_of(keys, parameter_count, "keys")[0], "keys"));
          function.run({arrays_of(arrays, function.array_count, "use_vars"),
                        list_of(scalars, function.scalar_count, "scalar_args"),
                        list_of(values, parameter_count, "param_vals"),
                        array_of(not_null(targets, "mutate_vars"))});
        } catch (const Error& error) {
          rethrow_at(function.listing.name(), error);
        }
      },
      "MXFuncInvoke");
}

}  // namespace emmex::c_api

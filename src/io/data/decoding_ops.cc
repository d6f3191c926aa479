// The operators that read and decode images.

#include <algorithm>

#include "array/state.h"
#include "emmex/ops/decoding.h"
#include "io/data/decode.h"
#include "io/data/families.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Decoding;

// OpenCV's IMREAD_IGNORE_ORIENTATION.
constexpr std::int64_t kAsStoredBit = 128;

std::int64_t channels_for(const Decoding& p) { return (p.flag & ~kAsStoredBit) == 0 ? 1 : 3; }

data::Orientation orientation_for(const Decoding& p) {
  return (p.flag & kAsStoredBit) != 0 ? data::Orientation::kAsStored
                                      : data::Orientation::kAsImdecode;
}

OpaqueResult result_from(data::Image image, const Decoding& p, const OpaqueInputs& in) {
  for (std::size_t i = 0; !p.to_rgb && image.channels == 3 && i < image.pixels.size(); i += 3) {
    std::swap(image.pixels[i], image.pixels[i + 2]);
  }
  return {{data::array_of(image).to(in.context)}};
}

OpaqueResult run_imdecode(const Decoding& p, OpaqueInputs& in) {
  if (in.arrays[0].dtype() != DType::kUint8) fail("buf is {}, not uint8", in.arrays[0].dtype());
  const Bytes bytes = bytes_of(in.arrays[0]);
  return result_from(data::decode_image(bytes, channels_for(p), orientation_for(p)), p, in);
}

OpaqueResult run_imread(const Decoding& p, OpaqueInputs& in) {
  return result_from(data::load_image(p.filename, channels_for(p), orientation_for(p)), p, in);
}

void infer_decoded(const Decoding& p, Shapes& s) {
  s.unify(s.output(), {kUnknownDimension, kUnknownDimension, channels_for(p)});
}

}  // namespace

void add_decoding_ops(Registry& ops) {
  const Params form = {
      param(&Decoding::flag, "flag",
            "0 for grey or 1 for colour; add 128 to pass over the EXIF orientation."),
      param(&Decoding::to_rgb, "to_rgb", "Put red first, and not blue.")};
  ops.add(op::imdecode,
          {.aliases = {"_npi_cvimdecode"},
           .doc = "Decodes a JPEG, PNG, BMP, TIFF or WebP file, with the channels last.",
           .inputs = {"buf"},
           .params = form,
           .infer = infer_decoded,
           .types = fixed_type<DType::kUint8>,
           .run = run_imdecode});
  ops.add(op::imread,
          {.aliases = {"_npi_cvimread"},
           .doc = "Reads a JPEG, PNG, BMP, TIFF or WebP file, with the channels last.",
           .inputs = {},
           .params = Params{required(&Decoding::filename, "filename", "The file.")} + form,
           .infer = infer_decoded,
           .types = fixed_type<DType::kUint8>,
           .run = run_imread});
}

}  // namespace emmex::ops

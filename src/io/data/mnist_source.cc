// MNISTIter.

#include <algorithm>

#include "io/data/batcher.h"
#include "io/data/draws.h"
#include "io/data/mnist.h"

namespace emmex::data {
namespace {

class MnistReader final : public SampleReader {
 public:
  explicit MnistReader(const MnistOptions& options)
      : images_(load_idx_pair(options.image, options.label)),
        dtype_(options.batching.dtype.value_or(DType::kFloat32)),
        provided_(
            provided_by(options.batching,
                        options.flat ? Shape{images_.image_shape.size()} : images_.image_shape, {1},
                        dtype_, dtype_, options.flat ? "NC" : "NCHW")) {
    if (!is_floating(dtype_)) fail("dtype is {}, but the pixels come as 0 to 1", dtype_);
    const Batching& batching = options.batching;
    const auto start_of = [&](std::int64_t part) {
      return static_cast<std::int64_t>(static_cast<__int128>(images_.size()) * part /
                                       batching.num_parts);
    };
    first_ = start_of(batching.part_index);
    order_ = Draws{options.seed}.order(start_of(batching.part_index + 1) - first_, options.shuffle);
    if (std::ssize(order_) > batching.batch_size) {
      order_.resize(order_.size() / batching.batch_size * batching.batch_size);
    }
  }

  Provided provided() const override { return provided_; }
  void rewind(std::int64_t /*pass*/) override { position_ = 0; }

  bool read(Sample& sample) override {
    if (position_ == order_.size()) return false;
    sample.index = first_ + order_[position_++];
    return true;
  }

  Batch assemble(std::span<Sample> samples, std::int64_t /*pass*/) const override {
    const Rows data({"", provided_.data[0].shape}, samples.size());
    const Rows labels({"", provided_.labels[0].shape}, samples.size());
    const std::size_t size = images_.image_shape.size();
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const std::uint64_t index = samples[row].index;
      std::ranges::transform(std::span(images_.pixels).subspan(index * size, size),
                             data.floats(row).begin(), [](float pixel) { return pixel / 256; });
      labels.floats(row)[0] = static_cast<float>(images_.labels[index]);
    }
    return {{data.array().as_type(dtype_)}, {labels.array().as_type(dtype_)}};
  }

 private:
  LabeledImages images_;
  DType dtype_;
  Provided provided_;
  std::int64_t first_ = 0;
  std::vector<std::int64_t> order_;
  std::size_t position_ = 0;
};

}  // namespace

Iterator mnist(const MnistOptions& options) {
  return batches_of(std::make_unique<MnistReader>(options), options.batching);
}

}  // namespace emmex::data

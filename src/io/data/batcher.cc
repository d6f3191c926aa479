#include "io/data/batcher.h"

#include <algorithm>

#include "array/state.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"
#include "io/data/read_ahead.h"

namespace emmex::data {
namespace {

class Batcher final : public Source {
 public:
  Batcher(std::unique_ptr<SampleReader> reader, Batching batching, OnFault on_fault)
      : reader_(std::move(reader)),
        batching_(std::move(batching)),
        on_fault_(on_fault),
        ahead_([this] { return produce(); }, batching_.prefetch_buffer) {
    reader_->rewind(0);
  }

  Provided provided() const override { return reader_->provided(); }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = ahead_.next();
    if (batch && batch->pad > 0) has_given_padding_ = true;
    return batch;
  }

  // Only what the caller has seen counts here, so that reading ahead changes no batch.
  void reset() override {
    ahead_.stop();
    const bool carries = has_given_padding_ && laps_ == 1 && !is_only_batch_;
    to_pass_over_ = carries ? read_in_lap_ : 0;
    has_given_padding_ = is_at_end_ = false;
    laps_ = read_in_lap_ = ordinal_ = 0;
    reader_->rewind(++pass_);
  }

 private:
  // Reads up to a full batch, from further laps over the data if the last batch is to be rounded.
  void top_up() {
    while (std::cmp_less(count_, batching_.batch_size)) {
      if (samples_.size() == count_) samples_.emplace_back();
      Sample& sample = samples_[count_];
      sample.fault.clear();
      if ((laps_ > 0 || !is_at_end_) && reader_->read(sample)) {
        ++read_in_lap_;
        if (to_pass_over_ > 0) {
          --to_pass_over_;
          continue;
        }
        sample.ordinal = ordinal_++;
        ++count_;
        if (laps_ == 0) ++own_count_;
        continue;
      }
      if (!is_at_end_) is_only_batch_ = read_in_lap_ < batching_.batch_size;
      is_at_end_ = true;
      if (!batching_.round_batch || own_count_ == 0) return;
      if (laps_ > 0 && read_in_lap_ == 0) fail("the data vanished while it was being read");
      ++laps_;
      read_in_lap_ = 0;
      reader_->rewind(pass_ + 1);
    }
  }

  // Returns whether there were any.
  bool drop_faulty(std::vector<std::string>& skipped) {
    const std::size_t count = std::exchange(count_, 0);
    const std::size_t own_count = own_count_;
    for (std::size_t i = 0; i < count; ++i) {
      if (samples_[i].fault.empty()) {
        std::swap(samples_[count_++], samples_[i]);
      } else if (on_fault_ == OnFault::kThrow) {
        throw Error(samples_[i].fault);
      } else if (i < own_count) {
        skipped.push_back(samples_[i].fault);
        --own_count_;
      }
    }
    return count_ < count;
  }

  std::optional<Batch> produce() {
    if (is_at_end_) return std::nullopt;
    count_ = own_count_ = 0;
    Batch batch;
    do {
      top_up();
      if (own_count_ == 0) return std::nullopt;
      batch = reader_->assemble(std::span(samples_).first(count_), pass_);
    } while (drop_faulty(skipped_));
    batch.skipped = std::exchange(skipped_, {});
    batch.pad = batching_.batch_size - static_cast<std::int64_t>(own_count_);
    batch.indices.resize(batching_.batch_size);
    for (std::size_t i = 0; i < count_; ++i) batch.indices[i] = samples_[i].index;
    return batch;
  }

  std::unique_ptr<SampleReader> reader_;
  Batching batching_;
  OnFault on_fault_;
  std::int64_t pass_ = 0;
  bool has_given_padding_ = false;

  // The reading thread's.
  std::vector<Sample> samples_;
  std::size_t count_ = 0;
  /// Those of the batch that belong to this pass.
  std::size_t own_count_ = 0;
  /// Faults after a pass's last batch wait here for the next one.
  std::vector<std::string> skipped_;
  std::int64_t laps_ = 0;
  std::int64_t read_in_lap_ = 0;
  std::int64_t to_pass_over_ = 0;
  std::int64_t ordinal_ = 0;
  bool is_at_end_ = false;
  bool is_only_batch_ = false;

  /// The last member, so that its thread ends before the others go.
  ReadAhead ahead_;
};

}  // namespace

Iterator batches_of(std::unique_ptr<SampleReader> reader, const Batching& batching,
                    OnFault on_fault) {
  return Iterator(std::make_unique<Batcher>(std::move(reader), batching, on_fault));
}

void check(const Batching& batching) {
  if (batching.batch_size < 1) fail("batch_size must be at least 1, not {}", batching.batch_size);
  if (batching.part_index < 0 || batching.part_index >= batching.num_parts) {
    fail("part_index is {}, but must be at least 0 and less than num_parts, {}",
         batching.part_index, batching.num_parts);
  }
}

Provided provided_by(const Batching& batching, const Shape& data_shape, const Shape& label_shape,
                     DType data_dtype, DType label_dtype, std::string layout) {
  check(batching);
  for (const Shape& shape : {data_shape, label_shape}) {
    if (shape.rank() > 0 && std::ranges::min(shape) > 0) continue;
    fail("the shape of a sample or a label needs positive dimensions, but is {}", shape);
  }
  const Shape rows{batching.batch_size};
  return {{{batching.data_name, rows.followed_by(data_shape), data_dtype, std::move(layout)}},
          {{batching.label_name, label_shape.size() == 1 ? rows : rows.followed_by(label_shape),
            label_dtype}}};
}

std::vector<Path> files_at(const std::string& paths) {
  std::vector<Path> files;
  for (std::string_view rest = paths; !rest.empty();) {
    std::string_view name = is_file(rest) ? rest : rest.substr(0, rest.find(';'));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name.starts_with("file://")) name.remove_prefix(std::string_view("file://").size());
    if (name.find("://") != std::string_view::npos) {
      fail(ErrorKind::kNotImplemented, "reading {} is not implemented: only local files are", name);
    }
    if (!is_folder(name)) files.emplace_back(name);
    for (const std::string& inside : file_names_in(name)) {
      if (!inside.starts_with('.')) files.push_back(Path(name) / inside);
    }
  }
  if (files.empty()) fail("the path '{}' names no file", paths);
  return files;
}

ByteRange part_of(std::uint64_t total, const Batching& batching, std::uint64_t alignment) {
  const std::uint64_t step = rounded_up(divided_up(total, batching.num_parts), alignment);
  return {std::min(step * batching.part_index, total),
          std::min(step * (batching.part_index + 1), total)};
}

Rows::Rows(const Description& description, std::size_t filled_count)
    : array_(NDArray::empty(description.shape, description.dtype)),
      first_(region_of(array_).data()),
      row_bytes_(array_.size_bytes() / description.shape[0]) {
  std::fill(first_ + filled_count * row_bytes_, first_ + array_.size_bytes(), std::byte{0});
}

void for_each_sample(std::span<Sample> samples, std::size_t grain,
                     FunctionRef<void(std::size_t)> work) {
  // In waves, so that a model's kernels get the pool in between, and we get it back after them.
  const std::size_t wave = grain * 16 * thread_count();
  for (std::size_t first = 0; first < samples.size(); first += wave) {
    const std::size_t end = std::min(first + wave, samples.size());
    parallel_tasks(static_cast<int>(divided_up(end - first, grain)), [&](int task) {
      const std::size_t begin = first + task * grain;
      for (std::size_t row = begin; row < std::min(begin + grain, end); ++row) {
        try {
          if (samples[row].fault.empty()) work(row);
        } catch (const Error& error) {
          samples[row].fault = error.what();
        }
      }
    });
  }
}

}  // namespace emmex::data

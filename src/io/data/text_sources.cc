// CSV and LibSVM files, read as they are needed.

#include <algorithm>

#include "emmex/sparse.h"
#include "io/data/batcher.h"
#include "io/formats/csv.h"
#include "io/formats/libsvm.h"

namespace emmex::data {
namespace {

enum class Format { kCsv, kLibSvm };

// The rows of files that stand end to end.
class RowFiles {
 public:
  RowFiles(const std::string& paths, Format format) : files_(files_at(paths)) {
    for (const Path& file : files_) {
      starts_.push_back(starts_.back() + InputFile(file).size_bytes());
      if (format == Format::kCsv) dialects_.emplace_back(file);
    }
  }

  void rewind() {
    lines_.reset();
    file_ = 0;
  }

  bool read(Piece& piece) {
    for (; file_ < files_.size(); ++file_, lines_.reset()) {
      if (!lines_) {
        lines_.emplace(files_[file_]);
        is_at_top_ = true;
      }
      if (const std::optional<std::string_view> line = next_row(*lines_)) {
        is_at_top_ = false;
        piece.bytes = *line;
        piece.file = file_;
        piece.place = lines_->line_number();
        return true;
      }
    }
    return false;
  }

  std::uint64_t size_bytes() const { return starts_.back(); }
  /// Of the last row.
  std::uint64_t offset_bytes() const { return starts_[file_] + lines_->offset_bytes(); }
  std::string place_of(const Piece& piece) const {
    return formats::place_of_line(files_[piece.file], piece.place);
  }

  void parse_dense(const Piece& piece, DType dtype, std::span<std::byte> elements) const try {
    dialects_[piece.file].parse(piece.bytes, piece.place, dtype, elements);
  } catch (const Error& error) {
    rethrow_at(place_of(piece), error);
  }

  formats::SparseRow parse_sparse(const Piece& piece, std::int64_t width) const try {
    return formats::parse_libsvm_row(piece.bytes, width);
  } catch (const Error& error) {
    rethrow_at(place_of(piece), error);
  }

 private:
  std::optional<std::string_view> next_row(formats::LineReader& lines) const {
    if (!dialects_.empty()) return dialects_[file_].next_row(lines);
    std::optional<std::string_view> line = lines.next();
    while (line && is_at_top_ && formats::is_libsvm_heading(*line)) line = lines.next();
    return line;
  }

  std::vector<Path> files_;
  std::vector<std::uint64_t> starts_{0};
  std::vector<formats::CsvDialect> dialects_;
  std::size_t file_ = 0;
  std::optional<formats::LineReader> lines_;
  bool is_at_top_ = true;
};

bool has_label_file(const TextOptions& options) {
  return options.labels != "NULL" && !options.labels.empty();
}

NDArray csr_of(const std::vector<formats::SparseRow>& rows, const Description& description) {
  std::vector<float> values;
  std::vector<std::int64_t> columns;
  std::vector<std::int64_t> starts{0};
  for (const formats::SparseRow& row : rows) {
    for (const auto& [column, value] : row.entries) {
      columns.push_back(column);
      values.push_back(value);
    }
    starts.push_back(std::ssize(values));
  }
  const Shape stored{std::ssize(values)};
  return sparse::csr(description.shape, NDArray::from(stored, values).as_type(description.dtype),
                     NDArray::from(stored, columns), NDArray::from({std::ssize(starts)}, starts));
}

class TextReader final : public SampleReader {
 public:
  TextReader(const TextOptions& options, Format format)
      : options_(options),
        format_(format),
        dtype_(options.batching.dtype.value_or(DType::kFloat32)),
        provided_(
            provided_by(options.batching, options.data_shape, options.label_shape, dtype_, dtype_)),
        data_(options.data, format),
        part_(part_of(data_.size_bytes(), options.batching, 1)) {
    if (has_label_file(options)) labels_.emplace(options.labels, format);
    if (Piece first; !data_.read(first)) fail("{} holds no rows of numbers", options.data);
  }

  Provided provided() const override { return provided_; }

  void rewind(std::int64_t /*pass*/) override {
    data_.rewind();
    if (labels_) labels_->rewind();
    row_ = 0;
  }

  // Every part goes through the lines before its own, which keeps labels and indices in step.
  bool read(Sample& sample) override {
    while (data_.read(sample.data)) {
      // As in MXNet, a line that starts right at a cut belongs to the part before it.
      const std::uint64_t offset = std::max<std::uint64_t>(data_.offset_bytes(), 1);
      if (offset > part_.end) return false;
      if (labels_ && !labels_->read(sample.label)) {
        fail("{}: this row has no label: {} has only {} rows", data_.place_of(sample.data),
             options_.labels, row_);
      }
      sample.index = row_++;
      if (offset > part_.begin) return true;
    }
    if (labels_ && labels_->read(sample.label)) {
      fail("{}: this label has no row: {} has only {} rows", labels_->place_of(sample.label),
           options_.data, row_);
    }
    return false;
  }

  Batch assemble(std::span<Sample> samples, std::int64_t /*pass*/) const override {
    constexpr std::size_t kTaskBytes = 1 << 15;
    const std::size_t grain = kTaskBytes / samples[0].data.bytes.size() + 1;
    return format_ == Format::kCsv ? dense_batch(samples, grain) : sparse_batch(samples, grain);
  }

 private:
  Batch dense_batch(std::span<Sample> samples, std::size_t grain) const {
    const Rows data(provided_.data[0], samples.size());
    const Rows labels(provided_.labels[0], labels_ ? samples.size() : 0);
    for_each_sample(samples, grain, [&](std::size_t row) {
      data_.parse_dense(samples[row].data, dtype_, data[row]);
      if (labels_) labels_->parse_dense(samples[row].label, dtype_, labels[row]);
    });
    return {{data.array()}, {labels.array()}};
  }

  Batch sparse_batch(std::span<Sample> samples, std::size_t grain) const {
    std::vector<formats::SparseRow> data(options_.batching.batch_size);
    std::vector<formats::SparseRow> labels(labels_ ? data.size() : 0);
    for_each_sample(samples, grain, [&](std::size_t row) {
      data[row] = data_.parse_sparse(samples[row].data, options_.data_shape[0]);
      if (labels_) labels[row] = labels_->parse_sparse(samples[row].label, options_.label_shape[0]);
    });
    const Description& label = provided_.labels[0];
    Batch batch{{csr_of(data, provided_.data[0])}};
    if (label.shape.rank() == 2) {
      batch.labels = {csr_of(labels, label)};
      return batch;
    }
    std::vector<float> scalars;
    for (const formats::SparseRow& row : labels_ ? labels : data) {
      scalars.push_back(labels_ && !row.entries.empty() ? row.entries[0].second : row.label);
    }
    batch.labels = {NDArray::from(label.shape, scalars).as_type(dtype_)};
    return batch;
  }

  TextOptions options_;
  Format format_;
  DType dtype_;
  Provided provided_;
  RowFiles data_;
  std::optional<RowFiles> labels_;
  ByteRange part_;
  std::uint64_t row_ = 0;
};

}  // namespace

Iterator csv(const TextOptions& options) {
  return batches_of(std::make_unique<TextReader>(options, Format::kCsv), options.batching);
}

Iterator libsvm(const TextOptions& options) {
  if (options.data_shape.rank() != 1 || options.label_shape.rank() != 1) {
    fail("data_shape and label_shape have one axis each, but are {} and {}", options.data_shape,
         options.label_shape);
  }
  if (!has_label_file(options) && options.label_shape[0] != 1) {
    fail("label_shape is {}, which needs a file of labels", options.label_shape);
  }
  return batches_of(std::make_unique<TextReader>(options, Format::kLibSvm), options.batching);
}

}  // namespace emmex::data

#include "io/data/record_files.h"

#include <algorithm>

#include "io/data/draws.h"

namespace emmex::data {

RecordFiles::RecordFiles(const RecordOptions& options, const Batching& batching)
    : shuffles_(options.shuffle), seed_(options.seed) {
  check(batching);
  if (options.path_imgrec.empty()) fail("path_imgrec must name a .rec file");
  for (const Path& path : files_at(options.path_imgrec)) {
    starts_.push_back(starts_.back() + readers_.emplace_back(path).file().size_bytes());
  }
  if (starts_.back() == 0) fail("{} holds no records", options.path_imgrec);
  if (!options.path_imgidx.empty()) {
    if (readers_.size() > 1) fail("path_imgidx goes with one file, not {}", readers_.size());
    std::vector<std::uint64_t> all = formats::load_record_offsets(files_at(options.path_imgidx)[0]);
    std::ranges::sort(all);
    if (all.empty() || all.back() >= starts_.back()) {
      fail("{} is not the index of {}: it is empty or reaches past the end", options.path_imgidx,
           options.path_imgrec);
    }
    const ByteRange part = part_of(all.size(), batching, 1);
    offsets_.emplace(all.begin() + part.begin, all.begin() + part.end);
    return;
  }
  part_ = part_of(starts_.back(), batching, 4);
  part_.begin = first_record_from(part_.begin);
  if (!shuffles_) return;
  offsets_.emplace();
  Sample unused;
  for (std::uint64_t at = part_.begin; at < part_.end; at = read_at(at, unused, nullptr)) {
    offsets_->push_back(at);
  }
}

std::size_t RecordFiles::file_at(std::uint64_t offset) const {
  return std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
}

std::uint64_t RecordFiles::first_record_from(std::uint64_t offset) {
  const std::size_t file = file_at(offset);
  if (offset == starts_[file] || file == readers_.size()) return starts_[file];
  readers_[file].seek_record_from(offset - starts_[file]);
  return starts_[file] + readers_[file].tell();
}

std::uint64_t RecordFiles::read_at(std::uint64_t offset, Sample& sample, std::string* payload) {
  const std::size_t file = file_at(offset);
  formats::RecordReader& reader = readers_[file];
  reader.seek(offset - starts_[file]);
  sample.data.file = file;
  sample.data.place = static_cast<std::int64_t>(reader.tell());
  try {
    if (payload != nullptr ? reader.read(*payload) : reader.skip())
      return starts_[file] + reader.tell();
    fail("{}: the file has shrunk since it was opened", place_of(sample.data));
  } catch (const Error& error) {
    sample.fault = error.what();
    // Many false starts may lead to one long chain of pieces, which must not be walked for each.
    const std::uint64_t next =
        first_record_from(std::max(offset, starts_[file] + reader.last_frame_offset()) + 1);
    return next > offset ? next : starts_[file + 1];
  }
}

void RecordFiles::rewind(std::int64_t pass) {
  position_ = offsets_ ? 0 : part_.begin;
  if (offsets_) order_ = Draws{seed_, pass}.order(std::ssize(*offsets_), shuffles_);
}

bool RecordFiles::read(Sample& sample) {
  if (position_ >= (offsets_ ? order_.size() : part_.end)) return false;
  const std::uint64_t offset = offsets_ ? (*offsets_)[order_[position_]] : position_;
  const std::uint64_t next = read_at(offset, sample, &sample.data.bytes);
  position_ = offsets_ ? position_ + 1 : next;
  return true;
}

std::string RecordFiles::place_of(const Piece& piece) const {
  return readers_[piece.file].place_of(piece.place);
}

}  // namespace emmex::data

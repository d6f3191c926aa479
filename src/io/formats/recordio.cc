// The framing of RecordIO files, their indices and their image headers.

#include "io/formats/recordio.h"

#include <array>
#include <cstring>

#include "base/parse.h"
#include "io/formats/lines.h"

namespace emmex::formats {
namespace {

constexpr std::string_view kMagic = "\x0A\x23\xD7\xCE";
constexpr int kLengthBits = 29;
constexpr std::size_t kFrameHeaderBytes = 8;

// A payload is cut wherever it holds the magic number, so that readers can find a record's start.
enum class Piece : std::uint8_t { kWhole, kFirst, kMiddle, kLast };

struct Frame {
  Piece piece;
  std::uint32_t size_bytes;

  bool starts_record() const { return piece == Piece::kWhole || piece == Piece::kFirst; }
  bool ends_record() const { return piece == Piece::kWhole || piece == Piece::kLast; }
};

struct ImageHeader {
  /// 0 if `label` is the only one.
  std::uint32_t label_count;
  float label;
  std::uint64_t id;
  std::uint64_t second_id;
};

std::uint64_t aligned(std::uint64_t size_bytes) { return (size_bytes + 3) / 4 * 4; }

Frame frame_at(const char* header) {
  std::uint32_t word = 0;
  std::memcpy(&word, header + kMagic.size(), sizeof(word));
  return {static_cast<Piece>(word >> kLengthBits), word & ((1U << kLengthBits) - 1)};
}

void append_frame(std::string& out, Piece piece, std::string_view content) {
  const std::uint32_t word = static_cast<std::uint32_t>(piece) << kLengthBits | content.size();
  out.append(kMagic).append(chars_of(std::as_bytes(std::span(&word, 1)))).append(content);
  out.resize(aligned(out.size()));
}

}  // namespace

void RecordWriter::write(std::string_view payload) {
  if (payload.size() >> kLengthBits != 0) {
    fail("a record holds less than 512 MiB, but this one has {} bytes", payload.size());
  }
  std::string frames;
  std::size_t begin = 0;
  for (std::size_t at = payload.find(kMagic); at != std::string_view::npos;
       at = payload.find(kMagic, at + 1)) {
    if (at % 4 != 0) continue;
    append_frame(frames, begin == 0 ? Piece::kFirst : Piece::kMiddle,
                 payload.substr(begin, at - begin));
    begin = at + kMagic.size();
  }
  append_frame(frames, begin == 0 ? Piece::kWhole : Piece::kLast, payload.substr(begin));
  file_.append(frames);
}

bool RecordReader::advance(std::string* payload) {
  const std::uint64_t file_bytes = file_->size_bytes();
  if (offset_ == file_bytes) return false;
  if (payload != nullptr) payload->clear();
  last_frame_offset_ = offset_;
  for (std::uint64_t at = offset_;;) {
    const auto require = [&](bool holds, std::string_view cause) {
      if (!holds) fail("{}: at byte {}: {}", file_->path().string(), at, cause);
    };
    require(at <= file_bytes, "this is past the end of the file");
    std::array<char, kFrameHeaderBytes> header{};
    require(file_->read_at(at, header) == header.size(), "the record is cut short");
    require(std::string_view(header.data(), kMagic.size()) == kMagic,
            "no record starts here: RecordIO's magic number is missing");
    const Frame frame = frame_at(header.data());
    require(frame.piece <= Piece::kLast && frame.starts_record() == (at == offset_),
            "the pieces of the record are out of order");
    const std::uint64_t end = at + header.size() + aligned(frame.size_bytes);
    last_frame_offset_ = at;
    require(end <= file_bytes, "the record is cut short");
    if (payload != nullptr) {
      // Nothing is read of a record whose later pieces are damaged.
      if (frame.piece == Piece::kFirst) {
        advance(nullptr);
        offset_ = at;
      }
      if (!frame.starts_record()) payload->append(kMagic);
      payload->resize(payload->size() + frame.size_bytes);
      const std::span<char> content = std::span(*payload).last(frame.size_bytes);
      require(file_->read_at(at + header.size(), content) == content.size(),
              "the record is cut short");
    }
    at = end;
    if (frame.ends_record()) {
      offset_ = end;
      return true;
    }
  }
}

void RecordReader::seek_record_from(std::uint64_t offset_bytes) {
  std::string block(1 << 16, '\0');
  offset_ = aligned(offset_bytes);
  for (std::size_t count = 0; (count = file_->read_at(offset_, block)) >= kFrameHeaderBytes;) {
    for (std::size_t i = 0; i + kFrameHeaderBytes <= count; i += 4, offset_ += 4) {
      if (block.compare(i, 4, kMagic) == 0 && frame_at(&block[i]).starts_record()) return;
    }
  }
  offset_ = file_->size_bytes();
}

std::vector<std::uint64_t> load_record_offsets(const Path& path) {
  std::vector<std::uint64_t> offsets;
  LineReader lines(path);
  while (const std::optional<std::string_view> line = lines.next()) {
    try {
      const std::string_view entry = trimmed(*line);
      const std::size_t gap = entry.find_last_of("\t ");
      const std::int64_t offset =
          gap == std::string_view::npos ? -1 : parse_integer(entry.substr(gap));
      if (offset < 0) fail("an index line is a key, a tab and an offset");
      offsets.push_back(offset);
    } catch (const Error& error) {
      rethrow_at(lines.place(), error);
    }
  }
  return offsets;
}

ImageRecord parse_image_record(std::string_view payload) {
  ImageHeader header{};
  if (payload.size() < sizeof(header)) {
    fail("a record of {} bytes is too short for an image's header", payload.size());
  }
  std::memcpy(&header, payload.data(), sizeof(header));
  payload.remove_prefix(sizeof(header));
  if (header.label_count == 0) return {header.id, {header.label}, payload};
  if (header.label_count > payload.size() / sizeof(float)) {
    fail("the header states {} labels, but only {} bytes follow", header.label_count,
         payload.size());
  }
  std::vector<float> labels(header.label_count);
  std::memcpy(labels.data(), payload.data(), labels.size() * sizeof(float));
  payload.remove_prefix(labels.size() * sizeof(float));
  return {header.id, std::move(labels), payload};
}

std::string payload_of(const ImageRecord& record) {
  const bool is_single = record.labels.size() == 1;
  const ImageHeader header{is_single ? 0 : static_cast<std::uint32_t>(record.labels.size()),
                           is_single ? record.labels[0] : 0, record.id, 0};
  std::string payload(chars_of(std::as_bytes(std::span(&header, 1))));
  if (!is_single) payload += chars_of(std::as_bytes(std::span(record.labels)));
  return payload.append(record.image);
}

}  // namespace emmex::formats

#include "distributed/collectives.h"

#include <algorithm>
#include <cstring>

#include "array/state.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/rounding.h"

namespace emmex::distributed {
namespace {

constexpr std::size_t kNoticesInRound = 128;
constexpr std::size_t kStepBytes = 512;
// An array this large is worth its own transfer, which spares copying it.
constexpr std::size_t kLargeBytes = std::size_t{1} << 20;
constexpr std::size_t kBucketBytes = std::size_t{4} << 20;
constexpr std::size_t kSegmentBytes = std::size_t{1} << 20;
// While each worker waits for a transfer that some other hasn't reached, rounds grow this rare.
constexpr Seconds kShortestPause{0.0002};
constexpr Seconds kLongestPause{0.02};

std::span<std::byte> bytes_in(const engine::Region& region) {
  return {region.data(), region.size_bytes};
}

DType summed_as(DType dtype) {
  if (dtype == DType::kFloat64) return dtype;
  return is_floating(dtype) ? DType::kFloat32 : DType::kInt64;
}

// FNV-1a, since all builds must agree.
std::uint64_t hash_of(std::string_view characters) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : characters) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

}  // namespace

Collectives::Collectives(Job& job) : job_(job), worker_count_(job.settings().workers) {
  job.on_failure([this] { arrivals_.close(); });
  job.spawn([this] { run(); });
}

NDArray Collectives::sum(const Channel& channel, const NDArray& addend, int priority) {
  const NDArray widened = addend.as_type(summed_as(addend.dtype()));
  const NDArray total = NDArray::empty(widened.shape(), widened.dtype());
  return submit(channel, Kind::kSum, widened, total, priority).as_type(addend.dtype());
}

void Collectives::sum_in_place(const Channel& channel, const NDArray& array, const NDArray& spent,
                               int priority) {
  if (summed_as(array.dtype()) != array.dtype())
    return sum(channel, array, priority).copy_to(array);
  submit(channel, Kind::kSum, array, array, priority, {region_of(spent)});
}

NDArray Collectives::gather(const Channel& channel, const NDArray& bytes, int priority) {
  const NDArray all = NDArray::empty({bytes.size() * worker_count_}, DType::kUint8);
  return submit(channel, Kind::kGather, bytes, all, priority);
}

NDArray Collectives::broadcast(const Channel& channel, const NDArray& array) {
  return submit(channel, Kind::kBroadcast, array, NDArray::empty(array.shape(), array.dtype()), 0);
}

void Collectives::agree(const std::string& step) {
  std::string own = step.size() < kStepBytes
                        ? step
                        : text("{}... ({:x})", step.substr(0, kStepBytes / 2), hash_of(step));
  own.resize(kStepBytes);
  std::string all(kStepBytes * worker_count_, '\0');
  {
    const std::scoped_lock lock(step_mutex_);
    const NDArray bytes = NDArray::from_bytes({kStepBytes}, DType::kUint8, bytes_of(own));
    gather(steps_, bytes, 0).read_bytes(std::as_writable_bytes(std::span(all)));
  }
  for (int worker = 0; worker < worker_count_; ++worker) {
    const std::string other = all.substr(worker * kStepBytes, kStepBytes);
    if (other == own) continue;
    fail("KVStore: {} {}, but {} {}", job_.name_of(job_.node()), step, job_.name_of(worker),
         other.c_str());
  }
}

NDArray Collectives::submit(const Channel& channel, Kind kind, const NDArray& input,
                            const NDArray& output, int priority,
                            std::vector<engine::Region> writes) {
  writes.insert(writes.end(), {region_of(output), channel.sequence});
  const Notice notice = {
      channel.number, priority,
      hash_of(text("{} {} {}", static_cast<int>(kind), input.dtype(), input.size()))};
  submit_transfer(job_, {{region_of(input)}, std::move(writes)},
                  [=, this, name = channel.name](const auto& task) {
                    arrivals_.put(
                        {notice, Transfer{name, kind, input.dtype(), region_of(input),
                                          region_of(output), CompletionToken(task, job_)}},
                        priority);
                  });
  return output;
}

// A worker with nothing to wait for stays out, as nothing can be ready everywhere without it.
void Collectives::run() {
  std::map<std::int64_t, Transfer> waiting;
  for (Seconds pause{0};;) {
    std::vector<Notice> own_notices;
    for (auto limit = waiting.empty() ? std::nullopt : std::optional(pause);
         own_notices.size() < kNoticesInRound; limit = Seconds(0)) {
      auto arrival = arrivals_.take(limit);
      if (!arrival) break;
      own_notices.push_back(arrival->first);
      waiting.emplace(arrival->first.channel, std::move(arrival->second));
    }
    job_.begin_round();
    job_.check();
    const std::vector<Notice> notices = exchange(own_notices);
    pause = notices.empty() ? std::clamp(2 * pause, kShortestPause, kLongestPause) : Seconds(0);
    std::vector<Transfer> ready;
    for (const std::int64_t channel : completed_by(notices)) {
      ready.push_back(std::move(waiting.extract(channel).mapped()));
      if (channel != disputed_channel_) continue;
      job_.fail(text("the workers push {} with different compression", ready.back().name));
      return;
    }
    perform(std::move(ready));
  }
}

std::vector<Collectives::Notice> Collectives::exchange(const std::vector<Notice>& own) {
  std::vector<Notice> padded = own;
  padded.resize(kNoticesInRound);
  std::vector<Notice> all(kNoticesInRound * worker_count_);
  job_.mesh().all_gather(std::as_bytes(std::span(padded)), std::as_writable_bytes(std::span(all)));
  std::erase_if(all, [](const Notice& notice) { return notice.channel == 0; });
  return all;
}

// Every worker sees the same notices, and so comes to the same list.
std::vector<std::int64_t> Collectives::completed_by(const std::vector<Notice>& notices) {
  std::vector<Notice> completed;
  for (const Notice& notice : notices) {
    auto& [first, count] = announced_.try_emplace(notice.channel, notice, 0).first->second;
    if (notice.form != first.form && !disputed_channel_) disputed_channel_ = notice.channel;
    first.priority = std::max(first.priority, notice.priority);
    if (++count < worker_count_) continue;
    completed.push_back(first);
    announced_.erase(notice.channel);
  }
  std::ranges::stable_sort(completed, std::greater(), &Notice::priority);
  return map_to_vector(completed, &Notice::channel);
}

void Collectives::perform(std::vector<Transfer> transfers) {
  std::vector<Transfer> bucket;
  std::size_t bucket_size = 0;
  for (Transfer& transfer : transfers) {
    if (transfer.kind != Kind::kSum || transfer.input.size_bytes >= kLargeBytes) {
      perform_alone(transfer);
      continue;
    }
    if (!bucket.empty() && (bucket[0].dtype != transfer.dtype || bucket_size >= kBucketBytes)) {
      sum_together(bucket);
      bucket_size = 0;
    }
    bucket_size += transfer.input.size_bytes;
    bucket.push_back(std::move(transfer));
  }
  if (!bucket.empty()) sum_together(bucket);
}

void Collectives::perform_alone(Transfer& transfer) {
  const ByteView input = bytes_in(transfer.input);
  const std::span output = bytes_in(transfer.output);
  if (transfer.kind == Kind::kSum) {
    job_.mesh().all_sum(transfer.dtype, input, output, kSegmentBytes);
  } else if (transfer.kind == Kind::kGather) {
    job_.mesh().all_gather(input, output);
  } else {
    if (job_.node() == 0) std::memcpy(output.data(), input.data(), input.size());
    job_.mesh().broadcast(output);
  }
  transfer.token.complete();
}

// Each worker's share of the bucket holds the same slice of every array, whatever else is in the
// bucket.
void Collectives::sum_together(std::vector<Transfer>& bucket) {
  const std::size_t unit = size_of(bucket[0].dtype);
  const auto slice_bytes = [&](const Transfer& transfer) {
    return divided_up(transfer.input.size_bytes / unit, worker_count_) * unit;
  };
  std::size_t used_bytes = 0;
  for (const Transfer& transfer : bucket) used_bytes += slice_bytes(transfer);
  const std::size_t segments = std::max<std::size_t>(divided_up(used_bytes, kSegmentBytes), 2);
  const std::size_t segment_bytes = divided_up(used_bytes / unit, segments) * unit;
  const std::size_t share_bytes = segments * segment_bytes;
  bucket_bytes_.resize(std::max(bucket_bytes_.size(), share_bytes * worker_count_));
  const std::span all = std::span(bucket_bytes_).first(share_bytes * worker_count_);

  const auto for_each_slice = [&](auto copy) {
    for (std::size_t place = 0; const Transfer& transfer : bucket) {
      const std::size_t size = transfer.input.size_bytes;
      const std::size_t step = slice_bytes(transfer);
      for (std::size_t start = 0, share = 0; start < size; start += step, ++share)
        copy(transfer, start, &all[share * share_bytes + place], std::min(step, size - start));
      place += step;
    }
  };
  for_each_slice([](const Transfer& transfer, auto start, std::byte* slice, auto size) {
    std::memcpy(slice, transfer.input.data() + start, size);
  });
  job_.mesh().all_sum(bucket[0].dtype, all, all, segment_bytes);
  for_each_slice([](const Transfer& transfer, auto start, const std::byte* slice, auto size) {
    std::memcpy(transfer.output.data() + start, slice, size);
  });
  for (Transfer& transfer : bucket) transfer.token.complete();
  bucket.clear();
}

}  // namespace emmex::distributed

#include "engine/placement.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

namespace emmex::engine {
namespace {

using Regions = std::span<const Region>;

// An upload this small, such as a launch's scalars, costs less than ordering two queues.
constexpr std::size_t kSmallUploadBytes = 4096;
// A staging copy keeps its regions' offsets modulo this, and so their alignment.
constexpr std::size_t kKeptAlignmentBytes = 16;

// Readers of one buffer run side by side. Only running work takes it, so it is free at a fork.
std::mutex& events_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

// Other libraries work on such memory unseen, on the device's default stream.
bool is_exposed_on_device(const Region& region) {
  return region.buffer->device() != nullptr && region.buffer->is_exposed();
}

void for_each_event(Regions reads, Regions writes,
                    FunctionRef<void(const std::shared_ptr<Event>&)> visit) {
  for (const Regions regions : {reads, writes}) {
    for (const Region& region : regions) {
      if (const auto& write = region.buffer->pending_events().write) visit(write);
      if (is_exposed_on_device(region)) visit(region.buffer->device()->record_default_stream());
    }
  }
  for (const Region& region : writes) {
    for (const auto& read : region.buffer->pending_events().reads) visit(read);
  }
}

void wait_for_devices(Regions reads, Regions writes) {
  std::vector<std::shared_ptr<Event>> events;
  {
    const std::scoped_lock lock(events_mutex());
    for_each_event(reads, writes, [&](const auto& event) { events.push_back(event); });
  }
  for (const auto& event : events) event->wait();
}

// A device's memory is ready only from a point of one queue on, which counts as a write.
void allocate_missing(Queue& queue, Regions regions, bool is_written) {
  for (const Region& region : regions) {
    Buffer& buffer = *region.buffer;
    if (buffer.device() == nullptr || buffer.has_memory()) continue;
    Queue& owner = buffer.device() == &queue.device() ? queue : buffer.device()->compute();
    buffer.allocate_on(owner);
    if (is_written && &owner == &queue) continue;
    buffer.pending_events().write = owner.record();
    if (&owner != &queue) queue.wait_for(*buffer.pending_events().write);
  }
}

void record_events(Queue& queue, Regions reads, Regions writes) {
  const std::scoped_lock lock(events_mutex());
  const std::shared_ptr<Event> event = queue.record();
  for (const Regions regions : {reads, writes}) {
    for (const Region& region : regions) {
      if (is_exposed_on_device(region)) region.buffer->device()->hold_default_stream(*event);
    }
  }
  for (const Region& region : reads) {
    if (region.buffer->is_plain()) continue;
    auto& pending_events = region.buffer->pending_events().reads;
    std::erase_if(pending_events, [&](const auto& old) { return &old->stream() == &queue; });
    pending_events.push_back(event);
  }
  for (const Region& region : writes) {
    if (region.buffer->is_plain()) continue;
    region.buffer->pending_events().write = event;
    region.buffer->pending_events().reads.clear();
  }
}

void launch_on(Queue& queue, Regions reads, Regions writes, FunctionRef<void()> launch) {
  {
    const std::scoped_lock lock(events_mutex());
    for_each_event(reads, writes, [&](const auto& event) {
      if (&event->stream() != &queue) queue.wait_for(*event);
    });
  }
  // Work that fails may have launched a part of itself.
  try {
    {
      const std::scoped_lock lock(events_mutex());
      allocate_missing(queue, reads, false);
      allocate_missing(queue, writes, true);
    }
    launch();
  } catch (...) {
    record_events(queue, reads, writes);
    throw;
  }
  record_events(queue, reads, writes);
}

void run_in_place(Device* device, const Access& access, FunctionRef<void(const Access&)> work) {
  if (device != nullptr)
    return launch_on(device->compute(), access.reads, access.writes, [&] { work(access); });
  wait_for_devices(access);
  work(access);
}

// The smallest range that covers some regions.
struct Cover {
  std::size_t begin = SIZE_MAX;
  std::size_t end = 0;

  void add(const Region& region) {
    begin = std::min(begin, region.offset_bytes / kKeptAlignmentBytes * kKeptAlignmentBytes);
    end = std::max(end, region.offset_bytes + region.size_bytes);
  }
};

// One copy for all the regions of a buffer, which then overlap as they did.
struct StagingCopy {
  Cover all;
  Cover read;
  std::shared_ptr<Buffer> buffer;

  Region in_place_of(const Region& region) const {
    return {buffer, region.offset_bytes - all.begin, region.size_bytes};
  }
};

bool lies_on(const Device* device, Regions regions) {
  return std::ranges::all_of(regions, [&](auto& one) { return one.buffer->device() == device; });
}

void run_across(std::span<Device* const> devices, const Access& access, FunctionRef<void()> work) {
  if (devices.empty()) return work();
  Access own = access;
  const auto lies_elsewhere = [&](auto& region) { return region.buffer->device() != devices[0]; };
  std::erase_if(own.reads, lies_elsewhere);
  std::erase_if(own.writes, lies_elsewhere);
  launch_on(devices[0]->compute(), own.reads, own.writes,
            [&] { run_across(devices.subspan(1), access, work); });
}

}  // namespace

bool is_plain(const Access& access) {
  const auto is_plain_region = [](const Region& region) { return region.buffer->is_plain(); };
  return std::ranges::all_of(access.reads, is_plain_region) &&
         std::ranges::all_of(access.writes, is_plain_region);
}

void wait_for_devices(const Access& access) {
  if (!is_plain(access)) wait_for_devices(access.reads, access.writes);
}

void run_on(Device* device, const Access& access, FunctionRef<void(const Access&)> work) {
  if (lies_on(device, access.reads) && lies_on(device, access.writes))
    return run_in_place(device, access, work);

  std::map<std::shared_ptr<Buffer>, StagingCopy> staging_copies;
  for (const auto* regions : {&access.reads, &access.writes}) {
    for (const Region& region : *regions) {
      if (region.buffer->device() == device) continue;
      staging_copies[region.buffer].all.add(region);
      if (regions == &access.reads) staging_copies[region.buffer].read.add(region);
    }
  }
  for (auto& [buffer, staging] : staging_copies) {
    staging.buffer = std::make_shared<Buffer>(staging.all.end - staging.all.begin,
                                              device != nullptr ? device->context() : cpu());
    if (staging.read.begin >= staging.read.end) continue;
    const Region read = {buffer, staging.read.begin, staging.read.end - staging.read.begin};
    transfer(read, staging.in_place_of(read));
  }
  Access local = access;
  for (auto* regions : {&local.reads, &local.writes}) {
    for (Region& region : *regions) {
      const auto found = staging_copies.find(region.buffer);
      if (found != staging_copies.end()) region = found->second.in_place_of(region);
    }
  }
  run_in_place(device, local, work);
  for (std::size_t i = 0; i < local.writes.size(); ++i) {
    if (local.writes[i].buffer != access.writes[i].buffer)
      transfer(local.writes[i], access.writes[i]);
  }
}

void run_across(const Access& access, FunctionRef<void()> work) {
  std::set<Device*> devices;
  for (const auto* regions : {&access.reads, &access.writes}) {
    for (const Region& region : *regions) devices.insert(region.buffer->device());
  }
  devices.erase(nullptr);
  run_across(std::vector(devices.begin(), devices.end()), access, work);
}

void upload_zeros(Queue& queue, std::byte* target, std::size_t size_bytes) {
  const std::vector<std::byte> zeros(std::min(size_bytes, kSmallUploadBytes));
  queue.upload(zeros.data(), target, zeros.size());
  for (std::size_t done = zeros.size(); done < size_bytes; done *= 2)
    queue.copy(target, target + done, std::min(done, size_bytes - done));
}

void fill_with_zeros(const Region& target) {
  const Regions writes(&target, 1);
  if (Device* const device = target.buffer->device()) {
    return launch_on(device->compute(), {}, writes,
                     [&] { upload_zeros(device->compute(), target.data(), target.size_bytes); });
  }
  if (!target.buffer->is_plain()) wait_for_devices({}, writes);
  std::memset(target.data(), 0, target.size_bytes);
}

void transfer(const Region& source, const Region& target) {
  const std::size_t size = source.size_bytes;
  if (size == 0) return;
  Device* const from = source.buffer->device();
  Device* const to = target.buffer->device();
  const Regions reads(&source, 1);
  const Regions writes(&target, 1);
  if (from == nullptr && to == nullptr) {
    wait_for_devices(reads, writes);
    std::memmove(target.data(), source.data(), size);
    return;
  }
  const bool computes = from == to || (source.buffer->is_plain() && size <= kSmallUploadBytes);
  Queue& queue = to == nullptr ? from->downloads() : (computes ? to->compute() : to->uploads());
  launch_on(queue, reads, writes, [&] {
    if (source.buffer->is_plain()) return queue.upload(source.data(), target.data(), size);
    if (target.buffer->is_plain()) return queue.download(source.data(), target.data(), size);
    if (from == nullptr || to == nullptr || from == to)
      return queue.copy(source.data(), target.data(), size);
    queue.copy_from(*from, source.data(), target.data(), size);
  });
}

}  // namespace emmex::engine

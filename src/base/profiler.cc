#include "base/profiler.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "base/fork.h"

namespace emmex::profiler {
namespace {

std::atomic<unsigned> active_categories = 0;

struct Sink {
  LeafMutex mutex;
  Summary summary;
  Trace trace;
};

Sink& sink() {
  static auto* const instance = new Sink;
  return *instance;
}

int thread_number() {
  static std::atomic<int> count = 0;
  thread_local const int number = count++;
  return number;
}

thread_local const std::shared_ptr<CompositeOperator::Tally>* current_tally = nullptr;

// For destructors. Losing an event is better than ending the process.
void try_record(Event event) noexcept {
  try {
    record(std::move(event));
  } catch (const std::bad_alloc&) {
    listen_to(0);
  }
}

}  // namespace

void listen_to(unsigned categories) { active_categories = categories; }
bool is_on(unsigned categories) {
  return (active_categories.load(std::memory_order_relaxed) & categories) != 0;
}

std::int64_t now_ns() {
  static const auto start = std::chrono::steady_clock::now();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

void record(Event event) {
  event.thread = thread_number();
  const std::scoped_lock lock(sink().mutex);
  if (event.kind != Event::Kind::kMarker) {
    Totals& totals = sink().summary[event.domain][event.name];
    if (totals.count++ == 0) totals = {event.kind, 1, 0, event.amount, event.amount};
    totals.sum += static_cast<double>(event.amount);
    totals.least = std::min(totals.least, event.amount);
    totals.most = std::max(totals.most, event.amount);
  }
  Trace& trace = sink().trace;
  if (trace.events.size() < kMaxEvents) {
    trace.events.push_back(std::move(event));
  } else {
    ++trace.dropped_count;
  }
}

void note_memory(std::int64_t change_bytes) {
  static std::atomic<std::int64_t> used_bytes = 0;
  const std::int64_t before = used_bytes.fetch_add(change_bytes, std::memory_order_relaxed);
  if (is_on(kMemory))
    try_record({.kind = Event::Kind::kCounter,
                .domain = std::string(kMemoryDomain),
                .name = "Memory: cpu/0",
                .amount = before + change_bytes});
}

Span::Span(std::string domain, std::string name, std::string detail, std::string kernel)
    : event_{.domain = std::move(domain),
             .name = std::move(name),
             .detail = std::move(detail),
             .kernel = std::move(kernel)} {}

Span::~Span() {
  event_.amount = now_ns() - event_.time_ns;
  try_record(std::move(event_));
}

struct CompositeOperator::Tally {
  explicit Tally(Event first) : event(std::move(first)) {}
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() {
    event.amount = total_ns;
    try_record(std::move(event));
  }

  Event event;
  std::atomic<std::int64_t> total_ns = 0;
};

CompositeOperator::CompositeOperator(Category category, std::string_view prefix,
                                     std::string_view name) {
  if (!is_on(category) || current_tally != nullptr) return;
  const std::string& outer = custom_operator();
  tally_ = std::make_shared<Tally>(
      Event{.domain = outer.empty() ? "operator" : "Custom Operator",
            .name = (outer.empty() ? "" : outer + "::").append(prefix).append(name)});
  current_tally = &tally_;
}

CompositeOperator::~CompositeOperator() {
  if (tally_ == nullptr) return;
  current_tally = nullptr;
  add_time(*tally_, now_ns() - tally_->event.time_ns);
}

const std::shared_ptr<CompositeOperator::Tally>* CompositeOperator::current() {
  return current_tally;
}

void CompositeOperator::add_time(Tally& tally, std::int64_t change_ns) {
  tally.total_ns += change_ns;
}

std::string& custom_operator() {
  thread_local std::string name;
  return name;
}

Summary summary(bool reset) {
  const std::scoped_lock lock(sink().mutex);
  return reset ? std::exchange(sink().summary, {}) : sink().summary;
}

Trace trace(bool reset) {
  const std::scoped_lock lock(sink().mutex);
  return reset ? std::exchange(sink().trace, {}) : sink().trace;
}

}  // namespace emmex::profiler

#pragma once

// Where the profiler's events go. While it is off, an event costs one load of a flag.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace emmex::profiler {

enum Category : unsigned {
  /// Each operator that is called on arrays.
  kImperative = 1,
  /// Each step of a graph's Plan.
  kSymbolic = 2,
  kMemory = 4,
  kApi = 8,
  /// A program's own tasks, counters and markers.
  kUser = 16,
};

/// Records those categories from now on; 0 stops.
void listen_to(unsigned categories);
bool is_on(unsigned categories);

/// Nanoseconds since the first call.
std::int64_t now_ns();

struct Event {
  enum class Kind { kDuration, kCounter, kMarker };
  Kind kind = Kind::kDuration;
  std::string domain;
  std::string name;
  /// For a step, the nodes that it came from; for a marker, its scope.
  std::string detail{};
  std::int64_t time_ns = now_ns();
  /// A duration's nanoseconds, or a counter's value.
  std::int64_t amount = 0;
  int thread = 0;
  /// For a step, its primitive and the layouts of its operands.
  std::string kernel{};
};

void record(Event event);

inline constexpr std::string_view kMemoryDomain = "Device Storage";
/// Counts an allocation, or with a negative change a release.
void note_memory(std::int64_t change_bytes);

/// Records its own lifetime.
class Span {
 public:
  Span(std::string domain, std::string name, std::string detail = {}, std::string kernel = {});
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

 private:
  Event event_;
};

/// Records an operator that is no single Plan, such as a sparse one, as one event: the time on its
/// caller's thread, without waits, and that of the engine work which it submits. Operators that it
/// calls get no event. It does nothing inside another, or while the profiler is off.
class CompositeOperator {
 public:
  /// Records the event when the operator and all its work have let go of it.
  struct Tally;

  CompositeOperator(Category category, std::string_view prefix, std::string_view name);
  CompositeOperator(const CompositeOperator&) = delete;
  CompositeOperator& operator=(const CompositeOperator&) = delete;
  ~CompositeOperator();

  /// Of the operator that this thread is inside of, or null.
  static const std::shared_ptr<Tally>* current();
  static void add_time(Tally& tally, std::int64_t change_ns);

 private:
  std::shared_ptr<Tally> tally_;
};

/// The Custom operator that this thread is inside of, or empty. Work that it submits counts as its.
std::string& custom_operator();

struct Totals {
  Event::Kind kind = Event::Kind::kDuration;
  std::int64_t count = 0;
  double sum = 0;
  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// By domain, then by name.
using Summary = std::map<std::string, std::map<std::string, Totals>>;
Summary summary(bool reset);

/// Later events count only in the summary.
inline constexpr std::size_t kMaxEvents = 1'000'000;

struct Trace {
  std::vector<Event> events;
  std::int64_t dropped_count = 0;
};
Trace trace(bool reset);

}  // namespace emmex::profiler

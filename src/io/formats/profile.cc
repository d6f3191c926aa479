// Formats profiler events as a Chrome trace, and their totals as a table or JSON.

#include "io/formats/profile.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/shared_memory.h"
#include "base/unicode.h"
#include "io/formats/json.h"

namespace emmex::formats {
namespace {

using profiler::Event;
using Kind = Event::Kind;

double microseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

Json json_of(const Event& event, int process) {
  const std::string name = printable(event.name);
  Json::Object members = {{"name", name},
                          {"cat", printable(event.domain)},
                          {"ts", microseconds(event.time_ns)},
                          {"pid", process},
                          {"tid", event.thread}};
  if (event.kind == Kind::kCounter) {
    members.insert(members.end(), {{"ph", "C"}, {"args", Json::Object{{name, event.amount}}}});
  } else if (event.kind == Kind::kMarker) {
    members.insert(members.end(), {{"ph", "i"}, {"s", event.detail}});
  } else {
    members.insert(members.end(), {{"ph", "X"}, {"dur", microseconds(event.amount)}});
    if (!event.detail.empty())
      members.emplace_back("args", Json::Object{{"nodes", printable(event.detail)},
                                                {"kernel", printable(event.kernel)}});
  }
  return members;
}

struct SummaryRow {
  std::string name;
  /// By ProfileColumn: milliseconds, or thousands of a counter's unit.
  std::array<double, 5> cells;

  double operator[](ProfileColumn column) const { return cells.at(static_cast<int>(column)); }
};

std::vector<SummaryRow> rows_of(const std::map<std::string, profiler::Totals>& domain,
                                ProfileOrder order) {
  std::vector<SummaryRow> rows;
  for (const auto& [name, totals] : domain) {
    const double unit = totals.kind == Kind::kCounter ? 1e3 : 1e6;
    const auto count = static_cast<double>(totals.count);
    rows.push_back(
        {printable(name),
         {totals.sum / unit, totals.sum / count / unit, static_cast<double>(totals.least) / unit,
          static_cast<double>(totals.most) / unit, count}});
  }
  std::ranges::stable_sort(rows, {}, [&](const SummaryRow& row) {
    return order.ascending ? row[order.column] : -row[order.column];
  });
  return rows;
}

}  // namespace

std::string trace_json(const profiler::Trace& trace) {
  const int process = process_id();
  std::string out = "{\"traceEvents\": [";
  for (const Event& event : trace.events)
    out += (&event == trace.events.data() ? "\n" : ",\n") + dump_json(json_of(event, process));
  return out +
         text("\n], \"displayTimeUnit\": \"ms\", \"droppedEvents\": {}}}\n", trace.dropped_count);
}

std::string summary_table(const profiler::Summary& summary, ProfileOrder order) {
  using enum ProfileColumn;
  std::string out =
      "\nProfile Statistics:\n\tMemory is in kB, times are in ms, and other counters in "
      "thousands.\n";
  for (const auto& [domain, totals] : summary) {
    const bool is_memory = domain == profiler::kMemoryDomain;
    out += text("{}\n=================\n{:<25} {:>15}", printable(domain), "Name", "Total Count");
    if (!is_memory) out += text(" {:>16}", "Time (ms)");
    for (const char* column : {"Min", "Max", "Avg"})
      out += text(" {:>16}", text("{} {}", column, is_memory ? "Use  (kB)" : "Time (ms)"));
    out += text("\n{:<25} {:>15}", "----", "-----------");
    for (int column = is_memory ? 1 : 0; column < 4; ++column)
      out += text(" {:>16}", "-------------");
    for (const SummaryRow& row : rows_of(totals, order)) {
      out += text("\n{:<25} {:>15.0f}", row.name, row[kCount]);
      if (!is_memory) out += text(" {:>16.4f}", row[kTotal]);
      for (const ProfileColumn column : {kLeast, kMost, kAverage})
        out += text(" {:>16.4f}", row[column]);
    }
    out += "\n\n";
  }
  return out;
}

std::string summary_json(const profiler::Summary& summary, ProfileOrder order) {
  using enum ProfileColumn;
  Json::Object times;
  Json::Object memory;
  for (const auto& [domain, totals] : summary) {
    const bool is_memory = domain == profiler::kMemoryDomain;
    Json::Object entries;
    for (const SummaryRow& row : rows_of(totals, order)) {
      Json::Object cells = {{"Count", static_cast<std::int64_t>(row[kCount])}};
      if (!is_memory) cells.emplace_back("Total", row[kTotal]);
      cells.insert(cells.end(),
                   {{"Min", row[kLeast]}, {"Max", row[kMost]}, {"Avg", row[kAverage]}});
      entries.emplace_back(row.name, std::move(cells));
    }
    (is_memory ? memory : times).emplace_back(printable(domain), std::move(entries));
  }
  return dump_json(Json::Object{{"Time", std::move(times)},
                                {"Memory", std::move(memory)},
                                {"Unit", Json::Object{{"Time", "ms"}, {"Memory", "kB"}}}},
                   3);
}

}  // namespace emmex::formats

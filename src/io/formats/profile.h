#pragma once

// Writes the profiler's trace and summary as text.

#include "base/profiler.h"

namespace emmex::formats {

/// In the Trace Event format, which Perfetto and Chrome open.
std::string trace_json(const profiler::Trace& trace);

/// The column that a summary is sorted by, numbered as in MXNet's C API.
enum class ProfileColumn { kTotal = 0, kAverage = 1, kLeast = 2, kMost = 3, kCount = 4 };

struct ProfileOrder {
  ProfileColumn column = ProfileColumn::kTotal;
  bool ascending = false;
};

// Laid out as MXNet's, which programs parse.
std::string summary_table(const profiler::Summary& summary, ProfileOrder order);
std::string summary_json(const profiler::Summary& summary, ProfileOrder order);

}  // namespace emmex::formats

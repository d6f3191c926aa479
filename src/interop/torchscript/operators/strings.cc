// Operators on strings, which count bytes, and those that report or raise.

#include <algorithm>
#include <cctype>

#include "base/terminal.h"
#include "base/unicode.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";

IValue formatted(In in) {
  std::string result;
  std::string_view rest = in.string(0);
  for (const IValue& item : in.items(1)) {
    const std::size_t place = rest.find("{}");
    if (place == rest.npos) break;
    result.append(rest.substr(0, place)).append(str(item));
    rest.remove_prefix(place + 2);
  }
  if (rest.find("{}") != rest.npos) fail("format() has too few arguments");
  return result.append(rest);
}

std::string joined(std::string_view separator, const IValues& items) {
  std::string result;
  for (const IValue& item : items)
    result.append(&item == items.data() ? "" : separator) += str(item);
  return result;
}

IValue split_text(In in) {
  if (in.has(1) && in.string(1).empty()) fail(ErrorKind::kValue, "the separator is empty");
  IValues parts;
  const std::string& whole = in.string(0);
  for (std::size_t first = 0; first <= whole.size();) {
    const std::size_t end =
        std::min(in.has(1) ? whole.find(in.string(1), first) : whole.find_first_of(kSpaces, first),
                 whole.size());
    if (in.has(1) || end > first) parts.emplace_back(whole.substr(first, end - first));
    first = end + (in.has(1) ? in.string(1).size() : 1);
  }
  return list_of(std::move(parts));
}

IValue sliced_text(In in) {
  const Range range = slice_range(std::ssize(in.string(0)), in.value(1), in.value(2), in.value(3));
  std::string result;
  for (std::int64_t i = 0; i < range.count; ++i) result += in.string(0)[range[i]];
  return result;
}

IValue repeated_text(In in) {
  std::string result;
  const std::int64_t length = repeated_length(std::ssize(in.string(0)), in.integer(1));
  while (std::ssize(result) < length) result += in.string(0);
  return result;
}

std::string with_case(std::string letters, char from, char to) {
  for (char& letter : letters) {
    if (letter >= from && letter < from + 26) letter = static_cast<char>(letter - from + to);
  }
  return letters;
}

IValue raised(In in) {
  const std::string name = in.has(1) ? in.string(1).substr(in.string(1).rfind('.') + 1) : "";
  const ErrorKind kind = name == "ValueError"   ? ErrorKind::kValue
                         : name == "TypeError"  ? ErrorKind::kType
                         : name == "IndexError" ? ErrorKind::kIndex
                                                : ErrorKind::kGeneral;
  fail(kind, "{}{}{}", printable(name), name.empty() ? "" : ": ", printable(str(in.value(0))));
}

}  // namespace

void add_string_operators(Table& table) {
  table.add("str(Any a)", [](In in) { return str(in.value(0)); });
  table.add("len(str a)", [](In in) -> std::int64_t { return std::ssize(in.string(0)); });
  table.add("add(str a, str b)", [](In in) {
    repeated_length(std::ssize(in.string(0)) + std::ssize(in.string(1)), 1);
    return in.string(0) + in.string(1);
  });
  table.add("mul(str a, int count)", repeated_text);
  table.add("__getitem__(str self, int index)", [](In in) {
    return in.string(0).substr(checked_position(in.integer(1), std::ssize(in.string(0))), 1);
  });
  table.add("slice(str self, int? start=None, int? end=None, int? step=None)", sliced_text);
  table.add("format(str self, Any... items)", formatted);
  table.add("join(str self, Seq items)", [](In in) { return joined(in.string(0), in.items(1)); });
  table.add("split(str self, str? separator=None)", split_text);
  table.add("replace(str self, str old, str new)",
            [](In in) { return joined(in.string(2), *split_text(in).items()); });
  table.add("startswith(str self, str a)",
            [](In in) { return in.string(0).starts_with(in.string(1)); });
  table.add("endswith(str self, str a)",
            [](In in) { return in.string(0).ends_with(in.string(1)); });
  table.add("find(str self, str a)",
            [](In in) { return static_cast<std::int64_t>(in.string(0).find(in.string(1))); });
  table.add("lower(str self)", [](In in) { return with_case(in.string(0), 'A', 'a'); });
  table.add("upper(str self)", [](In in) { return with_case(in.string(0), 'a', 'A'); });
  table.add("strip(str self)", [](In in) {
    const std::string front = in.string(0).substr(0, in.string(0).find_last_not_of(kSpaces) + 1);
    return front.substr(std::min(front.find_first_not_of(kSpaces), front.size()));
  });
  table.add("ord(str a)", [](In in) -> std::int64_t {
    if (in.string(0).size() != 1) fail(ErrorKind::kValue, "ord() needs a string of one byte");
    return static_cast<unsigned char>(in.string(0)[0]);
  });
  table.add("chr(int a)", [](In in) {
    if (in.integer(0) < 0 || in.integer(0) > 127)
      fail(ErrorKind::kValue, "chr() needs an ASCII code");
    return std::string(1, static_cast<char>(in.integer(0)));
  });

  table.add("RaiseException(Any message, str? class=None)", raised);
  table.add("print|Print(Any... items)", [](In in) {
    write_stdout(printable(joined(" ", in.items(0))) + "\n");
    return IValue();
  });
  table.add("warn(str message, int stacklevel=2)", [](In in) {
    warn(text("a script warns: {}", in.string(0)));
    return IValue();
  });
}

}  // namespace emmex::torchscript

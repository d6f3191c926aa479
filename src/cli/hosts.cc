#include "cli/hosts.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "base/parse.h"
#include "distributed/job/settings.h"
#include "io/formats/lines.h"

namespace emmex::cli {
namespace {

int count_in(std::string_view digits, const char* what, int most) {
  const std::int64_t count = parse_integer(digits);
  if (count < 1 || count > most) fail("{} is from 1 to {}, not {}", what, most, count);
  return static_cast<int>(count);
}

Host host_named(std::string name) {
  Host host;
  if (std::ranges::count(name, ':') == 1) {
    host.port = std::to_string(count_in(name.substr(name.find(':') + 1), "a port", 65535));
    name.resize(name.find(':'));
  }
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-@:").find(c) != std::string_view::npos;
  };
  if (name.empty() || name.starts_with('-') || !std::ranges::all_of(name, is_allowed))
    fail("'{}' is not the name of a host", name);
  host.name = name;
  return host;
}

void add_line(std::string_view line, std::vector<Host>& hosts) {
  std::istringstream words{std::string(line.substr(0, line.find('#')))};
  std::string name;
  if (!(words >> name)) return;
  int slots = 1;
  for (std::string word; words >> word;) {
    if (!word.starts_with("slots=")) fail("only slots=N may follow a host, not '{}'", word);
    slots = count_in(word.substr(word.find('=') + 1), "slots", distributed::kMaxNodesOfRole);
  }
  hosts.insert(hosts.end(), slots, host_named(name));
}

std::string for_shell(std::string_view word) {
  std::string result = "'";
  for (const char c : word) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return result + "'";
}

// ssh passes no signals on, so a second process there listens to the connection.
constexpr std::string_view kScript = R"({{
cd {} || exit
{}exec 3<&0
setsid {}</dev/null 3<&- &
job=$!
(while read -r _; do kill -s TERM -- -$job; done; kill -s KILL -- -$job) <&3 >/dev/null 2>&1 &
listener=$!
wait $job
status=$?
kill -s KILL -- $listener -$job 2>/dev/null
exit $status
}}
)";

}  // namespace

std::vector<Host> read_hosts(const Path& path) {
  std::vector<Host> hosts;
  formats::LineReader lines(path);
  while (const auto line = lines.next()) {
    try {
      add_line(*line, hosts);
    } catch (const Error& error) {
      rethrow_at(lines.place(), error);
    }
  }
  if (hosts.empty()) fail("{} names no host", path.string());
  return hosts;
}

// The script goes through stdin, so that the job's token never shows in `ps`, and the user's login
// shell doesn't interpret it.
std::unique_ptr<Child> start_on(const Host& host, const std::vector<std::string>& words,
                                const Variables& variables) {
  std::string exports;
  for (const auto& [name, value] : variables)
    exports += "export " + for_shell(name + "=" + value) + "\n";
  std::string line;
  for (const std::string& word : words) line += for_shell(word) + " ";
  std::string script = text(kScript, for_shell(absolute_path(".").string()), exports, line);

  std::vector<std::string> ssh = {"ssh", "-T", "-o", "BatchMode=yes"};
  if (!host.port.empty()) ssh.insert(ssh.end(), {"-p", host.port});
  ssh.insert(ssh.end(), {"--", host.name, "sh"});
  auto child = std::make_unique<Child>(ssh, Variables{});
  while (child->input.write_some(script) && !script.empty())
    wait_for_any({{child->input.number(), true}}, Seconds(1));
  return child;
}

}  // namespace emmex::cli

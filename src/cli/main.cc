// The `emmex` program: parses the command line, runs one command and prints its report.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <new>
#include <span>

#include "base/interrupt.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "emmex/runtime.h"

namespace emmex::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;
constexpr std::string_view kMessageStart = "emmex: ";

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  if (command.takes_program) parser.usage(text("emmex {} [OPTIONS] COMMAND...", command.name));
  parser.footer("Examples:\n" + command.examples);
  for (const Option& option : command.options) {
    if (option.value_name.empty()) {
      parser.add_flag(option.name)->description(option.help)->disable_flag_override();
      continue;
    }
    const std::string names =
        option.letter != 0 ? text("-{},{}", option.letter, option.name) : option.name;
    CLI::Option& declared = *parser.add_option(names)->description(option.help);
    const bool is_positional = !option.name.starts_with('-');
    declared.type_name(is_positional ? "" : option.value_name)->required(is_positional);
    if (option.repeats) declared.take_all();
    if (option.repeats && is_positional) declared.expected(1, -1)->allow_extra_args();
  }
  parser.add_flag("--json")
      ->description("Print one JSON object on stdout, also for an error")
      ->disable_flag_override();
}

std::vector<Command> all_commands() {
  return {train_command(),   predict_command(),  inspect_command(),
          convert_command(), quantize_command(), pack_command(),
          bench_command(),   launch_command(),   info_command()};
}

// The command line, split into our own arguments and the program that `launch` runs.
struct Words {
  std::span<char*> own;
  std::vector<std::string> program{};
};

Words split(std::span<char*> words) {
  const auto takes_program = [&](const Command& command) {
    return command.takes_program && command.name == words[1];
  };
  if (words.size() < 2 || std::ranges::none_of(all_commands(), takes_program)) return {words};
  std::size_t end = 2;
  for (; end < words.size() && words[end][0] == '-'; ++end) {
    const std::string_view word = words[end];
    if (word == "--") return {words.first(end), {words.begin() + end + 1, words.end()}};
    const bool holds_value = word.starts_with("--") ? word.find('=') != word.npos : word.size() > 2;
    if (!holds_value && word != "--json" && word != "--help" && word != "-h") ++end;
  }
  end = std::min(end, words.size());
  return {words.first(end), {words.begin() + end, words.end()}};
}

Arguments arguments_of(const CLI::App& parser, const Command& command, const Words& words) {
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  if (!words.program.empty()) given["COMMAND"] = words.program;
  if (parser.count("--json") > 0) given["--json"] = {};
  for (const Option& option : command.options) {
    const CLI::Option& parsed = *parser.get_option(option.name);
    if (parsed.count() > 0) given[option.name] = parsed.results();
  }
  return Arguments(std::move(given));
}

Report run_command(const Words& words) {
  CLI::App app("Trains, runs, inspects and converts neural networks.", "emmex");
  app.set_version_flag("--version", text("emmex {}", version()));
  app.footer("Example:\n  emmex inspect checkpoints/convnet\n\n`emmex COMMAND --help` tells more.");
  app.get_formatter()->enable_footer_formatting(false);
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) declare(app, command);

  try {
    app.parse(static_cast<int>(words.own.size()), words.own.data());
  } catch (const CLI::Success& request) {  // --help or --version.
    const std::string answer =
        request.get_name() == "CallForVersion" ? app.version() + "\n" : app.help();
    return {.json = {{"text", answer}}, .text = answer};
  } catch (const CLI::ParseError& error) {
    std::string_view cause = error.what();
    if (cause.starts_with(kMessageStart)) cause.remove_prefix(kMessageStart.size());
    const auto chosen = app.get_subcommands();
    throw UsageError(
        text("{}; see `emmex {}--help`", cause, chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  for (const Command& command : commands) {
    const CLI::App& parser = *app.get_subcommand(command.name);
    if (parser.parsed()) return command.run(arguments_of(parser, command, words));
  }
  write_stderr(app.help());
  return {.exit_status = kMisused};
}

Report failure(std::string_view message, int exit_status) {
  note(text("{}{}", kMessageStart, message));
  return {.json = {{"error", message}}, .exit_status = exit_status};
}

Report report_for(const Words& words) {
  try {
    return run_command(words);
  } catch (const UsageError& error) {
    return failure(error.what(), kMisused);
  } catch (const std::bad_alloc&) {
    return failure("out of memory", kFailed);
  } catch (const std::exception& error) {
    return failure(error.what(), kFailed);
  }
}

}  // namespace
}  // namespace emmex::cli

int main(int argc, char** argv) {
  using namespace emmex::cli;
  emmex::survive_file_size_limit();
  const Words words = split(std::span(argv, argc));
  // Looked up by hand, since it also decides the form of the parser's own errors.
  const bool wants_json = std::ranges::count(words.own, std::string_view("--json")) > 0;
  try {
    const Report report = report_for(words);
    emmex::write_stdout(wants_json ? emmex::formats::dump_json(report.json) + "\n" : report.text);
    return report.exit_status;
  } catch (const std::exception& error) {
    return failure(error.what(), kFailed).exit_status;
  }
}

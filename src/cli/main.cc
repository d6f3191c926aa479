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
  parser.footer("Examples:\n" + command.examples);
  for (const Option& option : command.options) {
    if (option.value_name.empty()) {
      parser.add_flag(option.name)->description(option.help)->disable_flag_override();
      continue;
    }
    CLI::Option& declared = *parser.add_option(option.name)->description(option.help);
    const bool is_positional = !option.name.starts_with('-');
    declared.type_name(is_positional ? "" : option.value_name)->required(is_positional);
    if (option.repeats) declared.take_all();
    if (option.repeats && is_positional) declared.expected(1, -1)->allow_extra_args();
  }
  parser.add_flag("--json")
      ->description("Print one JSON object on stdout, also for an error")
      ->disable_flag_override();
}

Arguments arguments_of(const CLI::App& parser, const Command& command) {
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  for (const Option& option : command.options) {
    const CLI::Option& parsed = *parser.get_option(option.name);
    if (parsed.count() > 0) given[option.name] = parsed.results();
  }
  return Arguments(std::move(given));
}

Report run(std::span<char*> words) {
  CLI::App app("Trains, runs, inspects and converts neural networks.", "emmex");
  app.set_version_flag("--version", text("emmex {}", version()));
  app.footer("Example:\n  emmex inspect checkpoints/convnet\n\n`emmex COMMAND --help` tells more.");
  app.get_formatter()->enable_footer_formatting(false);
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = {train_command(),   predict_command(), inspect_command(),
                                         convert_command(), pack_command(),    bench_command(),
                                         info_command()};
  for (const Command& command : commands) declare(app, command);

  try {
    app.parse(static_cast<int>(words.size()), words.data());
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
    if (parser.parsed()) return command.run(arguments_of(parser, command));
  }
  write_stderr(app.help());
  return {.exit_status = kMisused};
}

Report failure(std::string_view message, int exit_status) {
  note(text("{}{}", kMessageStart, message));
  return {.json = {{"error", message}}, .exit_status = exit_status};
}

Report report_for(std::span<char*> words) {
  try {
    return run(words);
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
  const std::span<char*> words(argv, argc);
  // Looked up by hand, since it also decides the form of the parser's own errors.
  const bool wants_json = std::ranges::count(words, std::string_view("--json")) > 0;
  try {
    const Report report = report_for(words);
    emmex::write_stdout(wants_json ? Json(report.json).dump() + "\n" : report.text);
    return report.exit_status;
  } catch (const std::exception& error) {
    return failure(error.what(), kFailed).exit_status;
  }
}

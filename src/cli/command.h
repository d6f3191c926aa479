#pragma once

// What all commands share: options, parsed arguments and reports. Options are plain data, so that
// only main.cc includes the parser, which compiles slowly.

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "io/formats/json.h"

namespace emmex::cli {

using formats::Json;

/// A mistake in the command line itself.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Option {
  /// With dashes; without them it is a positional argument, which is required.
  std::string name;
  /// What the help calls its value; empty for a flag.
  std::string value_name;
  std::string help;
  bool repeats = false;
  /// Its short form, if it has one.
  char letter = 0;
};

/// The values that were given, by the name of their option. Each error names the option.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>, std::less<>> given)
      : given_(std::move(given)) {}

  bool has(std::string_view name) const { return given_.contains(name); }
  std::vector<std::string> all(std::string_view name) const;
  std::optional<std::string> word(std::string_view name) const;
  std::optional<std::string> choice(std::string_view name,
                                    const std::vector<std::string_view>& choices) const;
  std::optional<std::int64_t> integer(
      std::string_view name, std::int64_t least,
      std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  /// A finite number that isn't negative.
  std::optional<double> amount(std::string_view name) const;
  /// Finite numbers between commas.
  std::vector<double> numbers(std::string_view name) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
};

/// Positive dimensions between commas or x's, as the value of `option`.
Shape parse_dimensions(std::string_view option, const std::string& value, bool takes_open = false);

/// The height and the width from --size.
std::optional<Shape> size_option(const Arguments& arguments);

/// What a command prints on stdout: the object with --json, else the text.
struct Report {
  Json::Object json{};
  std::string text{};
  int exit_status = 0;
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  Report (*run)(const Arguments& arguments);
  /// Whether all words from the first non-option on are passed unparsed, as "COMMAND".
  bool takes_program = false;
};

Command train_command();
Command launch_command();
Command pack_command();
Command predict_command();
Command inspect_command();
Command convert_command();
Command quantize_command();
Command info_command();
Command bench_command();

Option threads_option();
/// Resizes the thread pool if --threads was given.
void apply_threads_option(const Arguments& arguments);

Option device_option();
/// The device from --device, or cpu(). Throws if it can't be used.
Context device_from(const Arguments& arguments);

/// Tells the user something on stderr.
void note(std::string_view message);
/// Prints a note on stderr, unless the same one was printed before.
void note_once(const std::string& message);

}  // namespace emmex::cli

// Parses, checks and prints the options of an operator call, and builds its cache key.

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/key.h"
#include "base/parse.h"
#include "base/terminal.h"
#include "ops/operator.h"

namespace emmex::ops {
namespace {

// MXNet doesn't look at what an operator without parameters is given, and Gluon relies on that.
void report_unknown_param(const Operator& op, std::string_view key) {
  static std::atomic_flag has_warned;
  std::string names;
  for (const Param& param : op.params) names += text("{}{}", names.empty() ? "" : ", ", param.name);
  if (!names.empty()) fail("there is no parameter '{}'; it takes {}", key, names);
  if (has_warned.test_and_set()) return;
  warn(text("{} takes no parameters, so '{}' has no effect", op.name, key));
}

// With some options an operator has its inputs whatever the count says.
bool has_counted_inputs(const Operator& op, const Param& count, const void* options) {
  const std::shared_ptr<void> uncounted = op.copy_options(options);
  count.parse("0", uncounted.get());
  return !op.subgraph_names.empty() || op.inputs(uncounted.get()).empty();
}

// A count of 0 stands for the inputs that were given.
void settle_input_count(const Operator& op, void* options, int input_count) {
  const Param& count = *find_param(op, op.count_param);
  const std::int64_t stated = *static_cast<const std::int64_t*>(count.value_in(options));
  if (stated == 0) count.parse(std::to_string(input_count), options);
  if (stated != 0 && stated != input_count && has_counted_inputs(op, count, options)) {
    fail("{} is {}, but there are {} inputs", count.name, stated, input_count);
  }
  if (input_count == 0) fail("at least one input is needed");
}

Call checked(const Operator& op, std::shared_ptr<const void> options) {
  for (const Param& param : op.params) param.check(options.get());
  return {&op, std::move(options)};
}

}  // namespace

const Param* find_param(const Operator& op, std::string_view name) {
  const auto found =
      std::ranges::find_if(op.params, [&](const Param& param) { return param.is_called(name); });
  return found == op.params.end() ? nullptr : &*found;
}

bool is_annotation(std::string_view key) {
  return key.size() > 4 && key.starts_with("__") && key.ends_with("__");
}

int Call::visible_output_count() const {
  return static_cast<int>(std::ranges::count(outputs(), false, &Output::hidden));
}

Call parse_call(const Operator& op, const Attrs& attrs, int input_count,
                std::vector<Symbol> subgraphs) {
  if (op.read_call) return op.read_call(attrs, std::move(subgraphs));
  if (subgraphs.size() != op.subgraph_names.size())
    fail("it takes {} subgraphs, but got {}", op.subgraph_names.size(), subgraphs.size());
  if (op.read_options) return {&op, op.read_options(attrs)};
  const std::shared_ptr<void> options = op.copy_options(nullptr);
  for (const auto& [key, value] : attrs) {
    if (is_annotation(key)) continue;
    const Param* const param = find_param(op, key);
    if (param == nullptr) {
      report_unknown_param(op, key);
    } else {
      param->parse(value, options.get());
    }
  }
  for (const Param& param : op.params) {
    if (param.is_required && param.name != op.count_param && !attrs.contains(param.name) &&
        !attrs.contains(param.name_in_2)) {
      fail("parameter '{}' is required", param.name);
    }
  }
  if (!op.count_param.empty())
    settle_input_count(op, options.get(), input_count + static_cast<int>(subgraphs.size()));
  Call call = checked(op, options);
  if (op.take_subgraphs != nullptr) op.take_subgraphs(options.get(), subgraphs);
  static std::atomic<std::uint64_t> last_id = 0;
  if (!subgraphs.empty()) call.subgraphs_id = ++last_id;
  call.subgraphs = std::move(subgraphs);
  return call;
}

Call typed_call(const Operator& op, const std::type_info& options_type,
                std::shared_ptr<const void> options, int input_count) {
  if (options_type != *op.options_type) fail("these are another operator's options");
  if (op.count_param.empty()) return checked(op, std::move(options));
  const std::shared_ptr<void> counted = op.copy_options(options.get());
  settle_input_count(op, counted.get(), input_count);
  return checked(op, counted);
}

Attrs attrs_of(const Call& call) {
  const std::shared_ptr<void> defaults = call.op->copy_options(nullptr);
  Attrs attrs;
  for (const Param& param : call.op->params) {
    std::string value = param.format(call.options.get());
    if (param.is_required || value != param.format(defaults.get())) {
      attrs.emplace(param.name, std::move(value));
    }
  }
  return attrs;
}

void append_key(const Call& call, std::string& key) {
  append_to_key(key, call.op);
  if (!call.subgraphs.empty()) append_to_key(key, call.subgraphs_id);
  for (const Param& param : call.op->params) param.append_key(call.options.get(), key);
}

std::vector<double> launch_scalars(const Call& call) {
  std::vector<double> scalars;
  for (const Param& param : call.op->params) param.append_scalars(call.options.get(), scalars);
  return scalars;
}

std::optional<Context> requested_context(const Call& call) {
  const Param* const param = find_param(*call.op, "ctx");
  const std::string name = param != nullptr ? param->format(call.options.get()) : "";
  return name.empty() || name == "cpu" || name == "None" ? std::nullopt
                                                         : std::optional(parse_context(name));
}

}  // namespace emmex::ops

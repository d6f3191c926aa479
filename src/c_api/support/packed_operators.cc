// Calls operators with positional arguments, as the table says.

#include <algorithm>
#include <sstream>

#include "base/collections.h"
#include "base/element.h"
#include "c_api/support/calls.h"
#include "c_api/support/packed_table.h"
#include "c_api/support/symbol_handle.h"
#include "io/formats/symbol_json.h"

namespace emmex::c_api::packed {
namespace {

struct Word {
  enum class Kind {
    kArray,
    kOptionalArray,
    kArrays,
    kSubgraph,
    kParameter,
    kNumber,
    kNumberOrArray,
    kNone,
    kOut
  };
  Kind kind;
  std::string name{};
  /// What None means; empty for the parameter's default.
  std::string none_text{};
};

struct Signature {
  const ops::Operator* op;
  void (*adjust)(Attrs&, std::vector<NDArray>&);
  std::vector<Word> words{};
  Attrs fixed{};
  bool returns_list = false;
};

struct Bound {
  Attrs attrs;
  std::vector<NDArray> inputs{};
  std::vector<Symbol> subgraphs{};
  std::optional<std::int64_t> out{};
};

Word parameter_word(const ops::Operator& op, Word::Kind kind, const std::string& word) {
  const std::size_t bar = word.find('|');
  const std::string name = word.substr(0, bar);
  if (bar != std::string::npos) return {kind, name, word.substr(bar + 1)};
  const ops::Param* const param = find_param(op, name);
  // MXNet can't read a layer whose shape parameter is None.
  const bool takes_none = param == nullptr || param->is_nullable ||
                          (param->kind == ops::Param::Kind::kShape && op.name.starts_with('_')) ||
                          param->kind == ops::Param::Kind::kDType;
  return {kind, name, takes_none ? "None" : ""};
}

Signature signature_of(const Overload& overload) {
  using enum Word::Kind;
  static const ByName<Word::Kind> kPlain = {{"@", kArray},   {"@?", kOptionalArray},
                                            {"@*", kArrays}, {"$", kSubgraph},
                                            {"-", kNone},    {"out", kOut}};
  Signature signature = {&ops::operator_named(overload.op), overload.adjust};
  std::istringstream words(overload.pattern);
  for (std::string word; words >> word;) {
    if (const auto plain = kPlain.find(word); plain != kPlain.end()) {
      signature.words.push_back({plain->second});
    } else if (word == "->list") {
      signature.returns_list = true;
    } else if (const std::size_t sign = word.find('='); sign != std::string::npos) {
      signature.fixed[word.substr(0, sign)] = word.substr(sign + 1);
    } else if (word[0] == '#' || word[0] == '~') {
      signature.words.push_back(
          parameter_word(*signature.op, word[0] == '#' ? kNumber : kNumberOrArray, word.substr(1)));
    } else {
      signature.words.push_back(parameter_word(*signature.op, kParameter, word));
    }
  }
  return signature;
}

bool suits(Word::Kind kind, const PackedValue& value) {
  switch (kind) {
    case Word::Kind::kArray:
      return value.is<NDArray>();
    case Word::Kind::kOptionalArray:
    case Word::Kind::kOut:
      return value.is<NDArray>() || value.is_none();
    case Word::Kind::kSubgraph:
      return value.is<void*>();
    case Word::Kind::kNumber:
      return value.is_number();
    case Word::Kind::kNumberOrArray:
      return value.is_number() || value.is<NDArray>();
    case Word::Kind::kNone:
      return value.is_none();
    default:
      return !value.is<NDArray>();
  }
}

void take(const Signature& signature, const Word& word, const PackedValue& value, Bound& bound) {
  if (value.is<NDArray>()) bound.inputs.push_back(std::get<NDArray>(value.held));
  if (word.kind == Word::Kind::kSubgraph)
    bound.subgraphs.push_back(symbol_of(std::get<void*>(value.held)));
  if (word.name.empty()) return;
  const std::string given =
      value.is_none() || value.is<NDArray>() ? word.none_text : value.as_text();
  if (!given.empty()) bound.attrs[word.name] = given;
  if (word.name == "scalar" && find_param(*signature.op, "is_int") != nullptr)
    bound.attrs["is_int"] = value.is<double>() ? "False" : "True";
}

std::optional<Bound> bind(const Signature& signature, Arguments arguments) {
  Bound bound = {signature.fixed};
  std::size_t next = 0;
  for (const Word& word : signature.words) {
    if (word.kind == Word::Kind::kArrays) {
      for (; next < arguments.size() && arguments[next].is<NDArray>(); ++next)
        take(signature, word, arguments[next], bound);
      continue;
    }
    if (next == arguments.size() || !suits(word.kind, arguments[next])) return std::nullopt;
    if (word.kind != Word::Kind::kOut) take(signature, word, arguments[next], bound);
    if (word.kind == Word::Kind::kOut && !arguments[next].is_none()) bound.out = next;
    ++next;
  }
  return next == arguments.size() ? std::optional(std::move(bound)) : std::nullopt;
}

bool is_64_bit_integer(const NDArray& x) {
  return x.dtype() == DType::kInt64 || x.dtype() == DType::kUint64;
}

// An integer that float64 would round, as two parts that it holds.
struct LongInteger {
  std::size_t position;
  double high;
  double low;
};

// Parameters hold numbers as float64.
std::optional<LongInteger> long_integer_in(const Signature& signature, Arguments arguments) {
  constexpr std::uint64_t kLowBits = 0xFFFFFFFF;
  if (std::ranges::count(signature.words, Word::Kind::kArrays, &Word::kind) > 0) return {};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_signed = arguments[i].is<std::int64_t>();
    if (!is_signed && !arguments[i].is<std::uint64_t>()) continue;
    const std::uint64_t bits = is_signed ? static_cast<std::uint64_t>(arguments[i].integer())
                                         : std::get<std::uint64_t>(arguments[i].held);
    const auto low = static_cast<double>(bits & kLowBits);
    const double high = is_signed ? static_cast<double>(static_cast<std::int64_t>(bits & ~kLowBits))
                                  : static_cast<double>(bits & ~kLowBits);
    if (high + low - high == low) continue;
    const ops::Param* const param = find_param(*signature.op, signature.words[i].name);
    if (param != nullptr && param->kind == ops::Param::Kind::kReal)
      return LongInteger{i, high, low};
  }
  return {};
}

NDArray result_of(const char* op, const std::vector<NDArray>& inputs, const Attrs& attrs) {
  return call_operator(ops::operator_named(op), inputs, attrs, {})[0];
}

// Made by operators, so that deferred compute can record it.
NDArray filled_like(const NDArray& x, const LongInteger& number) {
  const NDArray high = result_of("_npi_full_like", {x}, {{"fill_value", text("{}", number.high)}});
  return result_of("_npi_add_scalar", {high}, {{"scalar", text("{}", number.low)}});
}

// The same call with the number as an array, if it meets 64-bit integers and may be an array.
std::optional<std::vector<PackedValue>> with_array_for(const LongInteger& number,
                                                       const Bound& bound,
                                                       const std::vector<Signature>& signatures,
                                                       Arguments arguments) {
  if (bound.inputs.empty() || !is_64_bit_integer(bound.inputs.back())) return {};
  std::vector<PackedValue> changed(arguments.begin(), arguments.end());
  changed[number.position] = {bound.inputs.back()};
  const auto takes = [&](const Signature& signature) {
    return bind(signature, Arguments(changed)).has_value();
  };
  if (!bound.attrs.contains("scalar") || std::ranges::none_of(signatures, takes)) return {};
  changed[number.position] = {filled_like(bound.inputs.back(), number)};
  return changed;
}

// Puts right a result of 64-bit integers that the rounded number has gone into.
void mend(const ops::Operator& op, const LongInteger& number, bool is_given, NDArray& result) {
  if (!is_64_bit_integer(result)) return;
  if (op.name == "_full" || op.name == "_npi_full_like") {
    const NDArray exact = filled_like(result, number);
    result =
        is_given ? call_operator(ops::operator_named("_copyto"), {exact}, {}, {result})[0] : exact;
  } else if (number.high + number.low != highest_of(result.dtype())) {  // That saturates exactly.
    fail(ErrorKind::kValue,
         "{} can't take an integer that float64 would round; pass it as an array", op.name);
  }
}

PackedValue call(const std::string& name, const std::vector<Signature>& signatures,
                 Arguments arguments) {
  for (const Signature& signature : signatures) {
    std::optional<Bound> bound = bind(signature, arguments);
    if (!bound) continue;
    const std::optional<LongInteger> number = long_integer_in(signature, arguments);
    if (const auto changed =
            number ? with_array_for(*number, *bound, signatures, arguments) : std::nullopt)
      return call(name, signatures, *changed);
    if (signature.adjust != nullptr) signature.adjust(bound->attrs, bound->inputs);
    formats::upgrade_parameters(formats::kVersion2, *signature.op, bound->attrs);
    std::vector<NDArray> targets;
    if (bound->out) targets.push_back(std::get<NDArray>(arguments[*bound->out].held));
    std::vector<NDArray> results =
        call_operator(*signature.op, bound->inputs, bound->attrs, targets, bound->subgraphs);
    if (number) mend(*signature.op, *number, bound->out.has_value(), results.at(0));
    if (bound->out) return {SameAs{*bound->out}};
    return results.size() == 1 && !signature.returns_list ? PackedValue{results[0]}
                                                          : tuple_of(results);
  }
  fail("{} can't be called with these arguments: {}", name,
       join_text(arguments, ", ", &PackedValue::description));
}

}  // namespace

void add_operator_functions(Functions& functions) {
  ByName<std::vector<Signature>> signatures;
  for (const Overload& overload : operator_overloads())
    signatures[overload.function].push_back(signature_of(overload));
  for (auto& [name, list] : signatures)
    functions[name] = [name, list = std::move(list)](Arguments arguments) {
      return call(name, list, arguments);
    };
}

}  // namespace emmex::c_api::packed

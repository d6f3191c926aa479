#include "interop/torchscript/operators/operator.h"

#include <algorithm>

#include "base/collections.h"
#include "base/parse.h"
#include "base/shape_env.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/tensors/run.h"
#include "io/formats/listing.h"
#include "ir/numerics.h"

namespace emmex::torchscript {

struct Overload {
  struct Formal {
    std::string name;
    std::string kind;
    bool (*accepts)(const IValue&);
    bool takes_none = false;
    std::optional<IValue> fallback{};
  };

  std::string parameters;
  std::vector<Formal> formals;
  Table::Handler handler;
  bool is_row_major = false;
};

namespace {

template <class T>
bool is_a(const IValue& value) {
  return value.is<T>();
}

bool is_tensor(const IValue& value) { return value.is_tensor(); }
bool is_anything(const IValue& /*value*/) { return true; }
bool is_int_list(const IValue& value) {
  return value.items() != nullptr && std::ranges::all_of(*value.items(), is_a<std::int64_t>);
}

bool (*test_for(std::string_view kind))(const IValue&) {
  static const std::map<std::string_view, bool (*)(const IValue&)> kTests = {
      {"Tensor", is_tensor},
      {"int", is_a<std::int64_t>},
      {"float", [](const IValue& v) { return v.is<double>() || v.is<std::int64_t>(); }},
      {"bool", is_a<bool>},
      {"str", is_a<std::string>},
      {"Device", [](const IValue& v) { return v.is<Context>() || v.is<std::string>(); }},
      {"List", is_a<ListPointer>},
      {"Dict", is_a<DictPointer>},
      {"Scalar", [](const IValue& v) { return v.is_number(); }},
      {"Operand", [](const IValue& v) { return v.is_number() || v.is_tensor(); }},
      {"Seq", [](const IValue& v) { return v.items() != nullptr; }},
      {"int[]", is_int_list},
      {"int...", is_int_list},
      {"ints", [](const IValue& v) { return v.is<std::int64_t>() || is_int_list(v); }},
      {"Tensor[]",
       [](const IValue& v) {
         return v.items() != nullptr && std::ranges::all_of(*v.items(), is_tensor);
       }},
      {"Any", is_anything},
      {"Any...", is_anything}};
  return kTests.at(kind);
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  while (!whole.empty()) {
    const std::size_t end = std::min(whole.find(separator), whole.size());
    parts.push_back(trimmed(whole.substr(0, end)));
    whole.remove_prefix(std::min(end + 1, whole.size()));
  }
  return parts;
}

IValue literal(std::string_view spelled) {
  if (spelled == "None") return {};
  if (spelled == "[]") return tuple_of({});
  if (spelled == "True" || spelled == "False") return spelled == "True";
  if (spelled.starts_with('\'')) return std::string(spelled.substr(1, spelled.size() - 2));
  return spelled.find_first_of(".e") == spelled.npos ? IValue(parse_integer(spelled))
                                                     : IValue(parse_real(spelled));
}

Overload::Formal formal_of(std::string_view spelled) {
  const std::vector<std::string_view> sides = split(spelled, '=');
  const std::vector<std::string_view> words = split(sides[0], ' ');
  const bool takes_none = words[0].ends_with('?');
  const std::string_view kind = words[0].substr(0, words[0].size() - (takes_none ? 1 : 0));
  Overload::Formal formal = {std::string(words[1]), std::string(kind), test_for(kind), takes_none};
  if (sides.size() > 1) formal.fallback = literal(sides[1]);
  return formal;
}

std::optional<IValues> bound(const Overload& overload, const Actuals& actuals) {
  IValues values;
  values.reserve(overload.formals.size());
  auto next = actuals.values.begin();
  const auto end = next + static_cast<std::ptrdiff_t>(actuals.positional_count());
  std::size_t names_used = 0;
  for (const Overload::Formal& formal : overload.formals) {
    const auto named =
        std::ranges::find(actuals.names, formal.name == "self" ? "input" : formal.name.c_str());
    if (formal.kind == "Any..." ||
        (formal.kind == "int..." && next != end && next->is<std::int64_t>())) {
      values.push_back(list_of(IValues(std::exchange(next, end), end)));
    } else if (next != end) {
      values.push_back(*next++);
    } else if (named != actuals.names.end()) {
      values.push_back(end[named - actuals.names.begin()]);
      ++names_used;
    } else if (formal.fallback) {
      values.push_back(*formal.fallback);
    } else {
      return std::nullopt;
    }
    if (!formal.accepts(values.back()) && !(formal.takes_none && values.back().is_none()))
      return std::nullopt;
  }
  if (next != end || names_used != actuals.names.size()) return std::nullopt;
  return values;
}

[[noreturn]] void reject(const Operator& op, const Actuals& actuals) {
  std::vector<std::string> given;
  for (std::size_t i = 0; i < actuals.values.size(); ++i) {
    const std::size_t count = actuals.positional_count();
    given.push_back((i < count ? "" : text("{}=", actuals.names[i - count])) +
                    kind_of(actuals.values[i]));
  }
  std::vector<std::string> forms;
  forms.reserve(op.overloads.size());
  for (const auto& overload : op.overloads) forms.push_back(overload->parameters);
  fail(ErrorKind::kType, "{} does not take ({}); it takes {}", op.name, formats::listing(given, 16),
       formats::listing(forms, 16));
}

// Visits the value if it is a tensor, or the tensors directly in a list or a tuple.
void for_each_near_tensor(const IValue& value, FunctionRef<void(const Tensor&)> visit) {
  if (const auto* tensor = value.get<Tensor>()) visit(*tensor);
  if (value.items() == nullptr) return;
  for (const IValue& item : *value.items()) {
    if (const auto* tensor = item.get<Tensor>()) visit(*tensor);
  }
}

// PyTorch lays most new tensors out like the inputs, by rules that aren't followed here.
void inherit_layout(const IValue& result, const IValues& inputs) {
  if (inputs.empty() || (!result.is<Tensor>() && !result.is<TuplePointer>())) return;
  bool are_ordered = true;
  for (const IValue& input : inputs)
    for_each_near_tensor(input, [&](const Tensor& x) { are_ordered &= has_ordered_axes(x); });
  if (are_ordered) return;
  for_each_near_tensor(result, [](const Tensor& x) {
    if (x.use_count() == 1 && x->steps.empty()) x->strides.reset();
  });
}

bool starts_with_tensor(const Overload& overload) {
  return overload.formals[0].kind == "Tensor" || overload.formals[0].kind == "Operand";
}

// The dtype of arithmetic on the tensors among the arguments.
DType dtype_of_tensors(In in) {
  IValues tensors;
  for (int i = 0; i < in.size(); ++i) {
    if (in.value(i).is_tensor()) tensors.push_back(in.value(i));
  }
  return common_dtype(tensors);
}

const Table& whole_table() {
  static const Table* const table = [] {
    auto* const all = new Table;
    for (const auto add :
         {add_number_operators, add_container_operators, add_string_operators, add_query_operators,
          add_arithmetic_operators, add_unary_operators, add_creation_operators, add_view_operators,
          add_joining_operators, add_indexing_operators, add_reduction_operators,
          add_matmul_operators, add_loss_operators, add_image_operators, add_resizing_operators,
          add_normalization_operators, add_attention_operators, add_recurrent_operators})
      add(*all);
    for (const char* name : {"abs", "all", "any", "chr", "dict", "divmod", "len", "list", "max",
                             "min", "ord", "pow", "print", "round", "sorted", "str", "sum"})
      all->add_builtin(name, name);
    all->add_builtin("bool", "Bool");
    all->add_builtin("float", "Float");
    all->add_builtin("int", "Int");
    return all;
  }();
  return *table;
}

}  // namespace

Proxy proxy_of(const IValue& tensor) { return read(Run::current().tensor_of(tensor)); }

Proxy widened(const Proxy& x) {
  return x && ir::is_16_bit_float(x.dtype()) ? cast(x, DType::kFloat32) : x;
}

Arguments Arguments::in_float32() const {
  IValues values = values_;
  for (IValue& value : values) {
    if (value.is_tensor() && ir::is_16_bit_float(proxy_of(value).dtype()))
      value = widened(proxy_of(value));
  }
  return {std::move(values), version_};
}

Proxy Arguments::operator[](int index) const {
  return has(index) ? proxy_of(value(index)) : Proxy();
}
Tensor Arguments::tensor(int index) const { return Run::current().tensor_of(value(index)); }

Proxies Arguments::proxies(int index) const {
  return map_to_vector(items(index), [&](const IValue& item) { return proxy_of(item); });
}

Shape Arguments::ints(int index) const {
  if (!has(index)) return {};
  if (value(index).is_number()) return {dim(index)};
  Shape numbers;
  for (const IValue& item : items(index)) numbers.push_back(item.dim());
  return numbers;
}

int Arguments::axis(int index, int rank) const { return checked_axis(integer(index), rank); }

int checked_axis(std::int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  if (axis < -count || axis >= count)
    fail(ErrorKind::kIndex, "dim {} is out of range for a tensor with {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Dim checked_position(const Dim& position, const Dim& count) {
  if (!position.is_symbolic() && !count.is_symbolic())
    return checked_position(position.pinned(), count.pinned());
  const CheckingShapes checking;
  checked_position(position.hint(), count.hint());
  return position < 0 ? position + count : position;
}

std::int64_t checked_position(std::int64_t position, std::int64_t count) {
  if (position < -count || position >= count)
    fail(ErrorKind::kIndex, "index {} is out of range for {} items", position, count);
  return position < 0 ? position + count : position;
}

void write_result(const Tensor& target, const Proxy& result) {
  const Proxy old = read(target);
  if (result.shape() != old.shape())
    fail("a result of shape {} can't overwrite a tensor of shape {}", result.shape(), old.shape());
  if (category_of(result.dtype()) > category_of(old.dtype())) {
    fail(ErrorKind::kType, "a result of dtype {} can't overwrite a tensor of dtype {}",
         result.dtype(), old.dtype());
  }
  write(target, result);
}

void Table::add_handler(std::string_view signature, Handler handler) {
  const std::size_t bracket = signature.find('(');
  auto overload = std::make_shared<Overload>(
      Overload{std::string(signature.substr(bracket)), {}, std::move(handler)});
  for (const std::string_view formal :
       split(signature.substr(bracket + 1, signature.size() - bracket - 2), ','))
    overload->formals.push_back(formal_of(formal));
  for (const std::string_view name : split(signature.substr(0, bracket), '|')) {
    Operator& op = operators_[std::string(name)];
    op.name = name;
    op.overloads.push_back(overload);
  }
}

void Table::add_in_place(std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    for (const auto& plain : operators_.at(std::string(name)).overloads) {
      if (!starts_with_tensor(*plain)) continue;
      add_handler(text("{}_{}", name, plain->parameters), [plain](In in) {
        write_result(in.tensor(0), proxy_of(plain->handler(in)));
        return in.value(0);
      });
    }
  }
}

void Table::mark_row_major(std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    for (auto& overload : operators_.at(std::string(name)).overloads) {
      Overload marked = *overload;
      marked.is_row_major = true;
      overload = std::make_shared<const Overload>(std::move(marked));
    }
  }
}

void Table::mark_compound(std::string_view names, bool (*applies)(In)) {
  for (const std::string_view name : split(names, ' ')) {
    for (auto& overload : operators_.at(std::string(name)).overloads) {
      if (!starts_with_tensor(*overload)) continue;
      Overload marked = *overload;
      marked.handler = [plain = overload, applies](In in) -> IValue {
        const DType dtype = dtype_of_tensors(in);
        if (!ir::is_16_bit_float(dtype) || (applies != nullptr && !applies(in)))
          return plain->handler(in);
        return cast(proxy_of(plain->handler(in.in_float32())), dtype);
      };
      overload = std::make_shared<const Overload>(std::move(marked));
    }
  }
}

void Table::add_builtin(std::string_view name, std::string_view op) {
  operators_[text("builtins.{}", name)] = {std::string(name),
                                           operators_.at(std::string(op)).overloads};
}

const Operator* find_operator(std::string_view name) {
  const auto found = whole_table().operators().find(name);
  return found == whole_table().operators().end() ? nullptr : &found->second;
}

IValue call_operator(const Operator& op, const Actuals& actuals, int version) {
  for (const auto& overload : op.overloads) {
    std::optional<IValues> values = bound(*overload, actuals);
    if (!values) continue;
    Run::note_operator(op.name);
    IValue result = overload->handler(Arguments(std::move(*values), version));
    const bool takes_container = !actuals.values.empty() && actuals.values[0].is<ListPointer>() &&
                                 overload->formals[0].kind != "Tensor[]";
    if (!overload->is_row_major && !takes_container) inherit_layout(result, actuals.values);
    return result;
  }
  reject(op, actuals);
}

IValue call_operator(std::string_view name, IValues values) {
  const Operator* const op = find_operator(name);
  expect(op != nullptr, "an operator calls one that exists");
  return call_operator(*op, {std::move(values)});
}

}  // namespace emmex::torchscript

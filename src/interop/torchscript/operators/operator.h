#pragma once

// PyTorch's operators. Each name has overloads, which are chosen by the arguments' kinds.

#include <functional>
#include <map>

#include "base/error.h"
#include "interop/torchscript/tensors/proxies.h"

namespace emmex::torchscript {

/// A script's `int`.
using Int = std::int64_t;

/// A call's arguments: the positional ones, and then those with keywords.
struct Actuals {
  IValues values;
  std::vector<std::string_view> names{};

  std::size_t positional_count() const { return values.size() - names.size(); }
};

/// What an overload gets: a value of the right kind for each parameter of its signature.
class Arguments {
 public:
  Arguments(IValues values, int version) : values_(std::move(values)), version_(version) {}

  int size() const { return static_cast<int>(values_.size()); }
  const IValue& value(int index) const { return values_.at(index); }
  bool has(int index) const { return index < size() && !value(index).is_none(); }
  /// A tensor's elements; none for None.
  Proxy operator[](int index) const;
  Tensor tensor(int index) const;
  /// The elements of each tensor in a list.
  Proxies proxies(int index) const;
  std::int64_t integer(int index) const { return value(index).integer(); }
  Dim dim(int index) const { return value(index).dim(); }
  double real(int index) const { return value(index).real(); }
  bool flag(int index) const { return has(index) && integer(index) != 0; }
  const std::string& string(int index) const { return value(index).string(); }
  IValues& items(int index) const { return *value(index).items(); }
  /// From a list or one int; none for None.
  Shape ints(int index) const;
  /// An axis of that rank, which may count from the end.
  int axis(int index, int rank) const;
  /// Whether the code was saved before that version of archives.
  bool is_older_than(int version) const { return version_ > 0 && version_ < version; }
  /// A copy of the arguments in which tensors of 16-bit floats are cast to float32.
  Arguments in_float32() const;

 private:
  IValues values_;
  int version_;
};

using In = const Arguments&;

struct Overload;

struct Operator {
  std::string name;
  std::vector<std::shared_ptr<const Overload>> overloads{};
};

/// Null if there is none.
const Operator* find_operator(std::string_view name);
/// `version` is that of the calling code's Library.
IValue call_operator(const Operator& op, const Actuals& actuals, int version = 0);
IValue call_operator(std::string_view name, IValues values);

/// Overwrites a tensor with the result of an operator on it, which must fit as it is.
void write_result(const Tensor& target, const Proxy& result);
/// The axis counted from 0. A scalar counts as a vector.
int checked_axis(std::int64_t axis, int rank);
/// The position counted from 0; throws an index error if there is none.
std::int64_t checked_position(std::int64_t position, std::int64_t count);
Dim checked_position(const Dim& position, const Dim& count);
Proxy proxy_of(const IValue& tensor);
/// Casts a 16-bit float to float32; any other proxy, or none, is returned as it is.
Proxy widened(const Proxy& x);

/// A signature reads "name|alias(Kind first, Kind? second=None)", where `?` also takes None.
/// Besides the types' own names, the kinds are: Scalar, a number or bool; Operand, that or a
/// tensor; int[] and Tensor[], a list or tuple; ints, that or one int; int..., that or all further
/// arguments; Seq, any list or tuple; Any..., all further arguments as a list.
class Table {
 public:
  using Handler = std::function<IValue(In)>;

  void add_handler(std::string_view signature, Handler handler);
  void add(std::string_view signature, IValue (*handler)(In)) { add_handler(signature, handler); }
  void add(std::string_view signature, Proxy (*handler)(In)) { add_handler(signature, handler); }
  /// Without captures, so that no std::function is compiled for it.
  template <class Lambda>
    requires std::is_empty_v<Lambda>
  void add(std::string_view signature, Lambda /*handler*/) {
    add(signature, +[](In in) -> IValue { return Lambda()(in); });
  }
  /// Adds NAME_ for each of the names between spaces, which writes NAME's result to its first
  /// argument.
  void add_in_place(std::string_view names);
  /// Marks operators whose results are row-major in PyTorch, whatever their inputs' layout.
  void mark_row_major(std::string_view names);
  /// Marks operators of several steps, which then compute 16-bit floats in float32 and round their
  /// one result once; with `applies`, only for the arguments that it accepts. In-place forms that
  /// are added later do the same.
  void mark_compound(std::string_view names, bool (*applies)(In) = nullptr);
  /// Makes Python's function of that name call the operator.
  void add_builtin(std::string_view name, std::string_view op);

  const std::map<std::string, Operator, std::less<>>& operators() const { return operators_; }

 private:
  std::map<std::string, Operator, std::less<>> operators_;
};

// The overloads of one name are tried in this order.
void add_number_operators(Table& table);
void add_container_operators(Table& table);
void add_string_operators(Table& table);
void add_query_operators(Table& table);
void add_arithmetic_operators(Table& table);
void add_unary_operators(Table& table);
void add_creation_operators(Table& table);
void add_view_operators(Table& table);
void add_joining_operators(Table& table);
void add_indexing_operators(Table& table);
void add_reduction_operators(Table& table);
void add_loss_operators(Table& table);
void add_matmul_operators(Table& table);
void add_image_operators(Table& table);
void add_resizing_operators(Table& table);
void add_normalization_operators(Table& table);
void add_attention_operators(Table& table);
void add_recurrent_operators(Table& table);

}  // namespace emmex::torchscript

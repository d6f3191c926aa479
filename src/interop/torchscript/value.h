#pragma once

// The values of a running script. Unlike Dynamic, containers are references, as in Python.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "emmex/ndarray.h"
#include "interop/torchscript/type.h"

namespace emmex::torchscript {

struct Class;
class Dict;
struct Function;
struct List;
struct Object;
struct TensorState;
class Term;
struct Tuple;

using Tensor = std::shared_ptr<TensorState>;
using ClassPointer = std::shared_ptr<const Class>;
using DictPointer = std::shared_ptr<Dict>;
using FunctionPointer = std::shared_ptr<const Function>;
using ListPointer = std::shared_ptr<List>;
using ObjectPointer = std::shared_ptr<Object>;
using TuplePointer = std::shared_ptr<Tuple>;

/// A tensor is an NDArray while it rests in a module, and a Tensor once a call has computed it.
class Value {
 public:
  using Content = std::variant<std::monostate, bool, std::int64_t, double, std::string, Context,
                               Tensor, NDArray, ListPointer, TuplePointer, DictPointer,
                               ObjectPointer, FunctionPointer, ClassPointer>;

  Value();
  template <class T>
    requires(!std::same_as<T, Value>) && std::constructible_from<Content, T>
  Value(T content) : content_(std::move(content)) {}
  /// A tensor with a storage of its own.
  Value(const Term& term);
  // Out of line, since a variant's are slow to compile.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(content_);
  }
  /// Null for a value of another kind.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&content_);
  }
  bool is_none() const { return is<std::monostate>(); }
  bool is_tensor() const { return is<Tensor>() || is<NDArray>(); }
  bool is_number() const { return is<std::int64_t>() || is<double>() || is<bool>(); }
  /// Those of a list or a tuple, or null.
  std::vector<Value>* items() const;
  /// What a container or an object is, as opposed to what it holds; null for anything else.
  const void* identity() const;

  // Each throws for a value of another kind. A bool counts as an int, and an int as a float.
  std::int64_t integer() const;
  double real() const;
  const std::string& string() const;
  Object& object() const;

 private:
  Content content_;
};

using Values = std::vector<Value>;

/// Destroys values without a recursion as deep as their nesting.
void release(Values&& values) noexcept;

struct List {
  Values items;

  ~List() { release(std::move(items)); }
};

struct Tuple {
  Values items;
  /// For a NamedTuple.
  ClassPointer named{};

  ~Tuple() { release(std::move(items)); }
};

/// Keeps its keys, which are numbers or strings, in the order of their insertion.
class Dict {
 public:
  Dict() = default;
  Dict(const Dict&) = delete;
  Dict& operator=(const Dict&) = delete;
  ~Dict() { release(std::move(values_)); }

  const Values& keys() const { return keys_; }
  Values& values() { return values_; }
  /// Null if there is no such key.
  const Value* find(const Value& key) const;
  /// Throws if there is no such key.
  const Value& at(const Value& key) const;
  void set(const Value& key, Value value);
  void erase(const Value& key);

 private:
  Values keys_;
  Values values_;
  std::map<std::string, std::size_t> positions_;
};

enum class Role { kAttribute, kParameter, kBuffer };

struct Member {
  std::string name;
  Value value;
  Role role = Role::kAttribute;
  /// As it was declared; else the value tells it.
  std::optional<Type> type{};
};

/// A module, or an instance of a plain class.
struct Object {
  std::string name;
  /// Null for a module that no archive declared.
  ClassPointer declared{};
  std::vector<Member> members{};
  std::vector<FunctionPointer> methods{};
  bool is_module = true;

  ~Object();
  /// Null if there is none.
  Member* find(std::string_view member);
  const FunctionPointer* find_method(std::string_view method) const;
  /// Throws if there is none.
  const Function& method(std::string_view method) const;
};

Value list_of(Values items);
Value tuple_of(Values items, ClassPointer named = {});
Value list_of(const Shape& integers);
/// The module that a value is, or null.
Object* module_in(const Value& value);

/// What an error calls the value, such as "int" or "List".
std::string kind_of(const Value& value);
/// As Python's repr() gives it; a tensor shows its dtype and shape.
std::string repr(const Value& value);
/// The same, but a string stands without quotes.
std::string str(const Value& value);
/// A literal of pure ASCII that gives those bytes.
std::string string_literal(std::string_view bytes);

}  // namespace emmex::torchscript

#pragma once

// The values of a running script. Unlike Dynamic, containers are references, as in Python.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "array/tracer/tracer.h"
#include "emmex/ndarray.h"

namespace emmex::torchscript {

/// A type as an annotation spells it: "int", "List" with one argument, or a class's full name.
struct Type {
  std::string name = "Tensor";
  std::vector<Type> arguments{};

  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);

struct Class;
class Dict;
struct Function;
struct List;
struct Object;
struct TensorState;
using tracer::Proxies;
using tracer::Proxy;
struct Tuple;

using Tensor = std::shared_ptr<TensorState>;
using ClassPointer = std::shared_ptr<const Class>;
using DictPointer = std::shared_ptr<Dict>;
using FunctionPointer = std::shared_ptr<const Function>;
using ListPointer = std::shared_ptr<List>;
using ObjectPointer = std::shared_ptr<Object>;
using TuplePointer = std::shared_ptr<Tuple>;

/// An int that follows an open dimension, while a method is exported.
using DimPointer = std::shared_ptr<const Dim>;

/// A tensor is an NDArray while a module stores it, and a Tensor once a call has computed it.
class IValue {
 public:
  using Content = std::variant<std::monostate, bool, std::int64_t, double, std::string, Context,
                               Tensor, NDArray, ListPointer, TuplePointer, DictPointer,
                               ObjectPointer, FunctionPointer, ClassPointer, DimPointer>;

  IValue();
  template <class T>
    requires(!std::same_as<T, IValue>) && std::constructible_from<Content, T>
  IValue(T content) : content_(std::move(content)) {}
  /// A tensor with a storage of its own.
  IValue(const Proxy& proxy);
  /// An int.
  IValue(const Dim& dim);
  // Out of line, since a variant's are slow to compile.
  IValue(const IValue& other);
  IValue(IValue&& other) noexcept;
  IValue& operator=(const IValue& other);
  IValue& operator=(IValue&& other) noexcept;
  ~IValue();

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(content_) ||
           (std::same_as<T, std::int64_t> && std::holds_alternative<DimPointer>(content_));
  }
  /// Null for a value of another kind.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&content_);
  }
  bool is_none() const { return is<std::monostate>(); }
  bool is_tensor() const { return is<Tensor>() || is<NDArray>(); }
  bool is_number() const { return is<std::int64_t>() || is<double>() || is<bool>(); }
  /// The items of a list or a tuple, or null.
  std::vector<IValue>* items() const;
  /// The address of a container or an object, like Python's id(); null for anything else.
  const void* identity() const;

  // Each throws for a value of another kind. A bool counts as an int, and an int as a float.
  std::int64_t integer() const;
  /// Like integer(), without pinning.
  Dim dim() const;
  double real() const;
  const std::string& string() const;
  Object& object() const;

 private:
  Content content_;
};

using IValues = std::vector<IValue>;

/// Destroys values without a recursion as deep as their nesting.
void release(IValues&& values) noexcept;

struct List {
  IValues items;

  ~List() { release(std::move(items)); }
};

struct Tuple {
  IValues items;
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

  const IValues& keys() const { return keys_; }
  IValues& values() { return values_; }
  /// Null if there is no such key.
  const IValue* find(const IValue& key) const;
  /// Throws if there is no such key.
  const IValue& at(const IValue& key) const;
  void set(const IValue& key, IValue value);
  void erase(const IValue& key);

 private:
  IValues keys_;
  IValues values_;
  std::map<std::string, std::size_t> positions_;
};

enum class Role { kAttribute, kParameter, kBuffer };

struct Member {
  std::string name;
  IValue value;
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

IValue list_of(IValues items);
IValue tuple_of(IValues items, ClassPointer named = {});
IValue list_of(const Shape& integers);
/// The module that a value is, or null.
Object* module_in(const IValue& value);

/// What an error calls the value, such as "int" or "List".
std::string kind_of(const IValue& value);
/// Like Python's repr(); a tensor shows its dtype and shape.
std::string repr(const IValue& value);
/// Like Python's str(): a string has no quotes.
std::string str(const IValue& value);
/// A string literal in pure ASCII for those bytes.
std::string string_literal(std::string_view bytes);

}  // namespace emmex::torchscript

#pragma once

// The syntax tree of TorchScript code.

#include <deque>
#include <functional>
#include <map>

#include "interop/torchscript/ivalue.h"
#include "interop/torchscript/syntax/source.h"

namespace emmex::torchscript {

struct GraphMaker;
struct GraphMethod;
struct Library;
struct Operator;

struct Expression {
  enum class Kind {
    kConstant,
    /// Only until names are resolved.
    kName,
    kLocal,
    /// A dotted name that is not a variable: an operator, or a library's function or class.
    kGlobal,
    /// A type, as an argument of calls such as `annotate`.
    kType,
    /// The member `name` of its part.
    kAttribute,
    /// What is called, and then the arguments.
    kCall,
    /// An argument given as `name=part`.
    kKeyword,
    /// An argument given as `*part`.
    kStarred,
    /// What is indexed, and then the indices.
    kSubscript,
    /// Start, stop and step.
    kSlice,
    kEllipsis,
    kList,
    kTuple,
    /// Keys and values in turn.
    kDict,
    /// The symbol `name` with one operand or two.
    kOperation,
    kAnd,
    kOr,
    /// The condition, and the values if it is true and if it is false.
    kConditional,
    /// A kList or kDict of one item, the target, what it runs over, and perhaps a condition.
    kComprehension,
  };

  Kind kind = Kind::kConstant;
  std::size_t offset = 0;
  std::string name{};
  std::vector<Expression> parts{};
  IValue value{};
  std::shared_ptr<const Type> type{};
  /// A local's place in its frame.
  int slot = -1;
  /// For an operation, an operator's global name, or an attribute that may be a tensor's.
  const Operator* op = nullptr;
  /// The height of the tree below. It is limited, as every walk is recursive.
  int height = 0;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  /// Each comment lists the statement's parts.
  enum class Kind {
    kExpression,
    /// The targets, and last the value, unless it only declares a type.
    kAssign,
    /// A kOperation, whose first operand is the target.
    kAugment,
    kIf,
    kWhile,
    /// The target, and what it runs over.
    kFor,
    /// The manager, and perhaps a target.
    kWith,
    kReturn,
    kBreak,
    kContinue,
    kPass,
    /// The exception's name, and perhaps a message.
    kRaise,
    /// The condition, and perhaps a message.
    kAssert,
    kDelete,
    /// A variable. Saved code defines such a function only to `fork` it at once, so the body runs
    /// here, and the variable gets what that returns.
    kForked,
  };

  Kind kind = Kind::kPass;
  std::size_t offset = 0;
  std::vector<Expression> parts{};
  Block body{};
  Block otherwise{};
  /// An assignment's annotation.
  std::optional<Type> type{};
};

struct Parameter {
  std::string name;
  Type type{};
  std::optional<Expression> fallback{};
};

struct Function {
  std::string name;
  /// A method's first is `self`.
  std::vector<Parameter> parameters{};
  std::optional<Type> result{};
  bool is_method = true;

  // A script function's body. The parameters have the first slots.
  Block body{};
  int slot_count = 0;
  std::size_t offset = 0;
  const SourceFile* source = nullptr;
  const Library* library = nullptr;

  // A function without a script has one of these instead.
  std::function<IValue(const ObjectPointer& self, const IValues& arrays)> native{};
  std::shared_ptr<const GraphMethod> graph{};
  /// What a native method provides to Module::to_checkpoint, if anything.
  std::shared_ptr<const GraphMaker> graph_maker{};
};

struct Field {
  std::string name;
  Type type;
  /// A constant's, or a NamedTuple's default.
  std::optional<Expression> value{};
};

struct Class {
  enum class Kind { kModule, kNamedTuple, kPlain, kEnum, kInterface };

  /// In full, such as "__torch__.models.Net".
  std::string name;
  Kind kind = Kind::kPlain;
  /// As the code spells it; may be empty.
  std::string base{};
  std::vector<Field> fields{};
  /// Those declared `Final`, or an enum's members, which only the code holds.
  std::vector<Field> constants{};
  std::vector<std::string> parameters{};
  std::vector<std::string> buffers{};
  std::vector<Function> methods{};
  /// Under `__forward_hooks__` or `__forward_pre_hooks__`. A parent's code calls them itself.
  std::map<std::string, std::vector<std::string>> hooks{};
  const SourceFile* source = nullptr;
  const Library* library = nullptr;
};

/// The code of an archive, or of one call of Module::define. What points into it keeps it alive.
struct Library : std::enable_shared_from_this<Library> {
  /// The archive's, on which some operators' meaning depends; 0 for code that nothing has checked.
  int version = 0;
  std::deque<SourceFile> sources;
  std::map<std::string, Class, std::less<>> classes;
  std::map<std::string, Function, std::less<>> functions;
  /// `CONSTANTS.c0` and so on.
  IValues constants;

  /// Null if there is none.
  ClassPointer find_class(std::string_view name) const;
  FunctionPointer find_function(std::string_view name) const;
  FunctionPointer share(const Function& function) const { return {shared_from_this(), &function}; }
};

/// An object of that class with its methods, but with no members yet.
ObjectPointer instance_of(const ClassPointer& declared);
/// One of an enum's constants, as a NamedTuple of its name and its value.
IValue enum_member(const ClassPointer& declared, const Field& constant);

/// An infix symbol.
struct Infix {
  std::string_view symbol;
  int precedence;
  /// The operator that it calls; none for `and` and `or`.
  std::string_view op;
};

/// Null if there is none.
const Infix* find_infix(std::string_view symbol);

}  // namespace emmex::torchscript

#include "interop/torchscript/archive/survey.h"

#include <tuple>

#include "base/error.h"
#include "interop/torchscript/syntax/names.h"

namespace emmex::torchscript {
namespace {

using Kind = Expression::Kind;
using Objects = std::set<Object*>;

// Each module has its class's code searched, so many modules times long code could take hours.
constexpr std::size_t kMostSteps = 1 << 25;

// Of all values only modules are followed, since they decide which method a call means. A
// function, and every method of a plain class, counts as called once it is named.
class Search {
 public:
  Survey from(Object& module, std::string_view method) {
    call(module, method);
    while (!open_.empty()) {
      std::tie(function_, self_) = open_.back();
      open_.pop_back();
      spend(function_->slot_count);
      slots_.assign(function_->slot_count, {});
      if (self_ != nullptr) slots_[0] = {self_};
      walk(function_->body);
    }
    return std::move(survey_);
  }

 private:
  void spend(std::size_t steps) {
    step_count_ += steps;
    if (step_count_ > kMostSteps)
      fail("its code has more than {} parts, counted for each module that runs it", kMostSteps);
  }

  void reach(const Function& function, Object* self) {
    spend(1);
    if (function.library != nullptr && seen_.emplace(&function, self).second)
      open_.emplace_back(&function, self);
  }

  void call(Object& object, std::string_view name) {
    if (const FunctionPointer* const method = object.find_method(name)) reach(**method, &object);
  }

  void walk(const Block& block) {
    for (const Statement& statement : block) {
      spend(1);
      Objects last;
      for (const Expression& part : statement.parts) last = objects_of(part);
      if (statement.kind == Statement::Kind::kFor) last = children_of(last, statement.offset);
      if (!statement.parts.empty() && statement.parts[0].kind == Kind::kLocal)
        slots_[statement.parts[0].slot].merge(last);
      walk(statement.body);
      walk(statement.otherwise);
    }
  }

  static Objects members_of(const Objects& owners, std::string_view name) {
    Objects found;
    for (Object* const owner : owners) {
      const Member* const member = owner->find(name);
      if (member != nullptr && member->value.is<ObjectPointer>())
        found.insert(&member->value.object());
    }
    return found;
  }

  void note_obstacle(std::size_t offset, const char* what) {
    if (!survey_.obstacle) survey_.obstacle = {function_->source, offset, what};
  }

  Objects children_of(const Objects& containers, std::size_t offset) {
    Objects found;
    for (const Object* const container : containers) {
      note_obstacle(offset, "a module as a container");
      spend(container->members.size());
      for (const Member& member : container->members) {
        if (Object* const child = module_in(member.value)) found.insert(child);
      }
    }
    return found;
  }

  void name_global(const Expression& e) {
    if (e.op == nullptr && names_operator(e.name)) survey_.missing_operators.insert(e.name);
    if (const FunctionPointer function = function_->library->find_function(e.name))
      reach(*function, nullptr);
    const std::string_view name = e.name;
    const ClassPointer declared =
        function_->library->find_class(name.substr(0, name.rfind(".__new__")));
    if (declared == nullptr || declared->kind != Class::Kind::kPlain) return;
    for (const Function& method : declared->methods) reach(method, nullptr);
  }

  Objects follow_call(const Expression& e) {
    const Expression& callee = e.parts[0];
    std::vector<Objects> parts;
    parts.reserve(e.parts.size());
    for (const Expression& part : e.parts)
      parts.push_back(
          objects_of(&part == &callee && part.kind == Kind::kAttribute ? part.parts[0] : part));
    if (callee.kind == Kind::kGlobal && callee.name == "getattr" &&
        e.parts[2].value.is<std::string>())
      return members_of(parts[1], e.parts[2].value.string());
    if (callee.kind == Kind::kAttribute) {
      for (Object* const owner : parts[0]) call(*owner, callee.name);
      parts[0] = members_of(parts[0], callee.name);
    }
    if (!parts[0].empty()) survey_.module_calls.insert(&e);
    for (Object* const module : parts[0]) call(*module, "forward");
    return callee.name == "unchecked_cast" || callee.name == "annotate" ? parts.back() : Objects();
  }

  // The modules that the expression may evaluate to.
  Objects objects_of(const Expression& e) {
    spend(e.kind == Kind::kLocal ? 1 + slots_[e.slot].size() : 1);
    if (e.kind == Kind::kLocal) return slots_[e.slot];
    if (e.kind == Kind::kCall) return follow_call(e);
    if (e.kind == Kind::kGlobal) name_global(e);
    if (e.kind == Kind::kComprehension && e.parts.size() > 3)
      note_obstacle(e.parts[3].offset, "a condition in a comprehension");
    std::vector<Objects> parts;
    parts.reserve(e.parts.size());
    for (const Expression& part : e.parts) parts.push_back(objects_of(part));
    if (e.kind == Kind::kAttribute) return members_of(parts[0], e.name);
    if (e.kind == Kind::kSubscript) return children_of(parts[0], e.offset);
    if (e.kind != Kind::kConditional) return {};
    parts[1].merge(parts[2]);
    return parts[1];
  }

  Survey survey_;
  std::set<std::pair<const Function*, Object*>> seen_;
  std::vector<std::pair<const Function*, Object*>> open_;
  const Function* function_ = nullptr;
  Object* self_ = nullptr;
  std::vector<Objects> slots_;
  std::size_t step_count_ = 0;
};

}  // namespace

Survey survey_of(Object& module, std::string_view method) { return Search().from(module, method); }

}  // namespace emmex::torchscript

// Operators on lists, tuples and dicts.

#include "interop/torchscript/operators/containers.h"

#include <algorithm>
#include <cmath>

#include "base/nesting.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

constexpr Int kMaxRepeatedLength = 1 << 27;

Dict& dict_at(In in, int index) { return **in.value(index).get<DictPointer>(); }
Int length_of(const IValues& items) { return std::ssize(items); }

IValue like(const IValue& sequence, IValues items) {
  return sequence.is<ListPointer>() ? list_of(std::move(items)) : tuple_of(std::move(items));
}

IValues::iterator find_item(In in) {
  return std::ranges::find_if(in.items(0),
                              [&](const IValue& item) { return are_equal(item, in.value(1)); });
}

IValues::iterator item_that_is(In in) {
  const auto found = find_item(in);
  if (found == in.items(0).end())
    fail(ErrorKind::kValue, "{} is not in the list", repr(in.value(1)));
  return found;
}

IValue extend(In in) {
  const IValues more = items_of(in.value(1));  // A copy, as a list may extend itself.
  repeated_length(length_of(in.items(0)) + length_of(more), 1);
  note_stored(in.value(1));
  in.items(0).insert(in.items(0).end(), more.begin(), more.end());
  return {};
}

IValue joined_lists(In in) {
  const Arguments copy({like(in.value(0), in.items(0)), in.value(1)}, 0);
  extend(copy);
  return copy.value(0);
}

IValue repeated(const IValue& list, Int count) {
  const IValues& once = *list.items();
  IValues items(repeated_length(length_of(once), count));
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = once[i % once.size()];
  return list_of(std::move(items));
}

IValue sliced_list(In in) {
  const Range range = slice_range(length_of(in.items(0)), in.value(1), in.value(2), in.value(3));
  IValues items;
  for (Int i = 0; i < range.count; ++i) items.push_back(in.items(0)[range[i]]);
  return like(in.value(0), std::move(items));
}

IValue popped(In in) {
  const auto place = in.items(0).begin() + checked_position(in.integer(1), length_of(in.items(0)));
  IValue item = *place;
  in.items(0).erase(place);
  return item;
}

IValue inserted(In in) {
  note_stored(in.value(2));
  const Range from = slice_range(length_of(in.items(0)), in.value(1), {}, {});
  in.items(0).insert(in.items(0).begin() + from.begin, in.value(2));
  return {};
}

void sort_items(IValues& items, bool descends) {
  std::ranges::stable_sort(items, [&](const IValue& a, const IValue& b) {
    return is_true(call_operator(descends ? "gt" : "lt", {a, b}));
  });
}

IValue folded(std::string_view op, const IValues& items) {
  if (items.empty()) fail(ErrorKind::kValue, "the {} of an empty list is not defined", op);
  IValue result = items[0];
  for (std::size_t i = 1; i < items.size(); ++i) result = call_operator(op, {result, items[i]});
  return result;
}

IValue zipped(const IValues& iterables) {
  std::vector<IValues> lists;
  for (const IValue& iterable : iterables) lists.push_back(items_of(iterable));
  IValues rows(lists.empty() ? 0 : std::ranges::min(lists, {}, &IValues::size).size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    IValues row;
    for (const IValues& list : lists) row.push_back(list[i]);
    rows[i] = tuple_of(std::move(row));
  }
  return list_of(std::move(rows));
}

IValue listed(const Range& range) {
  IValues items(repeated_length(range.count, 1));
  for (Int i = 0; i < range.count; ++i) items[i] = range[i];
  return list_of(std::move(items));
}

bool contains(const IValue& container, const IValue& item) {
  if (const auto* dict = container.get<DictPointer>()) return (*dict)->find(item) != nullptr;
  if (container.is<std::string>())
    return container.string().find(item.string()) != std::string::npos;
  return std::ranges::any_of(items_of(container),
                             [&](const IValue& other) { return are_equal(other, item); });
}

bool are_identical(const IValue& a, const IValue& b) {
  if (a.is_tensor() && b.is_tensor())
    return Run::current().tensor_of(a) == Run::current().tensor_of(b);
  if (a.identity() != nullptr || kind_of(a) != kind_of(b))
    return a.identity() != nullptr && a.identity() == b.identity();
  return are_equal(a, b);
}

IValue set_entry(In in) {
  note_stored(in.value(2));
  dict_at(in, 0).set(in.value(1), in.value(2));
  return in.value(0);
}

IValue popped_entry(In in) {
  if (in.size() > 2 && dict_at(in, 0).find(in.value(1)) == nullptr) return in.value(2);
  IValue item = dict_at(in, 0).at(in.value(1));
  dict_at(in, 0).erase(in.value(1));
  return item;
}

IValue entries_of(In in) {
  return zipped({list_of(dict_at(in, 0).keys()), list_of(dict_at(in, 0).values())});
}

IValue updated(const DictPointer& dict, const IValue& entries) {
  note_stored(entries);
  for (const IValue& entry :
       items_of(entries.is<DictPointer>() ? entries_of(Arguments({entries}, 0)) : entries)) {
    const IValues pair = items_of(entry);
    if (pair.size() != 2) fail("a dict needs pairs, but got {} items", pair.size());
    dict->set(pair[0], pair[1]);
  }
  return dict;
}

void add_list_changes(Table& table) {
  table.add("append(List self, Any item)", [](In in) {
    note_stored(in.value(1));
    in.items(0).push_back(in.value(1));
    return in.value(0);
  });
  table.add("extend(List self, Seq other)", extend);
  table.add("add_(List self, Seq other)", [](In in) {
    extend(in);
    return in.value(0);
  });
  table.add("insert(List self, int index, Any item)", inserted);
  table.add("pop|Delete(List self, int index=-1)", popped);
  table.add("_set_item(List self, int index, Any item)", [](In in) {
    note_stored(in.value(2));
    in.items(0)[checked_position(in.integer(1), length_of(in.items(0)))] = in.value(2);
    return in.value(0);
  });
  table.add("remove(List self, Any item)", [](In in) {
    in.items(0).erase(item_that_is(in));
    return IValue();
  });
  table.add("clear(List self)", [](In in) {
    in.items(0).clear();
    return IValue();
  });
  table.add("reverse(List self)", [](In in) {
    std::ranges::reverse(in.items(0));
    return IValue();
  });
  table.add("sort(List self, bool reverse=False)", [](In in) {
    sort_items(in.items(0), in.flag(1));
    return IValue();
  });
}

void add_sequences(Table& table) {
  table.add("len(Seq a)", [](In in) { return length_of(in.items(0)); });
  table.add("__getitem__|select|TupleIndex(Seq self, int index)", [](In in) {
    return in.items(0)[checked_position(in.integer(1), length_of(in.items(0)))];
  });
  table.add("EnumName(Seq self)",
            [](In in) { return call_operator("TupleIndex", {in.value(0), Int{0}}); });
  table.add("EnumValue(Seq self)",
            [](In in) { return call_operator("TupleIndex", {in.value(0), Int{1}}); });
  table.add("slice(Seq self, int? start=None, int? end=None, int? step=None)", sliced_list);
  table.add("add(Seq a, Seq b)", joined_lists);
  table.add("mul(List a, int count)", [](In in) { return repeated(in.value(0), in.integer(1)); });
  table.add("mul(int count, List a)", [](In in) { return repeated(in.value(1), in.integer(0)); });
  table.add("copy(List self)", [](In in) { return list_of(in.items(0)); });
  table.add("list(Any iterable=[])", [](In in) { return list_of(items_of(in.value(0))); });
  table.add("index(List self, Any item)",
            [](In in) -> Int { return item_that_is(in) - in.items(0).begin(); });
  table.add("count(List self, Any item)", [](In in) -> Int {
    return std::ranges::count_if(in.items(0),
                                 [&](const IValue& item) { return are_equal(item, in.value(1)); });
  });
  table.add("sorted(List a)", [](In in) {
    IValues items = in.items(0);
    sort_items(items, false);
    return list_of(std::move(items));
  });
  table.add("max(Seq a)", [](In in) { return folded("max", in.items(0)); });
  table.add("min(Seq a)", [](In in) { return folded("min", in.items(0)); });
  table.add("sum(Seq a)",
            [](In in) { return in.items(0).empty() ? Int{0} : folded("add", in.items(0)); });
  table.add("any(Seq a)", [](In in) { return std::ranges::any_of(in.items(0), is_true); });
  table.add("all(Seq a)", [](In in) { return std::ranges::all_of(in.items(0), is_true); });
  table.add("builtins.range(Any... bounds)", [](In in) { return listed(range_of(in.items(0))); });
  table.add("builtins.zip(Any... iterables)", [](In in) { return zipped(in.items(0)); });
  table.add("builtins.enumerate(Any iterable, int start=0)", [](In in) {
    const IValues items = items_of(in.value(0));
    return zipped({listed({in.integer(1), 1, length_of(items)}), list_of(items)});
  });
}

void add_dicts(Table& table) {
  table.add("len(Dict a)", [](In in) { return length_of(dict_at(in, 0).keys()); });
  table.add("__getitem__(Dict self, Any key)",
            [](In in) { return dict_at(in, 0).at(in.value(1)); });
  table.add("_set_item(Dict self, Any key, Any item)", set_entry);
  table.add("get(Dict self, Any key, Any default=None)", [](In in) {
    const IValue* const found = dict_at(in, 0).find(in.value(1));
    return found != nullptr ? *found : in.value(2);
  });
  table.add("setdefault(Dict self, Any key, Any default)", [](In in) {
    if (dict_at(in, 0).find(in.value(1)) == nullptr) set_entry(in);
    return dict_at(in, 0).at(in.value(1));
  });
  table.add("pop|Delete(Dict self, Any key)", popped_entry);
  table.add("pop(Dict self, Any key, Any default)", popped_entry);
  table.add("keys(Dict self)", [](In in) { return list_of(dict_at(in, 0).keys()); });
  table.add("values(Dict self)", [](In in) { return list_of(dict_at(in, 0).values()); });
  table.add("items(Dict self)", entries_of);
  table.add("dict|copy(Dict self)",
            [](In in) { return updated(std::make_shared<Dict>(), in.value(0)); });
  table.add("dict(Seq pairs=[])",
            [](In in) { return updated(std::make_shared<Dict>(), in.value(0)); });
  table.add("update(Dict self, Dict other)", [](In in) {
    updated(*in.value(0).get<DictPointer>(), in.value(1));
    return IValue();
  });
  table.add("clear(Dict self)", [](In in) {
    for (Dict& dict = dict_at(in, 0); !dict.keys().empty();) dict.erase(IValue(dict.keys().back()));
    return IValue();
  });
}

}  // namespace

Range slice_range(Int count, const IValue& start, const IValue& stop, const IValue& step) {
  const Int stride = step.is_none() ? 1 : step.integer();
  const Int lowest = stride < 0 ? -1 : 0;
  const auto resolved = [&](const IValue& bound, bool is_low_end) {
    if (bound.is_none()) return is_low_end ? lowest : lowest + count;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? count : 0), lowest, lowest + count);
  };
  return range_of({resolved(start, stride > 0), resolved(stop, stride < 0), stride});
}

bool is_true(const IValue& value) {
  if (value.is_tensor()) return is_true(item_of(proxy_of(value)));
  if (value.is<DimPointer>()) return value.dim() != 0;
  if (value.is_number()) return value.real() != 0;
  if (value.is<std::string>()) return !value.string().empty();
  if (const auto* dict = value.get<DictPointer>()) return !(*dict)->keys().empty();
  return value.items() != nullptr ? !value.items()->empty() : !value.is_none();
}

bool are_equal(const IValue& a, const IValue& b) {
  const Nesting nesting("a value is");
  if ((a.is_number() || a.is_tensor()) && (b.is_number() || b.is_tensor()))
    return is_true(call_operator("eq", {a, b}));
  if (kind_of(a) != kind_of(b)) return false;
  if (a.items() != nullptr) return std::ranges::equal(*a.items(), *b.items(), are_equal);
  if (const auto* dict = a.get<DictPointer>()) {
    const Dict& other = **b.get<DictPointer>();
    return (*dict)->keys().size() == other.keys().size() &&
           std::ranges::all_of(other.keys(), [&](const IValue& key) {
             return (*dict)->find(key) != nullptr && are_equal((*dict)->at(key), other.at(key));
           });
  }
  return a.identity() == b.identity() && str(a) == str(b);
}

IValues items_of(const IValue& iterable) {
  if (iterable.items() != nullptr) return *iterable.items();
  if (const auto* dict = iterable.get<DictPointer>()) return (*dict)->keys();
  if (iterable.is_tensor()) return *call_operator("unbind", {iterable}).items();
  IValues items;
  if (iterable.is<std::string>()) {
    for (const char letter : iterable.string()) items.emplace_back(std::string(1, letter));
  } else if (const Object* module = module_in(iterable)) {
    for (const Member& member : module->members) {
      if (module_in(member.value) != nullptr) items.push_back(member.value);
    }
  } else {
    fail(ErrorKind::kType, "a value of type {} has no items", kind_of(iterable));
  }
  return items;
}

Int repeated_length(Int length, Int count) {
  if (length == 0 || count <= 0) return 0;
  if (count > kMaxRepeatedLength / length)
    fail(ErrorKind::kValue, "the result would have more than {} items", kMaxRepeatedLength);
  return length * count;
}

void note_stored(const IValue& value) {
  if (value.is<Tensor>() || value.identity() != nullptr) Run::current().note_stored_tensor();
}

void add_container_operators(Table& table) {
  add_list_changes(table);
  add_sequences(table);
  add_dicts(table);
  table.add("__is__(Any a, Any b)", [](In in) { return are_identical(in.value(0), in.value(1)); });
  table.add("__isnot__(Any a, Any b)",
            [](In in) { return !are_identical(in.value(0), in.value(1)); });
  table.add("__contains__(Any self, Any item)",
            [](In in) { return contains(in.value(0), in.value(1)); });
  table.add("__in__(Any item, Any a)", [](In in) { return contains(in.value(1), in.value(0)); });
  table.add("__notin__(Any item, Any a)",
            [](In in) { return !contains(in.value(1), in.value(0)); });
}

}  // namespace emmex::torchscript

// Writes the pickles of a TorchScript archive.

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "base/nesting.h"
#include "interop/torchscript/archive/pickle.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/syntax/printer.h"
#include "io/formats/binary.h"

namespace emmex::torchscript {
namespace {

// The alternative of a Union or Optional that the value has.
Type refined(const Type& type, const IValue& value) {
  if (type.name == "Any") return type_of(value);
  if (type.name != "Optional" && type.name != "Union") return type;
  const auto found = std::ranges::find_if(
      type.arguments, [&](const Type& choice) { return is_instance(value, choice); });
  return found == type.arguments.end() ? type_of(value) : refined(*found, value);
}

class Writer {
 public:
  explicit Writer(ClassNames& names) : names_(names) {}

  Pickled whole(const IValue& value) {
    put(Opcode::kProtocol);
    formats::append_number<std::uint8_t>(out_.pickle, 2);
    write(value, {"Any"});
    put(Opcode::kStop);
    return std::move(out_);
  }

 private:
  void put(Opcode code) { formats::append_number(out_.pickle, code); }

  void integer(std::int64_t number) {
    if (std::in_range<std::int32_t>(number)) {
      put(Opcode::kInt4);
      return formats::append_number(out_.pickle, static_cast<std::int32_t>(number));
    }
    put(Opcode::kLong);
    formats::append_number<std::uint8_t>(out_.pickle, sizeof(number));
    formats::append_number(out_.pickle, number);
  }

  void string(std::string_view bytes) {
    put(Opcode::kString);
    formats::append_number(out_.pickle, static_cast<std::uint32_t>(bytes.size()));
    formats::append_text(out_.pickle, bytes);
  }

  void global(std::string name) {
    name[name.rfind('.')] = '\n';
    put(Opcode::kGlobal);
    formats::append_text(out_.pickle, name + "\n");
  }

  void tuple(FunctionRef<void()> write_items) {
    put(Opcode::kMark);
    write_items();
    put(Opcode::kTuple);
  }

  void call(const std::string& name, FunctionRef<void()> write_arguments) {
    global(name);
    tuple(write_arguments);
    put(Opcode::kReduce);
  }

  void write(const IValue& value, const Type& type, bool is_parameter = false) {
    const Nesting nesting("a value is");
    const auto* const array = value.get<NDArray>();
    const void* const identity = array != nullptr ? &array->state() : value.identity();
    if (identity == nullptr) return write_plain(value);
    auto known = memo_.find(identity);
    const bool is_new = known == memo_.end();
    if (is_new) {
      array != nullptr ? write_tensor(*array, is_parameter)
                       : write_container(value, refined(type, value));
      known = memo_.emplace(identity, memo_.size()).first;
    }
    put(is_new ? Opcode::kPut4 : Opcode::kGet4);
    formats::append_number(out_.pickle, known->second);
  }

  void write_plain(const IValue& value) {
    if (value.is_none()) return put(Opcode::kNone);
    if (value.is<bool>()) return put(value.integer() != 0 ? Opcode::kTrue : Opcode::kFalse);
    if (value.is<std::int64_t>()) return integer(value.integer());
    if (value.is<std::string>()) return string(value.string());
    if (value.is<Context>()) return call("torch.device", [&] { string(str(value)); });
    put(Opcode::kFloat);
    formats::append_number(out_.pickle,
                           __builtin_bswap64(std::bit_cast<std::uint64_t>(value.real())));
  }

  void write_tensor(const NDArray& array, bool is_parameter) {
    const Shape& shape = array.shape();
    call("torch._utils._rebuild_tensor_v2", [&] {
      tuple([&] {
        string("storage");
        global(text("torch.{}", storage_name_of(array.dtype())));
        string(std::to_string(out_.storages.size()));
        string("cpu");
        integer(array.size());
      });
      put(Opcode::kPersistentId);
      integer(0);
      tuple([&] {
        std::ranges::for_each(shape, [&](std::int64_t dimension) { integer(dimension); });
      });
      tuple([&] {
        for (int axis = 1; axis <= shape.rank(); ++axis)
          integer(shape.axes(axis, shape.rank()).size());
      });
      write_plain(is_parameter && is_floating(array.dtype()));
      call("collections.OrderedDict", [] {});
    });
    out_.storages.push_back(array);
  }

  void write_container(const IValue& value, const Type& type) {
    if (value.is<ObjectPointer>()) return write_object(value.object());
    if (const auto* const found = value.get<TuplePointer>()) return write_tuple(**found, type);
    const auto* const dict = value.get<DictPointer>();
    call("torch.jit._pickle.restore_type_tag", [&] {
      put(dict != nullptr ? Opcode::kEmptyDict : Opcode::kEmptyList);
      put(Opcode::kMark);
      std::size_t next = 0;
      for_each_part(value, [&](const IValue& item) {
        if (dict != nullptr) write_plain((*dict)->keys()[next++]);
        write(item, type.arguments.empty() ? Type{"Any"} : type.arguments.back());
      });
      put(dict != nullptr ? Opcode::kSetItems : Opcode::kAppends);
      string(to_string(
          renamed(type, [&](const std::string& name) { return names_.name_of(library_, name); })));
    });
  }

  void write_tuple(const Tuple& value, Type type) {
    const Class* const named = value.named.get();
    if (named != nullptr && named->kind == Class::Kind::kEnum) {
      global(names_.name_of(named->library, named->name));
      write_plain(value.items[1]);
      return put(Opcode::kReduce);
    }
    if (named != nullptr) {
      type.arguments.clear();
      for (const Field& field : named->fields) type.arguments.push_back(field.type);
    }
    type.arguments.resize(value.items.size(), {"Any"});
    tuple([&] {
      for (std::size_t i = 0; i < value.items.size(); ++i) write(value.items[i], type.arguments[i]);
    });
  }

  void write_object(Object& object) {
    const Library* const outer =
        std::exchange(library_, object.declared ? object.declared->library : nullptr);
    global(names_.name_of(object));
    for (const Opcode code :
         {Opcode::kEmptyTuple, Opcode::kNewObject, Opcode::kEmptyDict, Opcode::kMark})
      put(code);
    for (const Member& member : object.members) {
      string(member.name);
      write(member.value, member.type.value_or(Type{"Any"}), member.role == Role::kParameter);
    }
    put(Opcode::kSetItems);
    put(Opcode::kBuild);
    library_ = outer;
  }

  ClassNames& names_;
  /// What declared the object that is being written.
  const Library* library_ = nullptr;
  Pickled out_;
  std::unordered_map<const void*, std::uint32_t> memo_;
};

}  // namespace

Pickled write_pickle(const IValue& value, ClassNames& names) { return Writer(names).whole(value); }

}  // namespace emmex::torchscript

// Reads the pickles of a TorchScript archive, without running any code.

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "base/nesting.h"
#include "interop/torchscript/archive/pickle.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/operators/dtypes.h"
#include "io/formats/binary.h"

namespace emmex::torchscript {
namespace {

// Containers may hold each other many times over, and every later walk visits each occurrence.
constexpr std::size_t kPartsForEachByte = 64;
// Two bytes can recall a long string, or make an object of a large class, and each is then copied.
constexpr std::size_t kCopiedBytesForEachByte = 256;
constexpr std::size_t kSpareCopiedBytes = std::size_t{64} << 20;

bool is_type_tag(std::string_view name) {
  return name == "torch.jit._pickle.restore_type_tag" ||
         (name.starts_with("torch.jit._pickle.build_") && name.ends_with("list"));
}

// A global other than a class of the library stands on the stack as a function without a body.
std::string_view name_of_global(const IValue& value) {
  const auto* const function = value.get<FunctionPointer>();
  return function != nullptr ? std::string_view((*function)->name) : "";
}

const IValues& items_in(const IValue& value, std::size_t least) {
  if (value.items() == nullptr || value.items()->size() < least)
    fail("expected a tuple of {} or more items, but got {}", least, kind_of(value));
  return *value.items();
}

Shape shape_in(const IValue& value) {
  if (items_in(value, 0).size() > formats::kMaxRank)
    fail("a tensor has more than {} axes", formats::kMaxRank);
  Shape shape;
  for (const IValue& item : items_in(value, 0)) shape.push_back(item.integer());
  return shape;
}

std::size_t text_bytes_of(const IValue& value) {
  return value.is<std::string>() ? value.string().size() : 0;
}

std::size_t bytes_in(const Type& type) {
  std::size_t size_bytes = sizeof(Type) + type.name.size();
  for (const Type& argument : type.arguments) size_bytes += bytes_in(argument);
  return size_bytes;
}

// What each of its objects copies of a class.
std::size_t bytes_in(const Class& declared) {
  std::size_t size_bytes = declared.name.size() + sizeof(FunctionPointer) * declared.methods.size();
  for (const Field& field : declared.fields) size_bytes += field.name.size() + bytes_in(field.type);
  for (const auto* names : {&declared.parameters, &declared.buffers}) {
    for (const std::string& name : *names) size_bytes += sizeof(std::string) + name.size();
  }
  return size_bytes;
}

std::unordered_map<std::string_view, Role> roles_of(const Class& declared) {
  std::unordered_map<std::string_view, Role> roles;
  for (const std::string& name : declared.parameters) roles.emplace(name, Role::kParameter);
  for (const std::string& name : declared.buffers) roles.emplace(name, Role::kBuffer);
  return roles;
}

class Reader {
 public:
  Reader(ByteView bytes, const Library& library, Storages& storages)
      : in_(bytes),
        library_(library),
        storages_(storages),
        spare_parts_(kPartsForEachByte * bytes.size()),
        spare_copied_bytes_(kSpareCopiedBytes + kCopiedBytesForEachByte * bytes.size()) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // A container that holds itself would never be freed. The result has no such one.
  ~Reader() {
    for (const IValue& value : changeable_) {
      if (!is_whole_ || !reached_.contains(value.identity()))
        for_each_part(value, [](IValue& part) { part = {}; });
    }
  }

  IValue read() {
    for (Opcode code = Opcode::kStop; (code = in_.read<Opcode>("an opcode")) != Opcode::kStop;)
      step(code);
    IValue result = pop();
    check_parts(result);
    fill_objects(result);
    is_whole_ = true;
    return result;
  }

 private:
  /// By the text of their values.
  using EnumMembers = std::unordered_map<std::string, const Field*>;

  void step(Opcode code) {
    using enum Opcode;
    switch (code) {
      case kProtocol:
        if (in_.read<std::uint8_t>("the protocol") != 2)
          in_.reject("only protocol 2 is TorchScript's");
        return;
      case kMark:
        return marks_.push_back(stack_.size());
      case kNone:
        return push({});
      case kTrue:
      case kFalse:
        return push(code == kTrue);
      case kInt1:
        return push(std::int64_t{in_.read<std::uint8_t>("an int")});
      case kInt2:
        return push(std::int64_t{in_.read<std::uint16_t>("an int")});
      case kInt4:
        return push(std::int64_t{in_.read<std::int32_t>("an int")});
      case kLong:
        return push(long_integer());
      case kFloat:
        return push(std::bit_cast<double>(__builtin_bswap64(in_.read<std::uint64_t>("a float"))));
      case kString:
        return push(
            std::string(chars_of(in_.take(in_.read<std::uint32_t>("a length"), "a string"))));
      case kPut1:
        return remember(in_.read<std::uint8_t>("a memo's number"));
      case kPut4:
        return remember(in_.read<std::uint32_t>("a memo's number"));
      case kGet1:
        return recall(in_.read<std::uint8_t>("a memo's number"));
      case kGet4:
        return recall(in_.read<std::uint32_t>("a memo's number"));
      default:
        return build(code);
    }
  }

  void build(Opcode code) {
    using enum Opcode;
    switch (code) {
      case kEmptyList:
        return push(changeable(list_of(IValues())));
      case kEmptyDict:
        return push(changeable(std::make_shared<Dict>()));
      case kEmptyTuple:
        return push(tuple_of({}));
      case kTuple:
        return push(tuple_of(pop_marked()));
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return push(tuple_of(pop(static_cast<int>(code) - static_cast<int>(kTuple1) + 1)));
      case kAppend:
      case kAppends:
        return append(code == kAppend ? pop(1) : pop_marked());
      case kSetItem:
      case kSetItems:
        return set_items(code == kSetItem ? pop(2) : pop_marked());
      case kGlobal:
        return push(global());
      case kPersistentId:  // A storage stays its id until a tensor reads it.
        return;
      case kReduce:
        return push(reduced(pop(2)));
      case kNewObject:
        return push(changeable(new_object(pop(2)[0])));
      case kBuild:
        return note_state(pop());
      default:
        in_.reject(text("TorchScript has no opcode {:#04x}", static_cast<int>(code)));
    }
  }

  void note_copy(std::size_t size_bytes) {
    if (size_bytes > spare_copied_bytes_) fail("it repeats its strings or classes too many times");
    spare_copied_bytes_ -= size_bytes;
  }

  void check_parts(const IValue& value) {
    const Nesting nesting("a value holds itself, or is");
    if (value.is<FunctionPointer>() || value.is<ClassPointer>())
      fail("a class or a function is no value");
    if (spare_parts_-- == 0) fail("its containers hold each other too many times");
    note_copy(text_bytes_of(value));
    if (const auto* const dict = value.get<DictPointer>()) {
      for (const IValue& key : (*dict)->keys()) note_copy(text_bytes_of(key));
    }
    if (value.identity() != nullptr) reached_.insert(value.identity());
    for_each_part(value, [&](const IValue& part) { check_parts(part); });
  }

  IValue changeable(IValue container) { return changeable_.emplace_back(std::move(container)); }

  void push(IValue value) {
    note_copy(text_bytes_of(value));
    stack_.push_back(std::move(value));
  }

  IValues pop(std::size_t count) {
    if (count > stack_.size()) in_.reject("the stack has too few values");
    const auto first = stack_.end() - static_cast<std::ptrdiff_t>(count);
    IValues values(std::make_move_iterator(first), std::make_move_iterator(stack_.end()));
    stack_.erase(first, stack_.end());
    return values;
  }

  IValue pop() { return pop(1)[0]; }

  IValues pop_marked() {
    if (marks_.empty()) in_.reject("there is no mark");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  const IValue& top() {
    if (stack_.empty()) in_.reject("the stack is empty");
    return stack_.back();
  }

  void remember(std::uint32_t number) {
    note_copy(text_bytes_of(top()));
    memo_[number] = top();
  }

  void recall(std::uint32_t number) {
    const auto found = memo_.find(number);
    if (found == memo_.end()) in_.reject(text("there is no memo {}", number));
    push(found->second);
  }

  std::int64_t long_integer() {
    const ByteView bytes = in_.take(in_.read<std::uint8_t>("a length"), "an int");
    if (bytes.size() > sizeof(std::int64_t)) in_.reject("it has more than 64 bits");
    std::int64_t number = !bytes.empty() && bytes.back() >= std::byte{0x80} ? -1 : 0;
    std::memcpy(&number, bytes.data(), bytes.size());
    return number;
  }

  void append(const IValues& items) {
    if (!top().is<ListPointer>()) in_.reject("only a list can be appended to");
    top().items()->insert(top().items()->end(), items.begin(), items.end());
  }

  void set_items(const IValues& items) {
    const auto* const dict = top().get<DictPointer>();
    if (dict == nullptr || items.size() % 2 != 0) in_.reject("this needs a dict, and pairs for it");
    for (std::size_t i = 0; i < items.size(); i += 2) (*dict)->set(items[i], items[i + 1]);
  }

  std::string line() {
    std::string letters;
    for (char letter = 0; (letter = in_.read<char>("a global's name")) != '\n';) letters += letter;
    return letters;
  }

  IValue global() {
    std::string name = line() + ".";
    name += line();
    if (ClassPointer declared = library_.find_class(name)) return declared;
    const bool is_known = is_type_tag(name) || name == "torch._utils._rebuild_tensor_v2" ||
                          name == "torch.device" || name == "collections.OrderedDict" ||
                          storage_dtype(name);
    if (!is_known)
      fail(ErrorKind::kNotImplemented, "the type {} is not supported", string_literal(name));
    return std::make_shared<const Function>(Function{name});
  }

  static std::optional<DType> storage_dtype(std::string_view name) {
    return name.starts_with("torch.") ? dtype_of_storage(name.substr(name.find('.') + 1))
                                      : std::nullopt;
  }

  // Rebuilds (storage, offset, sizes, strides); the storage is ("storage", class, key, device,
  // count).
  NDArray tensor(const IValues& arguments) {
    const IValues& storage = items_in(arguments[0], 3);
    const std::optional<DType> dtype = storage_dtype(name_of_global(storage[1]));
    if (!dtype) in_.reject("a tensor needs a storage");
    note_copy(storage[2].string().size());
    return storages_.array(
        storage[2].string(), *dtype,
        {arguments[1].integer(), shape_in(arguments[2]), shape_in(arguments[3])});
  }

  const EnumMembers& members_of(const Class& declared) {
    const auto [place, is_new] = enums_.try_emplace(&declared);
    if (is_new) {
      for (const Field& member : declared.constants)
        place->second.emplace(repr(member.value->value), &member);
    }
    return place->second;
  }

  // Pickle's REDUCE: `call` has the callable and its arguments.
  IValue reduced(const IValues& call) {
    const std::string_view name = name_of_global(call[0]);
    if (is_type_tag(name)) return items_in(call[1], 1)[0];
    if (name == "torch._utils._rebuild_tensor_v2") return tensor(items_in(call[1], 4));
    if (name == "collections.OrderedDict" && items_in(call[1], 0).empty())
      return changeable(std::make_shared<Dict>());
    if (name == "torch.device") {  // Everything loads onto the CPU, so devices must follow.
      const std::string& device = items_in(call[1], 1)[0].string();
      note_copy(device.size());
      device_named(device);
      return cpu();
    }
    const auto* const declared = call[0].get<ClassPointer>();
    if (declared != nullptr && (*declared)->kind == Class::Kind::kEnum &&
        call[1].identity() == nullptr) {
      const auto found = members_of(**declared).find(repr(call[1]));
      if (found != members_of(**declared).end()) {
        note_copy(found->second->name.size());
        return enum_member(*declared, *found->second);
      }
    }
    in_.reject("this call builds no known value");
  }

  IValue new_object(const IValue& type) {
    const auto* const declared = type.get<ClassPointer>();
    if (declared == nullptr ||
        ((*declared)->kind != Class::Kind::kModule && (*declared)->kind != Class::Kind::kPlain))
      in_.reject("only a class of the archive makes an object");
    note_copy(bytes_in(**declared));
    ObjectPointer object = instance_of(*declared);
    if (object->find_method("__setstate__") != nullptr) {
      fail(ErrorKind::kNotImplemented, "{} needs its __setstate__ to run, and loading runs no code",
           (*declared)->name);
    }
    return object;
  }

  // The dict stays the object's only member until the whole value is known to be finite.
  void note_state(const IValue& state) {
    if (!top().is<ObjectPointer>() || !state.is<DictPointer>() || !top().object().members.empty())
      in_.reject("this needs a new object, and a dict of its members");
    top().object().members.push_back({"", state});
  }

  void fill_objects(const IValue& value) {
    if (value.is<ObjectPointer>() && !filled_.insert(value.identity()).second) return;
    for_each_part(value, [&](const IValue& part) { fill_objects(part); });
    if (!value.is<ObjectPointer>()) return;
    const std::vector<Member> state = std::exchange(value.object().members, {});
    const Dict none;
    fill(value.object(), state.empty() ? none : **state[0].value.get<DictPointer>());
  }

  void fill(Object& object, const Dict& state) const {
    const Class& declared = *object.declared;
    if (!object.is_module) {
      for (const IValue& key : state.keys())
        object.members.push_back({key.string(), state.at(key)});
      return;
    }
    std::unordered_map<std::string_view, Role> roles = roles_of(declared);
    for (const Field& field : declared.fields) {
      try {
        const IValue& value = state.at(field.name);
        const ClassPointer type = library_.find_class(field.type.name);
        const bool is_interface = type != nullptr && type->kind == Class::Kind::kInterface;
        object.members.push_back(
            {field.name, is_interface ? value : conformed(value, field.type, &library_),
             roles.try_emplace(field.name, Role::kAttribute).first->second, field.type});
      } catch (const Error& error) {
        rethrow_at(text("member {} of {}", string_literal(field.name), declared.name), error);
      }
    }
  }

  formats::ByteReader in_;
  const Library& library_;
  Storages& storages_;
  std::size_t spare_parts_;
  std::size_t spare_copied_bytes_;
  IValues stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint32_t, IValue> memo_;
  std::unordered_map<const Class*, EnumMembers> enums_;
  /// Every list, dict and object that was made, and the containers that the result holds.
  IValues changeable_;
  std::unordered_set<const void*> reached_;
  std::unordered_set<const void*> filled_;
  bool is_whole_ = false;
};

}  // namespace

IValue read_pickle(ByteView bytes, const Library& library, Storages& storages) {
  return Reader(bytes, library, storages).read();
}

}  // namespace emmex::torchscript

#pragma once

// The part of Python's pickle format, protocol 2, that TorchScript archives use.

#include "base/function_ref.h"
#include "interop/torchscript/archive/storages.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

enum class Opcode : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kFloat = 'G',
  kInt4 = 'J',
  kInt1 = 'K',
  kInt2 = 'M',
  kNone = 'N',
  kPersistentId = 'Q',
  kReduce = 'R',
  kString = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kGet1 = 'h',
  kGet4 = 'j',
  kPut1 = 'q',
  kPut4 = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kNewObject = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8A,
};

/// Builds plain values, tensors and instances of the library's classes, and runs no code.
IValue read_pickle(ByteView bytes, const Library& library, Storages& storages);

struct Pickled {
  Bytes pickle;
  /// Each array's key is its position.
  std::vector<NDArray> storages;
};

/// The names that classes have in the archive that is being written.
class ClassNames {
 public:
  virtual ~ClassNames() = default;
  virtual std::string name_of(Object& object) = 0;
  /// For a class, function or constant of the library, which may be null. Other names stay.
  virtual std::string name_of(const Library* library, const std::string& name) = 0;
};

Pickled write_pickle(const IValue& value, ClassNames& names);

}  // namespace emmex::torchscript

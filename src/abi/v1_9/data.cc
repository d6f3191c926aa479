#include "emmex/c/v1_9/data.h"

#include <array>

#include "abi/common/errors.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

// They are listed so that a frontend has them, and their users get an error that explains itself.
constexpr std::array kIterators = {"CSVIter",
                                   "ImageDetRecordIter",
                                   "ImageRecordInt8Iter",
                                   "ImageRecordIter",
                                   "ImageRecordIter_v1",
                                   "ImageRecordUInt8Iter",
                                   "ImageRecordUInt8Iter_v1",
                                   "LibSVMIter",
                                   "MNISTIter"};

const char* iterator_name(DataIterCreator creator) {
  return &not_null(static_cast<const char*>(creator), "creator");
}

}  // namespace

int MXListDataIters(uint32_t* out_size, DataIterCreator** out_array) {
  return guard([&] {
    static auto creators = [] {
      std::array<DataIterCreator, kIterators.size()> all{};
      for (std::size_t i = 0; i < all.size(); ++i) all[i] = const_cast<char*>(kIterators[i]);
      return all;
    }();
    not_null(out_size, "out_size") = creators.size();
    not_null(out_array, "out_array") = creators.data();
  });
}

int MXDataIterGetIterInfo(DataIterCreator creator, const char** name, const char** description,
                          uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                          const char*** arg_descriptions) {
  return guard([&] {
    not_null(name, "name") = iterator_name(creator);
    not_null(description, "description") = "Not implemented in Emmex yet.";
    not_null(num_args, "num_args") = 0;
    not_null(arg_names, "arg_names") = nullptr;
    not_null(arg_type_infos, "arg_type_infos") = nullptr;
    not_null(arg_descriptions, "arg_descriptions") = nullptr;
  });
}

int MXDataIterCreateIter(DataIterCreator handle, uint32_t /*num_param*/, const char** /*keys*/,
                         const char** /*vals*/, DataIterHandle* /*out*/) {
  return guard([&] { fail_unimplemented(iterator_name(handle)); });
}

int MXDataIterFree(DataIterHandle) { return unimplemented(__func__, "iterating over data"); }

int MXDataIterNext(DataIterHandle, int*) { return unimplemented(__func__, "iterating over data"); }

int MXDataIterBeforeFirst(DataIterHandle) { return unimplemented(__func__, "iterating over data"); }

int MXDataIterGetData(DataIterHandle, NDArrayHandle*) {
  return unimplemented(__func__, "iterating over data");
}

int MXDataIterGetIndex(DataIterHandle, uint64_t**, uint64_t*) {
  return unimplemented(__func__, "iterating over data");
}

int MXDataIterGetPadNum(DataIterHandle, int*) {
  return unimplemented(__func__, "iterating over data");
}

int MXDataIterGetLabel(DataIterHandle, NDArrayHandle*) {
  return unimplemented(__func__, "iterating over data");
}

int MXRecordIOWriterCreate(const char*, RecordIOHandle*) {
  return unimplemented(__func__, "RecordIO");
}

int MXRecordIOWriterFree(RecordIOHandle) { return unimplemented(__func__, "RecordIO"); }

int MXRecordIOWriterWriteRecord(RecordIOHandle, const char*, size_t) {
  return unimplemented(__func__, "RecordIO");
}

int MXRecordIOWriterTell(RecordIOHandle, size_t*) { return unimplemented(__func__, "RecordIO"); }

int MXRecordIOReaderCreate(const char*, RecordIOHandle*) {
  return unimplemented(__func__, "RecordIO");
}

int MXRecordIOReaderFree(RecordIOHandle) { return unimplemented(__func__, "RecordIO"); }

int MXRecordIOReaderReadRecord(RecordIOHandle, const char**, size_t*) {
  return unimplemented(__func__, "RecordIO");
}

int MXRecordIOReaderSeek(RecordIOHandle, size_t) { return unimplemented(__func__, "RecordIO"); }

int MXRecordIOReaderTell(RecordIOHandle, size_t*) { return unimplemented(__func__, "RecordIO"); }

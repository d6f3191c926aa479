// The C functions for data iterators and RecordIO.

#include "emmex/c/shared/data.h"

#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "c_api/support/iterators.h"
#include "io/formats/recordio.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

struct Reader {
  formats::RecordReader records;
  std::string payload{};
};

const data::SourceKind& kind_of(DataIterCreator creator) {
  return object_of<const data::SourceKind>(creator, "creator");
}

data::Batch& batch_of(DataIterHandle handle) { return object_of<IteratorHandle>(handle).batch(); }

}  // namespace

int MXListDataIters(uint32_t* out_size, DataIterCreator** out_array) {
  return guard([&] {
    static auto creators = map_to_vector(
        iterator_kinds(),
        [](const data::SourceKind* kind) -> void* { return const_cast<data::SourceKind*>(kind); });
    return_items(creators, out_size, out_array);
  });
}

int MXDataIterGetIterInfo(DataIterCreator creator, const char** name, const char** description,
                          uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                          const char*** arg_descriptions) {
  return guard([&] {
    listing_of(kind_of(creator))
        .write({name, description, num_args, arg_names, arg_type_infos, arg_descriptions});
  });
}

int MXDataIterCreateIter(DataIterCreator handle, uint32_t num_param, const char** keys,
                         const char** vals, DataIterHandle* out) {
  return guard([&] {
    return_handle(out, IteratorHandle::create(kind_of(handle), attrs_of(num_param, keys, vals)));
  });
}

int MXDataIterFree(DataIterHandle handle) {
  return guard([&] { delete static_cast<IteratorHandle*>(handle); });
}

int MXDataIterNext(DataIterHandle handle, int* out) {
  return guard([&] {
    int& result = not_null(out, "out");
    result = object_of<IteratorHandle>(handle).advance() ? 1 : 0;
  });
}

int MXDataIterBeforeFirst(DataIterHandle handle) {
  return guard([&] { object_of<IteratorHandle>(handle).reset(); });
}

int MXDataIterGetData(DataIterHandle handle, NDArrayHandle* out) {
  return guard([&] { return_handle(out, batch_of(handle).data[0]); });
}

int MXDataIterGetIndex(DataIterHandle handle, uint64_t** out_index, uint64_t* out_size) {
  return guard([&] {
    not_null(out_index, "out_index") = batch_of(handle).indices.data();
    not_null(out_size, "out_size") = batch_of(handle).indices.size();
  });
}

int MXDataIterGetPadNum(DataIterHandle handle, int* pad) {
  return guard([&] { not_null(pad, "pad") = static_cast<int>(batch_of(handle).pad); });
}

int MXDataIterGetLabel(DataIterHandle handle, NDArrayHandle* out) {
  return guard([&] {
    const std::vector<NDArray>& labels = batch_of(handle).labels;
    return_handle(out, labels.empty() ? NDArray::empty({0}) : labels[0]);
  });
}

int MXRecordIOWriterCreate(const char* uri, RecordIOHandle* out) {
  return guard([&] {
    not_null(out, "out");
    return_handle(out, formats::RecordWriter(path_of(uri)));
  });
}

int MXRecordIOWriterFree(RecordIOHandle handle) {
  return guard([&] {
    auto* const writer = static_cast<formats::RecordWriter*>(handle);
    // Python frees a handle again if this fails, so the handle outlives an error.
    if (writer != nullptr) writer->close();
    delete writer;
  });
}

int MXRecordIOWriterWriteRecord(RecordIOHandle handle, const char* buf, size_t size) {
  return guard([&] {
    const std::span payload = list_of(buf, size, "buf");
    object_of<formats::RecordWriter>(handle).write({payload.data(), payload.size()});
  });
}

int MXRecordIOWriterTell(RecordIOHandle handle, size_t* pos) {
  return guard([&] { not_null(pos, "pos") = object_of<formats::RecordWriter>(handle).tell(); });
}

int MXRecordIOReaderCreate(const char* uri, RecordIOHandle* out) {
  return guard([&] { return_handle(out, Reader{formats::RecordReader(path_of(uri))}); });
}

int MXRecordIOReaderFree(RecordIOHandle handle) {
  return guard([&] { delete static_cast<Reader*>(handle); });
}

int MXRecordIOReaderReadRecord(RecordIOHandle handle, const char** buf, size_t* size) {
  return guard([&] {
    const char*& bytes = not_null(buf, "buf");
    size_t& count = not_null(size, "size");
    auto& [records, payload] = object_of<Reader>(handle);
    const bool is_there = records.read(payload);
    bytes = is_there ? payload.data() : nullptr;
    count = is_there ? payload.size() : 0;
  });
}

int MXRecordIOReaderSeek(RecordIOHandle handle, size_t pos) {
  return guard([&] { object_of<Reader>(handle).records.seek(pos); });
}

int MXRecordIOReaderTell(RecordIOHandle handle, size_t* pos) {
  return guard([&] { not_null(pos, "pos") = object_of<Reader>(handle).records.tell(); });
}

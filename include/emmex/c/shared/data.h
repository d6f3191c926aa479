#pragma once

// Data iterators and RecordIO.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// MXNet's iterators. A parameter that one of them doesn't know is reported on stderr.
int MXListDataIters(uint32_t* out_size, DataIterCreator** out_array);
int MXDataIterGetIterInfo(DataIterCreator creator, const char** name, const char** description,
                          uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                          const char*** arg_descriptions);
int MXDataIterCreateIter(DataIterCreator handle, uint32_t num_param, const char** keys,
                         const char** vals, DataIterHandle* out);
int MXDataIterFree(DataIterHandle handle);
/// Outputs 0 at the end of a pass.
int MXDataIterNext(DataIterHandle handle, int* out);
int MXDataIterBeforeFirst(DataIterHandle handle);
int MXDataIterGetData(DataIterHandle handle, NDArrayHandle* out);
int MXDataIterGetIndex(DataIterHandle handle, uint64_t** out_index, uint64_t* out_size);
int MXDataIterGetPadNum(DataIterHandle handle, int* pad);
int MXDataIterGetLabel(DataIterHandle handle, NDArrayHandle* out);

int MXRecordIOWriterCreate(const char* uri, RecordIOHandle* out);
int MXRecordIOWriterFree(RecordIOHandle handle);
int MXRecordIOWriterWriteRecord(RecordIOHandle handle, const char* buf, size_t size);
int MXRecordIOWriterTell(RecordIOHandle handle, size_t* pos);
int MXRecordIOReaderCreate(const char* uri, RecordIOHandle* out);
int MXRecordIOReaderFree(RecordIOHandle handle);
/// Outputs a null buffer at the end of the file. A buffer lasts until the next read.
int MXRecordIOReaderReadRecord(RecordIOHandle handle, const char** buf, size_t* size);
int MXRecordIOReaderSeek(RecordIOHandle handle, size_t pos);
int MXRecordIOReaderTell(RecordIOHandle handle, size_t* pos);

#ifdef __cplusplus
}
#endif

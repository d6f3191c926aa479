"""Iterators, RecordIO, data sets and batchify functions."""

import ctypes
from pathlib import Path

import pytest
from api import ApiError, only, pairs, texts


def creator(listing, describe, name):
    count, creators = listing()
    return next(each for each in creators[:count] if describe(each)[0] == name)


def iterator(api, name, **params):
    made = creator(api.MXListDataIters, api.MXDataIterGetIterInfo, name)
    return api.MXDataIterCreateIter(made, *pairs(params))


def check_iterators(api):
    Path("x.csv").write_text("1,2\n3,4\n5,6\n")
    Path("y.csv").write_text("7\n8\n9\n")
    rows = iterator(api, "CSVIter", data_csv="x.csv", data_shape=2, label_csv="y.csv", batch_size=2)
    assert api.MXDataIterNext(rows) == 1
    assert api.values(api.MXDataIterGetData(rows)) == [[1, 2], [3, 4]]
    assert api.numpy(api.MXDataIterGetLabel(rows)).ravel().tolist() == [7, 8]
    indices, count = api.MXDataIterGetIndex(rows)
    assert indices[:count] == [0, 1]
    assert (api.MXDataIterNext(rows), api.MXDataIterGetPadNum(rows)) == (1, 1)
    assert api.MXDataIterNext(rows) == 0
    api.MXDataIterBeforeFirst(rows)
    assert api.MXDataIterNext(rows) == 1
    api.MXDataIterFree(rows)


def check_records(api):
    writer = api.MXRecordIOWriterCreate("file.rec")
    api.MXRecordIOWriterWriteRecord(writer, "first", 5)
    second = api.MXRecordIOWriterTell(writer)
    api.MXRecordIOWriterWriteRecord(writer, "second", 6)
    api.MXRecordIOWriterFree(writer)
    reader, record = api.MXRecordIOReaderCreate("file.rec"), ctypes.c_char_p()
    api.MXRecordIOReaderSeek(reader, second)
    size = api.MXRecordIOReaderReadRecord(reader, ctypes.byref(record))
    assert (second, ctypes.string_at(record, size)) == (16, b"second")
    if api.version != "0.9":
        assert api.MXRecordIOReaderTell(reader) == 32
    assert api.MXRecordIOReaderReadRecord(reader) == (None, 0)
    api.MXRecordIOReaderFree(reader)


def dataset(api, name, **params):
    made = creator(api.MXListDatasets, api.MXDatasetGetDatasetInfo, name)
    return api.MXDatasetCreateDataset(made, *pairs(params))


def batchify(api, name, **params):
    made = creator(api.MXListBatchifyFunctions, api.MXBatchifyFunctionGetFunctionInfo, name)
    return api.MXBatchifyFunctionCreateFunction(made, *pairs(params))


def arrays(api, count, handles):
    return [api.values(handle) for handle in handles[:count]]


def numbers_and_squares(api):
    numbers = dataset(api, "NDArrayDataset", arr=api.array([[1], [2], [3], [4], [5]]))
    group = dataset(api, "GroupDataset", datasets=[numbers, numbers])
    api.MXDatasetFree(numbers)
    square = api.node("square", api.MXSymbolCreateVariable("x"))
    function = api.MXCreateCachedOp(square, 0, None, None, ..., False)
    change = {"cached_op": function, "transform_indices": [1], "scalar_outputs": [0]}
    return dataset(api, "LazyTransformDataset", dataset=group, **change)


@only("2.0")
def check_datasets(api):
    chosen = dataset(api, "IndexedDataset", base=numbers_and_squares(api), indices=[4, 2])
    assert api.MXDatasetGetLen(chosen) == 2
    assert arrays(api, *api.MXDatasetGetItems(chosen, 1)) == [[3], [9]]
    with pytest.raises(ApiError, match="IndexError: index 2 is out of range"):
        api.MXDatasetGetItems(chosen, 2)
    with pytest.raises(ApiError, match="NDArrayDataset: it has no parameter 'array'"):
        dataset(api, "NDArrayDataset", array=0)
    made = creator(api.MXListDatasets, api.MXDatasetGetDatasetInfo, "RecordFileDataset")
    assert texts(*api.MXDatasetGetDatasetInfo(made)[2:4]) == ["rec_file", "idx_file"]


@only("2.0")
def check_batchify_functions(api):
    parts = [batchify(api, "PadBatchify", pad_val=-1), batchify(api, "StackBatchify")]
    group = batchify(api, "GroupBatchify", functions=parts)
    fields = [api.array(values) for values in ([1], [5], [2, 3], [6])]
    batch = api.MXBatchifyFunctionInvoke(group, 2, 2, fields)
    api.MXBatchifyFunctionFree(group)
    assert arrays(api, 2, batch) == [[[1, -1], [2, 3]], [[5], [6]]]
    with pytest.raises(ApiError, match="cannot be in one batch"):
        api.MXBatchifyFunctionInvoke(parts[1], 2, 2, fields)


@only("2.0")
def check_the_loader(api):
    def one_pass(sampler):
        parts = {"dataset": numbers_and_squares(api), "batchify_fn": batchify(api, "StackBatchify")}
        loader, batches = iterator(api, "ThreadedDataLoader", sampler=sampler, **parts), []
        while api.MXDataIterNext(loader):
            batches.append(arrays(api, *api.MXDataIterGetItems(loader)))
        assert api.MXDataIterGetLenHint(loader) == len(batches)
        return batches

    batches = one_pass(iterator(api, "SequentialSampler", length=3, start=2, batch_size=2))
    assert batches == [[[[3], [4]], [[9], [16]]], [[[5]], [[25]]]]
    batches = one_pass(iterator(api, "RandomSampler", length=5, batch_size=2, last_batch="discard"))
    assert len({row[0] for numbers, _ in batches for row in numbers}) == 4

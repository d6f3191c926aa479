"""Iterators and RecordIO give what stock's give."""

import ctypes
import gzip
import io
import os
import struct
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from PIL import Image

MAGIC = struct.pack("<I", 0xCED7230A)


def picture(seed, height, width, channels=3):
    generator = np.random.RandomState(seed)
    coarse = generator.randint(30, 226, (5, 6, channels), np.uint8)
    planes = [Image.fromarray(coarse[..., c]).resize((width, height), 3) for c in range(channels)]
    return np.dstack(planes)


def encoded(image, form="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def write_images(label_of=float, form="JPEG", channels=3):
    records = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
    for i in range(11):
        image = Image.fromarray(picture(i, 30 + 5 * i, 70 - 3 * i, channels))
        header = (0, label_of(i), 10 + i, 0)
        records.write_idx(i, mx.recordio.pack(header, encoded(image, form)))
    records.close()


def passes(iterator, count=2):
    """Copies of the batches, since stock reuses their arrays."""
    batches = []
    for _ in range(count):
        batches += [(b.data[0].asnumpy(), b.label[0].asnumpy(), b.pad) for b in iterator]
        iterator.reset()
    return batches


def require_close(results, levels):
    assert len(results.emmex) == len(results.stock) > 0
    for ours, theirs in zip(results.emmex, results.stock):
        assert (ours[0].dtype, ours[2]) == (theirs[0].dtype, theirs[2])
        np.testing.assert_allclose(ours[0].astype(float), theirs[0], rtol=0, atol=levels)
        np.testing.assert_allclose(ours[1], theirs[1], rtol=0, atol=1e-6)


def test_records_are_the_same_bytes(same):
    payloads = [b"", b"a", MAGIC, MAGIC * 3, b"x" + MAGIC, b"abcd" + MAGIC + b"ef", b"abcd" * 9]

    def round_trip():
        writer = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
        for key, payload in enumerate(payloads):
            writer.write_idx(key, payload)
        writer.close()
        reader = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "r")
        read = [reader.read_idx(key) for key in reversed(range(1, len(payloads)))]
        return Path("a.rec").read_bytes(), Path("a.idx").read_text(), read[::-1]

    assert same(round_trip)[2] == payloads[1:]


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_csv(same, dtype):
    def read():
        values = np.random.RandomState(0).standard_normal((10, 6)) * 100
        np.savetxt("x.csv", values, "%.4f" if dtype == "float32" else "%d", ",")
        np.savetxt("y.csv", np.arange(10), "%d")
        options = {"data_shape": (2, 3), "batch_size": 4, "dtype": dtype}
        return passes(mx.io.CSVIter(data_csv="x.csv", label_csv="y.csv", **options), 3)

    same(read, rtol=1e-6)


@pytest.mark.parametrize("part", [{}, *({"num_parts": 3, "part_index": i} for i in range(3))])
def test_libsvm(same, part):
    def read():
        rows = (f"{i - 3} {i % 4}:0.5 {4 + i % 3}:{i}\n" if i % 5 else "1\n" for i in range(20))
        Path("x.svm").write_text("".join(rows))
        return passes(mx.io.LibSVMIter(data_libsvm="x.svm", data_shape=(7,), batch_size=3, **part))

    same(read)


@pytest.mark.parametrize("options", [{}, {"flat": True}, {"num_parts": 2, "part_index": 1}])
def test_mnist(both, options):
    def read():
        pixels = np.random.RandomState(0).bytes(21 * 6)
        images = struct.pack(">4I", 0x803, 21, 2, 3) + pixels
        Path("images").write_bytes(images)
        Path("labels").write_bytes(struct.pack(">2I", 0x801, 21) + bytes(range(21)))
        files = {"image": "images", "label": "labels"}
        return passes(mx.io.MNISTIter(**files, batch_size=4, shuffle=False, **options))

    require_close(both(read), 0)


def test_gzipped_mnist(emmex):
    def read():
        Path("i.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 1, 1, 2) + b"\x40\x80"))
        Path("l.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 1) + b"\x07"))
        return passes(mx.io.MNISTIter(image="i.gz", label="l.gz", batch_size=1, flat=True), 1)

    ((data, label, _),) = emmex(read)
    assert (data.tolist(), label.tolist()) == ([[0.25, 0.5]], [7])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ImageRecordIter", {}),
        ("ImageRecordIter", {"data_shape": (1, 24, 28)}),
        ("ImageRecordIter", {"data_shape": (3, 48, 60)}),
        *(("ImageRecordIter", {"resize": 33, "inter_method": i}) for i in (0, 1, 2, 3, 4, 9)),
        ("ImageRecordIter", {"mirror": True, "mean_r": 120, "std_g": 2, "scale": 0.5}),
        ("ImageRecordIter", {"pad": 9, "fill_value": 3, "data_shape": (3, 48, 48)}),
        ("ImageRecordIter", {"rotate": 30}),
        ("ImageRecordIter", {"min_random_scale": 1.5, "max_random_scale": 1.5}),
        ("ImageRecordIter", {"min_crop_size": 20, "max_crop_size": 20}),
        ("ImageRecordIter", {"mean_img": "mean.bin"}),
        ("ImageRecordIter", {"num_parts": 2, "part_index": 1}),
        ("ImageRecordIter", {"num_parts": 2, "part_index": 1, "path_imgidx": "a.idx"}),
        ("ImageRecordIter_v1", {"mean_b": 9}),
        ("ImageRecordUInt8Iter", {}),
        ("ImageRecordUInt8Iter_v1", {}),
        ("ImageRecordInt8Iter", {"mean_r": 100.4, "mean_g": 128}),
    ],
)
def test_image_records(both, name, options):
    def read():
        write_images()
        # With more threads, stock's order depends on their timing.
        given = {"data_shape": (3, 24, 28), "batch_size": 4, "preprocess_threads": 1, **options}
        return passes(getattr(mx.io, name)(path_imgrec="a.rec", **given))

    require_close(both(read), 2)


def test_alpha_and_labels_from_a_list(both):
    def read():
        write_images(form="PNG", channels=4)
        Path("a.lst").write_text("".join(f"{10 + i}\t{i}\t0.5\t{i}.png\n" for i in range(11)))
        files = {"path_imgrec": "a.rec", "path_imglist": "a.lst", "preprocess_threads": 1}
        return passes(
            mx.io.ImageRecordIter(**files, label_width=2, data_shape=(4, 9, 9), batch_size=4)
        )

    require_close(both(read), 0)


@pytest.mark.parametrize(
    "options", [{}, {"rand_mirror_prob": 1, "label_pad_width": 30}, {"mean_r": 99, "std_r": 2}]
)
def test_detection_records(both, options):
    def read():
        write_images(lambda i: [2, 5, *[i, 0.1, 0.2, 0.5, 0.9] * (1 + i % 3)])
        given = {"data_shape": (3, 24, 28), "batch_size": 4, "preprocess_threads": 1, **options}
        return passes(mx.io.ImageDetRecordIter(path_imgrec="a.rec", **given))

    require_close(both(read), 2)


def test_exactly_the_images_that_stock_turns_are_turned(same):
    def segment(marker, content):
        return bytes([0xFF, marker]) + struct.pack(">H", len(content) + 2) + content

    image, exif = Image.fromarray(picture(0, 20, 20)), Image.Exif()
    exif[0x0112] = 6
    turn, xmp = segment(0xE1, exif.tobytes()), segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
    jpeg = encoded(image)
    files = [
        jpeg[:2] + front + jpeg[2:] for front in (turn, xmp + turn, segment(0xFE, b"a") + turn)
    ]
    files += [encoded(image, exif=exif, progressive=choice) for choice in (False, True)]
    files += [encoded(image, "PNG", exif=exif)]
    files += [encoded(image, "TIFF", tiffinfo={0x0112: value}) for value in range(1, 9)]

    def decode():
        records = mx.recordio.MXRecordIO("a.rec", "w")
        for file in files:
            records.write(mx.recordio.pack((0, 0, 0, 0), file))
        records.close()
        given = {"data_shape": (3, 20, 20), "batch_size": len(files), "preprocess_threads": 1}
        batch = mx.io.ImageRecordIter(path_imgrec="a.rec", **given).next().data
        return batch, [mx.image.imdecode(file, flag=flag) for file in files for flag in (1, 129)]

    same(decode)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize(
    ("mode", "form", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("L", "JPEG", {}),
        ("CMYK", "JPEG", {}),
        ("RGBA", "PNG", {}),
        ("P", "PNG", {}),
        ("I;16", "PNG", {}),
        *((mode, "BMP", {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
        *((mode, "TIFF", {}) for mode in ("1", "L", "P", "RGB", "RGBA", "CMYK", "I;16")),
        ("RGB", "TIFF", {"compression": "tiff_lzw"}),
    ],
)
def test_imdecode(both, mode, form, options, flag):
    pixels = picture(0, 20, 30)
    image = Image.fromarray(pixels[..., 0] * np.uint16(257) if mode == "I;16" else pixels)
    file = encoded(image.convert(mode), form, **options)

    def decode():
        Path("image").write_bytes(file)
        return [mx.image.imdecode(file, flag=flag), mx.image.imread("image", flag, to_rgb=False)]

    for theirs, ours in zip(*both(decode)):
        np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=0)


def test_a_jpeg_needs_no_end_marker(both):
    file = encoded(Image.fromarray(picture(0, 20, 30)))
    wanted = both.stock(lambda: mx.image.imdecode(file))
    np.testing.assert_array_equal(both.emmex(lambda: mx.image.imdecode(file[:-2])), wanted)


@pytest.mark.parametrize(
    ("form", "channels", "options"),
    [
        ("WEBP", 4, {"lossless": False}),
        ("WEBP", 4, {"lossless": True}),
        ("TIFF", 3, {"compression": "tiff_deflate"}),
        ("TIFF", 3, {"compression": "jpeg"}),
    ],
)
def test_what_stocks_wheel_lacks_is_decoded_as_by_pillow(emmex, form, channels, options):
    file = encoded(Image.fromarray(picture(0, 20, 30, channels)), form, **options)
    wanted = np.array(Image.open(io.BytesIO(file)))[..., :3]
    np.testing.assert_array_equal(emmex(lambda: mx.image.imdecode(file)), wanted)


@pytest.mark.parametrize("method", range(5))
def test_resizing_where_one_axis_grows_and_the_other_shrinks(both, method):
    def resize():
        noise = np.random.RandomState(0).randint(0, 256, (21, 35, 3), np.uint8)
        records = mx.recordio.MXRecordIO("a.rec", "w")
        label = [2, 5, 0, 0.1, 0.1, 0.9, 0.9]
        records.write(mx.recordio.pack((0, label, 0, 0), encoded(Image.fromarray(noise), "PNG")))
        records.close()
        results = []
        for height, width in (49, 8), (6, 77), (21, 50), (33, 35):
            given = {"data_shape": (3, height, width), "batch_size": 1, "inter_method": method}
            results += mx.io.ImageDetRecordIter(path_imgrec="a.rec", **given).next().data
            image = mx.nd.array(noise, dtype="uint8")
            results += [mx.image.imresize(image, width, height, method)]
            results += [mx.nd.image.resize(image, (width, height), interp=method)]
        return results

    # OpenCV rounds its weights to 11 bits, and between its two passes.
    for theirs, ours in zip(*both(resize)):
        np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=1)


def test_a_parameter_that_is_nearly_a_known_one_is_refused(emmex):
    def create():
        write_images()
        given = {"path_imgrec": "a.rec", "data_shape": (3, 8, 8), "batch_size": 5}
        mx.io.ImageRecordIter(**given, and_mirror=False, nthread=4)
        typos = ({"shufle": True}, {"random_crop": 1}, {"Resize": 9}, {"sede": "x"})
        return [raised(mx.io.ImageRecordIter, **given, **typo).message for typo in typos]

    for message, meant in zip(emmex(create), ("shuffle", "rand_crop", "resize", "seed")):
        assert f"did you mean {meant}?" in message


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("os.kill(os.getpid(), 9)", "old"),
        ("records.close(); os.kill(os.getpid(), 9)", "new"),
        ("os.fork() or (records.close(), os._exit(0)); os.wait(); os._exit(0)", "old"),
        ("mx.recordio.MXRecordIO('a.rec', 'r'); os._exit(0)", "new"),
        ("ctypes.CDLL(None).exit(0)", "new"),
    ],
)
def test_rewritten_records_are_the_old_or_the_new(emmex, ending, kept):
    def rewrite():
        records = mx.recordio.MXRecordIO("a.rec", "w")
        records.write(b"old")
        records.close()
        if os.fork() == 0:
            records = mx.recordio.MXRecordIO("a.rec", "w")
            records.write(b"new")
            exec(ending)
        os.wait()
        return mx.recordio.MXRecordIO("a.rec", "r").read().decode(), os.listdir()

    assert emmex(rewrite) == (kept, ["a.rec"])


@pytest.mark.parametrize(("closes", "kept"), [(False, {1: b"old"}), (True, {2: b"new", 3: b"new"})])
def test_a_rewritten_index_stays_with_its_records(emmex, closes, kept):
    def rewrite():
        def writer(keys, content):
            records = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
            for key in keys:
                records.write_idx(key, content)
            return records

        writer([1], b"old").close()
        if os.fork() == 0:
            records = writer([2, 3], b"new")
            if closes:
                records.close()
            os.kill(os.getpid(), 9)
        os.wait()
        records = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "r")
        return {key: records.read_idx(key) for key in records.keys}, sorted(os.listdir())

    assert emmex(rewrite) == (kept, ["a.idx", "a.rec"])


def test_a_read_only_file_stays(emmex):
    def save():
        Path("kept").write_text("mine")
        Path("kept").chmod(0o444)
        errors = (
            raised(mx.nd.save, "kept", [mx.nd.ones(1)]),
            raised(mx.sym.var("x").save, "kept"),
            raised(mx.recordio.MXRecordIO, "kept", "w"),
        )
        return ["it is read-only" in error.message for error in errors], Path("kept").read_text()

    assert emmex(save) == ([True] * 3, "mine")


def listed_types():
    library, count = mx.base._LIB, ctypes.c_uint()
    creators = ctypes.POINTER(ctypes.c_void_p)()
    library.MXListDataIters(ctypes.byref(count), ctypes.byref(creators))
    types = {}
    for creator in creators[: count.value]:
        name, doc = ctypes.c_char_p(), ctypes.c_char_p()
        lists = [ctypes.POINTER(ctypes.c_char_p)() for _ in range(3)]
        results = map(ctypes.byref, (name, doc, count, *lists))
        library.MXDataIterGetIterInfo(ctypes.c_void_p(creator), *results)
        for i in range(count.value):
            types[name.value, lists[0][i]] = lists[1][i].partition(b"default=")[0]
    return types


def test_every_parameter_is_listed_with_its_type(both):
    stock, emmex = both(listed_types)
    assert {key: emmex.get(key) for key in stock} == stock


def test_a_corrupt_image_is_named_or_skipped(emmex):
    def read():
        write_images()
        third = int(Path("a.idx").read_text().split()[5])
        content = bytearray(Path("a.rec").read_bytes())
        content[third + 32] = 0
        Path("a.rec").write_bytes(content)
        given = {"path_imgrec": "a.rec", "data_shape": (3, 8, 8), "batch_size": 5}
        ids = [batch.index.tolist() for batch in mx.io.ImageRecordIter(**given, skip_corrupt=True)]
        return third, raised(mx.io.ImageRecordIter, **given).message, ids

    third, message, ids = emmex(read)
    assert f"a.rec: the record at byte {third}: this is no JPEG" in message
    assert ids == [[10, 11, 13, 14, 15], [16, 17, 18, 19, 20]]


@pytest.mark.parametrize("options", [{"random_resized_crop": True}, {"resize": 40}])
def test_a_jpeg_decoded_in_part_shows_what_a_png_does(emmex, options):
    def read(form):
        records = mx.recordio.MXRecordIO("a.rec", "w")
        down, across = np.mgrid[:333, :451]
        ramps = np.dstack([across * 0.5, down * 0.7, 200 - down * 0.3]).astype(np.uint8)
        records.write(mx.recordio.pack((0, 0, 0, 0), encoded(Image.fromarray(ramps), form)))
        records.close()
        given = {"path_imgrec": "a.rec", "data_shape": (3, 32, 32), "batch_size": 24, **options}
        return mx.io.ImageRecordIter(**given, min_random_area=0.001, fast_decode=True).next().data

    # A pixel at an eighth of the scale spans 5.6 levels of the steepest ramp.
    np.testing.assert_allclose(emmex(read, "JPEG"), emmex(read, "PNG"), rtol=0, atol=12)

"""What archives can hold, in both directions, and those that must be refused."""

import enum
import pickle
import zipfile
from typing import Final, NamedTuple, Optional

import pytest
import torch
from running import RefusedError, assert_same, run, saved
from torch import nn


class Pair(NamedTuple):
    scores: torch.Tensor
    count: int


class Mode(enum.Enum):
    DOUBLE = "double"
    HALVE = "halve"


class Counter:
    def __init__(self, start: int):
        self.value = start

    def next(self) -> int:
        self.value += 1
        return self.value


def scaled(x: torch.Tensor, mode: Mode) -> torch.Tensor:
    return x * 2 if mode == Mode.DOUBLE else x / 2


class Everything(nn.Module):
    width: Final[int]
    missing: Optional[torch.Tensor]
    pair: Pair
    nothing: list[int]

    def __init__(self):
        super().__init__()
        self.width, self.missing, self.nothing = 3, None, []
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3, bias=False)])
        self.layers[1].weight = self.layers[0].weight
        self.strided = nn.Buffer(torch.randn(5, 6)[1:4, ::2].t())
        self.kinds = {
            str(t): torch.ones(2, dtype=t)
            for t in (torch.bool, torch.uint8, torch.int16, torch.half, torch.bfloat16)
        }
        self.numbers = (2**40, -(2**63), -70000, 300, 0.1, float("inf"), True)
        self.words = {'"quoted"\n': ["é", ""]}
        self.pair, self.mode, self.counter = Pair(torch.tensor(2.5), 4), Mode.HALVE, Counter(7)
        self.place = torch.device("cpu")

    def forward(self, x: torch.Tensor, extra: dict[str, list[float]], by: Optional[int] = None):
        for layer in self.layers:
            x = scaled(layer(x), self.mode) @ self.strided
        with torch.no_grad():
            pair = Pair(x.to(self.place) * self.pair.scores, self.counter.next() + self.width)
        if by is not None and by < 0:
            raise ValueError(f"by is {by}")
        return (
            pair,
            extra,
            self.kinds,
            self.numbers,
            self.words,
            self.missing,
            self.nothing,
            self.mode.value,
        )


def test_every_kind_of_member_loads_and_saves(tmp_path):
    script = torch.jit.script(Everything())
    call = (torch.randn(2, 3), {"a": [1.5]})
    [ours] = run(saved(script, tmp_path), call, copy=tmp_path / "copy.pt")
    wanted = script(*call)
    assert_same(ours, wanted)
    assert_same(run(tmp_path / "copy.pt", call)[0], wanted)
    again = torch.jit.load(tmp_path / "copy.pt")
    assert_same(again(*call), wanted)
    assert again.state_dict().keys() == script.state_dict().keys()
    assert [name for name, _ in again.named_parameters()] == ["layers.0.weight", "layers.0.bias"]
    with pytest.raises(RefusedError, match=r"line \d+, column \d+: ValueError: by is -1"):
        run(tmp_path / "copy.pt", (*call, -1))


def test_a_frozen_model_has_its_weights_among_the_constants(tmp_path):
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU()).eval()
    x = torch.randn(1, 2, 5, 5)
    path = saved(torch.jit.freeze(torch.jit.trace(model, x)), tmp_path)
    assert_same(run(path, (x,), copy=tmp_path / "copy.pt")[0], model(x))
    assert_same(torch.jit.load(tmp_path / "copy.pt")(x), model(x))


def test_a_scripted_transformer_encoder_matches(tmp_path):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x = torch.randn(2, 5, 8)
    assert_same(run(saved(model, tmp_path), (x,))[0], model(x))


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        pass


def doubled(module, inputs: tuple[torch.Tensor], output: torch.Tensor):
    return output * 2


class Rarities(nn.Module):
    chosen: Layer

    def __init__(self):
        super().__init__()
        self.chosen, self.hooked = nn.Tanh(), nn.Sigmoid()
        self.hooked.register_forward_hook(doubled)

    def shifted(self, x, *, by: int):
        return x + by

    def forward(self, x):
        future = torch.jit.fork(self.hooked, x)
        return self.shifted(self.chosen.forward(x), by=2) + torch.jit.wait(future) + self.hooked(x)

    @torch.jit.export
    def turned(self, x):
        return x * (1 + 2j)


def test_interfaces_hooks_and_forks_load_and_save(tmp_path):
    script, x = torch.jit.script(Rarities()), torch.randn(3)
    assert_same(run(saved(script, tmp_path), (x,), copy=tmp_path / "copy.pt")[0], script(x))
    again = torch.jit.load(tmp_path / "copy.pt")
    assert_same((again(x), again.turned(x)), (script(x), script.turned(x)))
    with pytest.raises(RefusedError, match="has forward hooks"):
        run(saved(script.hooked, tmp_path))


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x) if x.dim() > 9 else torch.linalg.det(x)

    @torch.jit.export
    def unused(self, x):
        return torch.trace(x)


def test_one_error_lists_the_missing_operators_that_forward_can_reach(tmp_path):
    path = saved(nn.Sequential(nn.ReLU(), Spectrum(), nn.Softshrink()), tmp_path)
    with pytest.raises(RefusedError) as error:
        run(path)
    assert str(error.value).endswith(
        "not supported: torch.fft_rfft, torch.linalg_det, torch.softshrink\n"
    )


class Aliased(nn.Module):
    def __init__(self):
        super().__init__()
        self.whole = torch.zeros(4)
        self.part = self.whole[1:3]

    def forward(self):
        self.part.add_(1)
        return self.whole


def test_a_write_to_members_that_share_a_storage_is_refused(tmp_path):
    with pytest.raises(RefusedError, match="shares memory"):
        run(saved(Aliased(), tmp_path), ())


def rewritten(folder, change):
    """A Linear's archive after `change` had its entries, as a dict below the top folder."""
    with zipfile.ZipFile(saved(nn.Linear(2, 2), folder)) as old:
        entries = {name.split("/", 1)[1]: old.read(name) for name in old.namelist()}
    change(entries)
    with zipfile.ZipFile(folder / "changed.pt", "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in entries.items():
            new.writestr(f"any name/{name}", content)
    return folder / "changed.pt"


def test_a_deflated_archive_without_optional_entries_loads(tmp_path):
    def strip(entries):
        for name in [n for n in entries if n.endswith(("debug_pkl", "byteorder", "_id"))]:
            del entries[name]

    x = torch.randn(1, 2)
    assert_same(run(rewritten(tmp_path, strip), (x,))[0], torch.jit.load(tmp_path / "model.pt")(x))


def self_holding():
    items = []
    items.append(items)
    return items


def doubling():
    items = []
    for _ in range(60):
        items = [items, items]
    return items


DAMAGES = {
    'the type "builtins.print" is not supported': {"data.pkl": b"\x80\x02cbuiltins\nprint\n)R."},
    "only protocol 2": {"data.pkl": pickle.dumps((), 4)},
    "too many times": {"constants.pkl": pickle.dumps(self_holding(), 2)},
    "hold each other too many times": {"constants.pkl": pickle.dumps(doubling(), 2)},
    "holds no module": {"data.pkl": pickle.dumps((), 2)},
    "reaches beyond its storage": {"data/0": b"1234"},
    "within one folder": {"../outside": b""},
    "has version 11": {".data/version": b"11"},
    "little-endian": {"byteorder": b"big"},
    "code/__torch__.py, line 1, column 7": {"code/__torch__.py": b"class 3:"},
}


@pytest.mark.parametrize("message", DAMAGES)
def test_a_damaged_archive_is_refused(message, tmp_path):
    with pytest.raises(RefusedError) as error:
        run(rewritten(tmp_path, lambda entries: entries.update(DAMAGES[message])))
    assert message in str(error.value)


def test_a_file_of_weights_is_told_from_a_model(tmp_path):
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "weights.pt")
    with pytest.raises(RefusedError, match=r"from torch\.save"):
        run(tmp_path / "weights.pt")

"""Five hundred random programs give PyTorch's results, whichever side compiles or saves them."""

import math  # noqa: F401 (define() finds the names of a script here.)
from types import SimpleNamespace
from typing import Optional  # noqa: F401

import pytest
import torch
from programs import HELPERS, program
from running import assert_same, call_all, saved
from torch import nn

# PyTorch 2.10 fails on program 50: its compiler loses a variable that nested loops write through.
SEEDS = [seed for seed in range(501) if seed != 50]
METHODS = [f"program{seed}" for seed in SEEDS]


def whole_numbers(*shape):
    return torch.randint(-4, 5, shape).float()


class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = 0
        self.weight = nn.Parameter(whole_numbers(4, 4))
        self.state = nn.Buffer(torch.zeros(4, 4))
        self.child = nn.Linear(4, 4)
        self.child.load_state_dict({"weight": whole_numbers(4, 4), "bias": whole_numbers(4)})


def outcomes_in_pytorch(module, calls):
    def outcome(method, call):
        arguments = tuple(x.clone() if torch.is_tensor(x) else x for x in call)
        # A later program overwrites the buffer, which a result may be a view of.
        result = getattr(module, method)(*arguments)
        return torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, result), arguments

    with torch.no_grad(), torch.jit.optimized_execution(False):
        return {method: [outcome(method, call) for call in calls] for method in METHODS}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    torch.manual_seed(0)
    module = torch.jit.script(Holder())
    bare = saved(module, tmp_path_factory.mktemp("bare"))
    source = HELPERS + "".join(map(program, SEEDS))
    for method in source.split("\ndef ")[1:]:
        module.define(f"def {method}\n")
    calls = [(whole_numbers(4, 4), whole_numbers(4, 4), *rest) for rest in ((5,), (-2, 3.5))]
    wanted = outcomes_in_pytorch(module, calls)
    return SimpleNamespace(module=module, bare=bare, source=source, calls=calls, wanted=wanted)


def assert_all_agree(outcomes, wanted):
    failures = []
    for seed, method in zip(SEEDS, METHODS):
        try:
            assert_same(outcomes[method], wanted[method])
        except Exception as error:
            failures.append(f"{program(seed)}{error!r}")
    assert not failures, f"{len(failures)} programs differ, such as:\n{min(failures, key=len)}"


def test_define_gives_the_same_results_and_saves_what_pytorch_runs(programs, tmp_path):
    copy = tmp_path / "copy.pt"
    outcomes = call_all(
        programs.bare,
        programs.calls,
        methods=METHODS,
        action="changes",
        source=programs.source,
        copy=copy,
    )
    assert_all_agree(outcomes, programs.wanted)
    assert_all_agree(outcomes_in_pytorch(torch.jit.load(copy), programs.calls), programs.wanted)


def test_the_programs_as_pytorch_saves_them_give_the_same_results(programs, tmp_path):
    path = saved(programs.module, tmp_path)
    assert_all_agree(
        call_all(path, programs.calls, methods=METHODS, action="changes"), programs.wanted
    )

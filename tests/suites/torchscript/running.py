"""Calls emmex::Module through driver.cc. Requests and answers are archives themselves."""

import os
import subprocess
from pathlib import Path

import torch


class RefusedError(Exception):
    """What Emmex said."""


def call_all(model, calls, *, methods=("forward",), action="run", source="", copy=""):
    """Gives, by method, a result or a RefusedError for each tuple of arguments.

    The model is an archive or a checkpoint. It first gets the methods of `source`, and is then
    saved to `copy`. The actions are:
      run        the method's result
      changes    that, and the arguments as the method left them
      graph      the result of the method as a Symbol, which is made with the first arguments
      gradients  the parameters' gradients and the buffers; the last argument is the result's
    """
    request = torch.nn.Module()
    request.model, request.copy, request.source = str(model), str(copy), source
    request.action, request.methods, request.calls = action, tuple(methods), tuple(calls)
    paths = [Path(model).with_name(name) for name in ("request.pt", "answer.pt")]
    torch.jit.script(request).save(paths[0])
    driver = Path(os.environ["EMMEX_BUILD_DIR"], "tests", "script_driver")
    done = subprocess.run([driver, *paths], capture_output=True, text=True, check=False)
    if done.returncode == 1:
        raise RefusedError(done.stderr)
    assert done.returncode == 0, done.stderr
    answer = torch.jit.load(paths[1])

    def outcome(name):
        if hasattr(answer, f"error_{name}"):
            return RefusedError(getattr(answer, f"error_{name}"))
        return getattr(answer, f"result_{name}")

    return {name: [outcome(f"{name}_{i}") for i in range(len(calls))] for name in methods}


def run(model, *calls, **options):
    """The results of `forward`; raises its first error."""
    results = call_all(model, calls, **options)["forward"]
    for result in results:
        if isinstance(result, RefusedError):
            raise result
    return results


def saved(module, folder):
    path = folder / "model.pt"
    (module if isinstance(module, torch.jit.ScriptModule) else torch.jit.script(module)).save(path)
    return path


def relative_difference(ours, theirs):
    """As a share of the largest wanted element."""
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return ((ours - theirs).abs().max() / theirs.abs().max()).item()


def assert_same(ours, theirs):
    """Equal in kind, structure and value, but for the rounding of floats."""
    if isinstance(ours, RefusedError):
        raise ours
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs.detach(), rtol=1e-5, atol=1e-5, equal_nan=True)
    elif isinstance(theirs, (tuple, list, dict)):
        kind = next(kind for kind in (tuple, list, dict) if isinstance(theirs, kind))
        assert isinstance(ours, kind)
        pairs = (ours.items(), theirs.items()) if kind is dict else (ours, theirs)
        for our_item, their_item in zip(*pairs, strict=True):
            assert_same(our_item, their_item)
    else:
        assert (type(ours), ours) == (type(theirs), theirs)

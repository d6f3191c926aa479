"""What a case is, and the usual ways to make one."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tools.bench.breadth.inputs import Spec, arrays, as_input, tensors, weight
from tools.bench.breadth.libraries import mx, nd, torch

Step = Callable[[], Any]
Builder = Callable[..., Step]
Function = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    build: Builder
    peer: Builder | None = None
    tolerance: float | None = 2e-3  # Of the largest value; None if the results are random.
    cold: bool = False  # Whether the first call is what counts.


def first_of(outputs: Any) -> Any:
    return first_of(outputs[0]) if isinstance(outputs, (list, tuple)) else outputs


@functools.cache
def head_gradient(shape: tuple[int, ...], dtype: Any) -> Any:
    pattern = np.cos(np.arange(1009, dtype="float32"))
    return nd.array(np.resize(pattern, shape), dtype=dtype)


def mxnet_step(function: Function, specs: Sequence[Spec], backward: bool) -> Step:
    inputs = arrays(*specs)
    if not backward:
        return lambda: function(*inputs)
    tracked = [x for x, spec in zip(inputs, specs) if as_input(spec).has_gradient]
    for x in tracked:
        x.attach_grad()

    def step() -> Any:
        with mx.autograd.record():
            output = first_of(function(*inputs))
        output.backward(head_gradient(output.shape, output.dtype))
        return [output, *(x.grad for x in tracked)]

    return step


def torch_step(function: Function, specs: Sequence[Spec], backward: bool) -> Step:
    inputs = tensors(*specs)
    torch.set_grad_enabled(backward)
    if not backward:
        return lambda: function(*inputs)
    tracked = [x.requires_grad_() for x, spec in zip(inputs, specs) if as_input(spec).has_gradient]
    if isinstance(function, torch.nn.Module):
        tracked += function.parameters()
    head = functools.cache(lambda shape, dtype: torch.ones(shape, dtype=dtype))

    def step() -> Any:
        output = first_of(function(*inputs))
        return torch.autograd.grad(output, tracked, head(output.shape, output.dtype))

    return step


def initialized(net: Any, hybrid: bool = False) -> Any:
    """With weights from NumPy, which are the same on every library."""
    generator = np.random.default_rng(3)

    class Seeded(mx.init.Initializer):  # type: ignore[name-defined,misc]
        def _init_weight(self, _name: str, array: Any) -> None:
            array[:] = weight(*array.shape).values(generator)

    net.initialize(Seeded())
    if hybrid:
        net.hybridize()
    return net


def op(
    name: str,
    specs: Sequence[Spec],
    function: Function,
    peer: Function | None = None,
    backward: bool = False,
    **options: Any,
) -> Case:
    """A function of arrays. With `backward`, its gradient is part of the step."""
    return Case(
        name + "+grad" * backward,
        lambda: mxnet_step(function, specs, backward),
        peer and (lambda: torch_step(peer, specs, backward)),
        **options,
    )


def both(
    name: str,
    specs: Sequence[Spec],
    function: Function,
    peer: Function | None = None,
    **options: Any,
) -> Iterator[Case]:
    for backward in (False, True):
        yield op(name, specs, function, peer, backward, **options)


def block(
    name: str,
    specs: Sequence[Spec],
    make: Function,
    peer: Step | None = None,
    hybrid: bool = False,
    modes: Sequence[bool] = (False, True),
    **options: Any,
) -> Iterator[Case]:
    """A Gluon block, in inference and with its gradients."""

    def build(backward: bool) -> Step:
        return mxnet_step(initialized(make(), hybrid), specs, backward)

    def build_peer(make_peer: Step, backward: bool) -> Step:
        return torch_step(make_peer(), specs, backward)

    for backward in modes:
        yield Case(
            name + "+grad" * backward,
            functools.partial(build, backward),
            peer and functools.partial(build_peer, peer, backward),
            **options,
        )


def call(name: str, make: Function, function: Function, **options: Any) -> Case:
    """A function of whatever `make` lists."""
    return Case(name, lambda: functools.partial(function, *make()), **options)

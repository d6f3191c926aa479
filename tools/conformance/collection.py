"""Finds and calls a module's tests by nose's rules, which upstream wrote them for."""

from __future__ import annotations

import inspect
import re
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

TEST_NAME = re.compile(r"(?:^|[_.-])[Tt]est")
MODULE_FIXTURES = (
    ("setup_module", "setupModule", "setUpModule", "setup", "setUp"),
    ("teardown_module", "teardownModule", "tearDownModule", "teardown", "tearDown"),
)
CLASS_FIXTURES = (
    ("setup_class", "setupClass", "setUpClass"),
    ("teardown_class", "teardownClass", "tearDownClass"),
)
TEST_FIXTURES = (("setup", "setUp"), ("teardown", "tearDown"))


def is_test(name: str, value: object) -> bool:
    named_so = not name.startswith("_") and TEST_NAME.search(name) is not None
    return callable(value) and getattr(value, "__test__", named_so)


def names_of_tests(module: ModuleType) -> list[str]:
    """Returns `function` and `Class.method`, leaving out what the module only imports."""
    names = []
    for name, value in vars(module).items():
        if getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isfunction(value) and is_test(name, value):
            names.append(name)
        elif inspect.isclass(value) and (
            issubclass(value, unittest.TestCase) or is_test(name, value)
        ):
            members = inspect.getmembers(value)
            names += [f"{name}.{method}" for method, member in members if is_test(method, member)]
    return names


def call_first(owner: object, names: tuple[str, ...]) -> None:
    for name in names:
        if function := getattr(owner, name, None):
            wants_owner = inspect.ismodule(owner) and inspect.signature(function).parameters
            function(*([owner] if wants_owner else []))
            return


@contextmanager
def set_up(owner: object, fixtures: tuple[tuple[str, ...], tuple[str, ...]]) -> Iterator[None]:
    call_first(owner, fixtures[0])
    yield
    call_first(owner, fixtures[1])


def call_case(test: Callable[[], Any]) -> None:
    cases = test()
    if inspect.isgeneratorfunction(inspect.unwrap(test)):
        for function, *arguments in cases:
            function(*arguments)


def call_test(module: ModuleType, name: str) -> None:
    """Runs one test between all its fixtures, and raises what it raises."""
    first, _, method = name.partition(".")
    owner = getattr(module, first)
    with set_up(module, MODULE_FIXTURES):
        if not method:
            with set_up(owner, TEST_FIXTURES):
                call_case(owner)
            return
        with set_up(owner, CLASS_FIXTURES):
            instance = owner(method) if issubclass(owner, unittest.TestCase) else owner()
            with set_up(instance, TEST_FIXTURES):
                call_case(getattr(instance, method))

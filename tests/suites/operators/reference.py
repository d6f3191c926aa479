"""Writes docs/operators.md from the built library's listing and the public headers."""

import ctypes
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs" / "operators.md"
INTRODUCTION = """# Operators

Each entry gives MXNet's name with the inputs and parameters in their positional order, the C++
function in `emmex::op`, and the other names. A parameter without a default is required, and `...`
marks a list of inputs. Some inputs are there only for certain parameters, such as `bias`. Each
section is a header in `emmex/ops/`; `emmex/ops.h` includes them all.

The page includes the operators and names that only the C API of 2.0 lists.

An unknown parameter is an error. Only an operator that has no parameters passes over any that it is
given, as in MXNet, with one warning.

`python3 tests/suites/operators/reference.py` writes this page after a build.
"""


def described(library, handle):
    """The operator's own name, its documentation, and each argument's name, type and purpose."""
    count = ctypes.c_uint()
    own, doc, counter, result = (ctypes.c_char_p() for _ in range(4))
    lists = [ctypes.POINTER(ctypes.c_char_p)() for _ in range(3)]
    places = (own, doc, count, *lists, counter, result)
    library.MXSymbolGetAtomicSymbolInfo(handle, *map(ctypes.byref, places))
    arguments = [tuple(texts[i].decode() for texts in lists) for i in range(count.value)]
    return own.value.decode(), doc.value.decode(), arguments


def functions():
    """For each operator's name, its header and its C++ function."""
    found = {}
    for header in sorted((ROOT / "include" / "emmex" / "ops").glob("*.h")):
        text = header.read_text()
        prefix = "np::" if "namespace emmex::op::np" in text else ""
        for function, name in re.findall(r'Function<\w*>\s+(\w+)\{\s*"(\w+)"\}', text):
            found[name] = header.name, prefix + function
    return found


def spelt(name, type_text):
    if type_text.startswith(("NDArray", "Symbol")):
        return name + "..." * type_text.endswith("[]")
    default = type_text.partition("default=")[2].strip("'")
    if type_text.startswith("boolean"):
        default = {"0": "False", "1": "True"}.get(default, default)
    return f"{name}={default or repr('')}" if "default=" in type_text else name


def parameter_line(name, type_text, purpose):
    choices = re.findall(r"'(\w+)'", type_text.partition("}")[0]) if "{" in type_text else []
    listed = f" One of {', '.join(choices)}." if choices and "float32" not in choices else ""
    return f"- `{name}`: {purpose}{listed}"


def entry(name, function, aliases, doc, arguments):
    signature = ", ".join(spelt(key, type_text) for key, type_text, _ in arguments)
    facts = [doc, f"C++: `{function}`."] if function else [doc]
    if aliases:
        facts.append("Also " + ", ".join(f"`{alias}`" for alias in aliases) + ".")
    lines = [parameter_line(*a) for a in arguments if not a[1].startswith(("NDArray", "Symbol"))]
    return "\n".join([f"**`{name}`**`({signature})`\\", " ".join(facts), *lines, ""])


def operators():
    """For each operator: all its names, and its description by the first library that lists it."""
    found = {}
    for version in ("1.9", "2.0"):
        library = ctypes.CDLL(str(ROOT / "build" / "lib" / f"mxnet-{version}" / "libmxnet.so"))
        count, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
        library.MXListAllOpNames(ctypes.byref(count), ctypes.byref(names))
        for name in names[: count.value]:
            handle = ctypes.c_void_p()
            library.NNGetOpHandle(name, ctypes.byref(handle))
            description = described(library, handle)
            found.setdefault(handle.value, (description, set()))[1].add(name.decode())
    return list(found.values())


def in_order(name):
    return name.lstrip("_").lower(), name


def page():
    known, sections = functions(), defaultdict(list)
    for (name, doc, arguments), names in sorted(operators(), key=lambda o: in_order(o[0][0])):
        header, function = known.get(name, ("other", None))
        aliases = sorted(names - {name})
        sections[header].append(entry(name, function, aliases, doc, arguments))
    parts = [f"## {header}\n\n" + "\n".join(sections[header]) for header in sorted(sections)]
    return "\n".join([INTRODUCTION, *parts])


if __name__ == "__main__":
    PAGE.write_text(page())

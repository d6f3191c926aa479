"""Writes docs/operators.md, and the comments in include/emmex/ops, from the built library."""

import ctypes
import re
import textwrap
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs" / "operators.md"
HEADERS = sorted((ROOT / "include" / "emmex" / "ops").glob("*.h"))
# The `///` lines right above a function are generated. A note by hand goes above them, after `//`.
FUNCTION = re.compile(
    r'^(?:///.*\n)*(inline constexpr Function<\w*>\s+(\w+)\{\s*"(\w+)"\})', re.MULTILINE
)
INTRODUCTION = """# Operators

Each entry has MXNet's name with the inputs and parameters in their positional order, the C++
function in `emmex::op`, and the other names. A parameter without a default is required, and `...`
marks a list of inputs. Some inputs are there only for certain parameters, such as `bias`. Each
section is a header in `emmex/ops/`; `emmex/ops.h` includes them all.

The page includes the operators and names that only the C API of 2.0 lists.

An unknown parameter is an error. Only an operator that has no parameters ignores any that it is
given, as in MXNet, with one warning.

`python3 tests/suites/operators/reference.py` writes this page and the headers' comments after a
build, from each operator's `.doc` in `src/`.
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
    for header in HEADERS:
        text = header.read_text()
        prefix = "np::" if "namespace emmex::op::np" in text else ""
        for _, function, name in FUNCTION.findall(text):
            found[name] = header.name, prefix + function
    return found


def is_input(type_text):
    return type_text.startswith(("NDArray", "Symbol"))


def spelt(name, type_text):
    if is_input(type_text):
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
    lines = [parameter_line(*a) for a in arguments if not is_input(a[1])]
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


def comment(doc, arguments):
    """An operator's sentence, and its inputs unless it takes only `data`."""
    inputs = [
        key + " (a list)" * type_text.endswith("[]")
        for key, type_text, _ in arguments
        if is_input(type_text)
    ]
    if inputs != ["data"]:
        doc += f" Inputs: {', '.join(inputs) or 'none'}."
    lines = textwrap.wrap(doc, 96, break_long_words=False, break_on_hyphens=False)
    return "".join(f"/// {line}\n" for line in lines)


def commented_headers():
    """The text that each header should have."""
    comments = {name: comment(*description) for (name, *description), _ in operators()}
    return {
        header: FUNCTION.sub(lambda found: comments[found[3]] + found[1], header.read_text())
        for header in HEADERS
    }


if __name__ == "__main__":
    for file, text in {PAGE: page(), **commented_headers()}.items():
        if file.read_text() != text:  # Touching a header would rebuild all that includes it.
            file.write_text(text)

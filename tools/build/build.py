"""Configures and builds build/, and the folders in it that have sanitizers."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from tools.build.compiler import find_compiler, target_of
from tools.build.environments import environment
from tools.build.gloo import PACKAGE as GLOO_PACKAGE
from tools.build.gloo import gloo
from tools.build.paths import BUILD, DEPS, ROOT
from tools.build.process import Command, RunError, call, job_count, output, say
from tools.build.stamps import locked

INSTALLED_TARGETS = ("emmex_cli", "mxnet_0_9", "mxnet_1_9", "mxnet_2_0")
Sanitizer = Literal["address", "fuzz", "thread"]
# Those that are suites too.
SANITIZERS: tuple[Sanitizer, ...] = ("address", "thread")


def folder_of(sanitizer: Sanitizer | None) -> Path:
    return BUILD / sanitizer if sanitizer else BUILD


def compiler_settings(compiler: str, sanitizer: Sanitizer | None) -> dict[str, str]:
    if not sanitizer:
        return {"CMAKE_CXX_COMPILER": compiler}
    clang = str(environment("clang") / "bin" / "clang++-22")
    return {
        "CMAKE_CXX_COMPILER": clang,
        "CMAKE_CXX_FLAGS": f"--target={target_of(compiler)}",
        "EMMEX_SANITIZER": sanitizer,
        "EMMEX_CUDA": "OFF",
    }


def configure(sanitizer: Sanitizer | None) -> Path:
    """Makes a build's folder ready for Ninja, and returns the folder of the build tools."""
    folder = folder_of(sanitizer)
    stamp = folder / ".stamp"
    # A missing compiler is reported before anything is downloaded.
    compiler = None if stamp.is_file() else find_compiler()
    prefix = environment("build")
    tools = prefix / "bin"
    wanted = (prefix / ".stamp").read_text() + GLOO_PACKAGE
    if sanitizer:
        wanted += (environment("clang") / ".stamp").read_text()
    with locked(folder / "ninja"):
        if stamp.is_file() and stamp.read_text() == wanted:
            return tools
        say(f"configuring {folder.relative_to(ROOT)}/")
        settings = {
            **compiler_settings(compiler or find_compiler(), sanitizer),
            "CMAKE_MAKE_PROGRAM": tools / "ninja",
            # Not resolved, so that ccache sees the same paths in checkouts that share .deps.
            "CMAKE_PREFIX_PATH": ROOT / ".deps" / prefix.relative_to(DEPS),
            "CMAKE_INSTALL_LIBDIR": "lib",
            "EMMEX_BUNDLE_PREFIX": prefix,
            "EMMEX_GLOO_PREFIX": ROOT / ".deps" / found.name if (found := gloo()) else "",
        }
        command: Command = [tools / "cmake", "--fresh", "-G", "Ninja", "-S", ROOT, "-B", folder]
        call([*command, *(f"-D{key}={value}" for key, value in settings.items())], quiet=True)
        stamp.write_text(wanted)
    return tools


def call_tersely(ninja: Command, folder: Path) -> None:
    """Runs Ninja without the lines that it prints even when it has nothing to do."""
    with subprocess.Popen(
        ninja, cwd=folder, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            if not line.endswith(("globbed directories...\n", "no work to do.\n")):
                print(line, end="", file=output(), flush=True)
    if process.returncode != 0:
        raise RunError("the build failed")


def build(
    ninja_arguments: Sequence[str] = (), *, terse: bool = False, sanitizer: Sanitizer | None = None
) -> Path:
    """Builds the given targets, or all, and returns the folder of the build tools."""
    tools = configure(sanitizer)
    folder = folder_of(sanitizer)
    ninja: Command = [tools / "ninja", "-j", str(job_count()), *ninja_arguments]
    with locked(folder / "ninja"):
        if terse:
            call_tersely(ninja, folder)
        else:
            call(ninja, cwd=folder)
    return tools


def sanitized_environment() -> dict[str, str]:
    """What a program that was built with a sanitizer runs with."""
    symbolizer = environment("clang") / "bin" / "llvm-symbolizer-22"
    # Tests ask for more memory than there is, and must get the error.
    common = f"external_symbolizer_path='{symbolizer}':allocator_may_return_null=1"
    common += ":hard_rss_limit_mb=6000"
    suppressions = ROOT / "tests" / "support" / "thread_suppressions.txt"
    return {
        # The defaults would double the time, which nearly all goes to small allocations.
        "ASAN_OPTIONS": f"{common}:malloc_context_size=6:detect_stack_use_after_return=0",
        "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
        "TSAN_OPTIONS": f"{common}:halt_on_error=1:die_after_fork=0:suppressions='{suppressions}'",
    }

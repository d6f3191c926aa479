"""python -m tools.build.rattler_create PREFIX CHANNEL SPEC...: `conda create` by py-rattler."""

from __future__ import annotations

import asyncio
import os
import sys

import rattler


async def create(prefix: str, channel: str, specs: list[str]) -> None:
    # Given plain strings, rattler refuses conda's usual NAME=VERSION=BUILD.
    wanted = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], wanted, virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2], sys.argv[3:]))
    os._exit(0)  # Rattler's threads may outlive the interpreter's shutdown, and crash it.

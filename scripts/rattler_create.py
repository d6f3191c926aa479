"""python -m scripts.rattler_create PREFIX CHANNEL SPEC...: `conda create`, done by py-rattler."""

from __future__ import annotations

import asyncio
import os
import sys

import rattler


async def create(prefix: str, channel: str, specs: list[str]) -> None:
    records = await rattler.solve(
        [channel], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2], sys.argv[3:]))
    os._exit(0)  # Rattler's threads may outlive the interpreter's shutdown, and crash it.

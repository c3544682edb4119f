"""Installs a program from conda-forge, for machines that lack it."""

import asyncio
from pathlib import Path

from filelock import FileLock


def install(spec: str, prefix: Path) -> Path:
    """Installs the package `spec` under `prefix`, unless it is there, and returns its `bin`."""
    prefix.mkdir(parents=True, exist_ok=True)
    done = prefix / ".installed"
    with FileLock(prefix / ".lock"):
        if not done.exists():
            asyncio.run(_install(spec, prefix))
            done.touch()
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)

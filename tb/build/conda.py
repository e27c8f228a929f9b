"""Installs conda-forge packages into a folder, with no conda, root or downloaded installer."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import rattler

from msgengine.tb.build import settings


def install(packages: Sequence[str], prefix: Path) -> None:
    """Install `packages` and what they depend on into `prefix`, which cannot be moved later."""
    asyncio.run(_install(packages, prefix))


async def _install(packages: Sequence[str], prefix: Path) -> None:
    downloads = settings.cache_dir() / "conda"
    records = await rattler.solve(
        [settings.conda_channel()],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

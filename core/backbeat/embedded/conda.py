"""`python -m backbeat.embedded.conda SPEC PREFIX` installs a package from conda-forge."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import rattler


async def install(spec: str, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # The errors of rattler share no base class.
        sys.exit(str(error))
    # Its native threads can crash an interpreter that is shutting down.
    os._exit(0)

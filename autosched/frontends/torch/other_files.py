"""The modules and the data that a user's function reads, wherever they lie."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autosched.digests import file_digest
from autosched.files import relative_path

_PACKAGES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_SYSTEM = ("/proc", "/sys", "/dev", *_PACKAGES)
"""Their files are those of the computer and of installed packages, and not the user's own."""


@contextmanager
def noting_files(home: Path) -> Iterator[dict[str, str]]:
    """Give a mapping that in the end has the digest of each file that Python has read meanwhile.

    Its paths start from the folder `home`. An audit hook stays for good, so this is for a child.
    """
    opened, digests, modules = set[str](), dict[str, str](), set(sys.modules)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not (isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY):
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(note)
    yield digests
    imported = (
        getattr(x, "__file__", None) for name, x in [*sys.modules.items()] if name not in modules
    )
    for path in map(Path, sorted({*opened, *(x for x in imported if isinstance(x, str))})):
        is_foreign = path.suffix == ".pyc" or any(map(path.is_relative_to, _SYSTEM))
        if path.is_file() and not is_foreign:
            digests[relative_path(path, home)] = file_digest(path)


def are_unchanged(digests: Mapping[str, str], home: Path) -> bool:
    """A file that is gone does not count, so that a run can go to another computer."""
    paths = {home / name: digest for name, digest in digests.items()}
    return all(file_digest(path) == digest for path, digest in paths.items() if path.is_file())

"""The modules and the data that a user's function reads, wherever they lie."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autosched.digests import file_digest, text_digest

_PACKAGES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_SYSTEM = ("/proc", "/sys", "/dev", *_PACKAGES)
"""Their files are those of the computer and of installed packages, and not the user's own."""
_WRITES = os.O_WRONLY | os.O_CREAT
_HOME = "."
"""Under this key stands a digest of the folder's own path, which shows whether it has moved."""


@contextmanager
def noting_files(home: Path) -> Iterator[dict[str, str]]:
    """Give a mapping that in the end has a digest for each file that Python has tried to read.

    Its paths are relative to `home`, and keep their links, which may be pointed elsewhere.
    An audit hook stays for good, so this is meant for a child process.
    """
    opened, digests, earlier = set[str](), dict[str, str](), set(sys.modules)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not (isinstance(arguments[0], int) or arguments[2] & _WRITES):
            opened.add(str(Path(os.fsdecode(arguments[0])).absolute()))

    home = home.resolve()
    sys.addaudithook(note)
    yield digests
    modules = [module for name, module in list(sys.modules.items()) if name not in earlier]
    imported = [x for module in modules if isinstance(x := getattr(module, "__file__", None), str)]
    # These two differ for a path that leaves a linked folder by "..".
    paths = {Path(f(x)) for x in (*opened, *imported) for f in (os.path.abspath, os.path.realpath)}
    for path in sorted(paths - {*map(Path, sys.path)}):  # Python probes for archives of modules.
        if ".pyc" not in path.suffixes and not any(map(path.is_relative_to, _SYSTEM)):
            digests[os.path.relpath(path, home)] = _digest_of(path)
    digests[_HOME] = text_digest(str(home))


def are_unchanged(digests: Mapping[str, str], home: Path) -> bool:
    """A folder that has moved, as to another computer, may lack the files that lay outside it."""
    home = home.resolve()
    has_moved = digests.get(_HOME) != text_digest(str(home))
    found = ((digest, _digest_of(home / name)) for name, digest in digests.items() if name != _HOME)
    return all(now == then or (has_moved and not now) for then, now in found)


def _digest_of(path: Path) -> str:
    return file_digest(path) if os.path.isfile(path) and os.access(path, os.R_OK) else ""

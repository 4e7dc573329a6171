"""The SHA-256 digests by which runs recognise their files."""

import hashlib
from pathlib import Path

from autosched.files import reading


def file_digest(path: Path) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

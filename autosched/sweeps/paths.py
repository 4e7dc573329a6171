"""The paths in a config's data."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from autosched.config.presets import present_presets
from autosched.documents import Key


def with_paths(data: Any, key: Key, change: Callable[[str, bool], str]) -> Any:
    """Return `data`, which stands under `key`, with each path changed.

    `change` is also told whether the text is a word of a command, which need not be a path.
    """
    if isinstance(data, Mapping):
        return {k: with_paths(v, (*key, str(k).lower()), change) for k, v in data.items()}
    match key, data:
        case ("objective", "command"), list():
            return [change(word, True) if isinstance(word, str) else word for word in data]
        case ("search", "start_from"), list():
            return [with_paths(folder, key, change) for folder in data]
        case ("workload", "python" | "torch"), str() if ":" in data:
            file, _, function = data.rpartition(":")
            return f"{change(file, False)}:{function}"
        case ("workload", "transformers"), str():  # It is a folder only if it holds a config.
            changed = change(f"{data}/config.json", not Path(data).is_absolute())
            return changed.removesuffix("config.json")[:-1]
        case ("workload", "file" | "inputs") | ("compare", _) | ("search", "start_from"), str():
            return change(data, False)
        case ("target" | "space" as kind, *rest), str() if set(rest) <= {"base"}:
            return data if data.strip().lower() in present_presets()[kind] else change(data, False)
        case _:
            return data


def anchored(data: Any, key: Key, folder: Path) -> Any:
    """Return `data` with its paths, which are relative to `folder`, made absolute."""

    def absolute(text: str, is_word: bool) -> str:
        is_named = Path(text).suffix or (folder / text).is_dir()
        is_path = os.path.isfile(folder / text) or (is_named and not is_word)
        return os.path.abspath(folder.resolve() / text) if is_path else text

    return with_paths(data, key, absolute)

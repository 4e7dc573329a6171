"""Which cells of a sweep a picture keeps together, and what it calls them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from autosched.plots.style import basis_of, shortened
from autosched.store.stored_sweep import SEED, StoredCell, StoredSweep, in_order, quantity

_PART = re.compile(r'(?:"[^"]*"|[^/,{} ])(?:"[^"]*"|[^/,{}])*')

T = TypeVar("T")
Groups = dict[tuple[str, ...], list[StoredCell]]


def varying(sweep: StoredSweep, cells: Iterable[StoredCell] | None = None) -> list[str]:
    """Return the keys that take several values, but for the seed."""
    cells = list(sweep.cells if cells is None else cells)
    return [k for k in sweep.keys if k != SEED and len({cell.keys[k] for cell in cells}) > 1]


def is_numeric(sweep: StoredSweep, key: str) -> bool:
    return all(quantity(cell.keys[key]) is not None for cell in sweep.cells)


def grouped(cells: Sequence[StoredCell], keys: Sequence[str]) -> Groups:
    ranks = [{v: n for n, v in enumerate(in_order(c.keys[k] for c in cells))} for k in keys]
    groups: Groups = defaultdict(list)
    for cell in cells:
        groups[tuple(cell.keys[key] for key in keys)].append(cell)
    order = sorted(groups, key=lambda values: [r[v] for r, v in zip(ranks, values, strict=True)])
    return {values: groups[values] for values in order}


def free(sweep: StoredSweep, cells: Sequence[StoredCell], axes: Sequence[str]) -> list[str]:
    """Return the other keys, but for those that change in step with an axis (weak scaling)."""

    def count(*keys: str) -> int:
        return len(grouped(cells, keys))

    others = [key for key in varying(sweep, cells) if key not in axes]
    apart = [k for k in others if not any(count(a) == count(k) == count(a, k) for a in axes)]
    if count(*axes, *apart) > count(*apart):
        return apart
    # No two points would be left together, as when two sizes take turns to grow.
    return [key for key in others if count(*axes, key) > count(*axes)]


def held(cells: Sequence[StoredCell], key: str, time: str) -> list[StoredCell]:
    """Return the cells at the value that has the most results."""
    ((value, _),) = Counter(cell.keys[key] for cell in cells if time in cell.times).most_common(1)
    return [cell for cell in cells if cell.keys[key] == value]


def short(sweep: StoredSweep, key: str) -> str:
    """Return as much of the end of a dotted key as tells it apart."""
    parts = key.split(".")
    for length in range(2 if parts[-1] == "count" else 1, len(parts)):
        end = ".".join(parts[-length:])
        if sum(other.endswith(f".{end}") for other in sweep.keys) == 1:
            return end
    return key


def labels(sweep: StoredSweep, key: str, limit: int) -> dict[str, str]:
    """Label each value of a key. Long paths and mappings lose the parts that all share."""
    values = list(dict.fromkeys(cell.keys[key] for cell in sweep.cells))
    if len(values) < 2 or max(map(len, values)) <= limit:
        return {value: shortened(value, limit) for value in values}
    parts = [_PART.findall(value) for value in values]
    common = set(parts[0]).intersection(*parts)
    own = [" ".join(part for part in each if part not in common) or "…" for each in parts]
    is_clearer = bool(common) and len(set(own)) == len(own)
    names = [shortened(name, limit) for name in (own if is_clearer else values)]
    if len(set(names)) < len(names):
        names = [f"{n + 1}: {shortened(name, max(limit - 4, 3))}" for n, name in enumerate(names)]
    return dict(zip(values, names, strict=True))


def names_of(
    sweep: StoredSweep, keys: Sequence[str], rows: Iterable[Sequence[str]], limit: int
) -> list[str]:
    """Name each row of values of several keys."""
    rows = list(rows)

    def named(each: int) -> list[str]:
        known = [labels(sweep, key, each) for key in keys]
        return [", ".join(names[v] for names, v in zip(known, row, strict=True)) for row in rows]

    whole = named(limit)
    return whole if all(len(x) <= limit for x in whole) else named(max(limit // len(keys), 12))


def title_of(sweep: StoredSweep, cells: Sequence[StoredCell], where: Mapping[str, str]) -> str:
    """Name the keys that a picture of these cells holds at one value."""
    fixed = [key for key in varying(sweep) if key not in varying(sweep, cells)]
    words = [
        f"{short(sweep, key)} = {labels(sweep, key, 30)[cells[0].keys[key]]}"
        for key in dict.fromkeys([*where, *fixed])
    ]
    return f"at {', '.join(words)}" if words else ""


def basis_of_cells(cells: Sequence[StoredCell]) -> str:
    return basis_of((x.objective for x in cells), any(x.is_extrapolated for x in cells))


def selected(sweep: StoredSweep, where: Mapping[str, str]) -> list[StoredCell]:
    return [c for c in sweep.cells if all(c.keys[key] == value for key, value in where.items())]


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """Return at most so many items, with the first and the last."""
    picks = {round(n * (len(items) - 1) / (most - 1)) for n in range(most)}
    return [item for n, item in enumerate(items) if n in picks]

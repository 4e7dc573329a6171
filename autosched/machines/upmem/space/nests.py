"""The loops of a kernel as a plan leaves them, built from its summary with no IR."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from autosched.ir.dtypes import Shape
from autosched.machines.upmem.space.summary import (
    Element,
    Item,
    Staged,
    StagedSummary,
    StagedTile,
    Staging,
)
from autosched.space.summary import MASK, Buffer
from autosched.targets.statements import Body, Nest, Statement, statement_of

Moves = Callable[[StagedTile | Element], Sequence[Statement]]
"""Returns the DMAs and barriers that one visit of a tile or of an element takes."""


class _Floating(NamedTuple):
    """The DMAs of a tile, which rise out of the loops that the tile does not move with."""

    statements: Sequence[Statement]
    classes: set[int]
    is_sole: bool


def tile_order(classes: Sequence[int], innermost: int | None) -> list[int]:
    """Return the order of a nest's loops over tiles, outermost first."""
    return sorted(classes, key=lambda number: number == innermost)


def nests_of(
    summary: StagedSummary,
    staging: Staging | None,
    leaf: Shape,
    tile: Shape,
    innermost: int | None,
    moves: Moves,
    added: Sequence[Buffer] = (),
    unrolling: Mapping[str, int] | None = None,
) -> Body:
    """`added` holds the indices and masks that the kernel is given, and `unrolling` the
    factors of loops by their names."""
    builder = _Builder(summary, staging, leaf, tile, innermost, moves, unrolling or {})
    items = list(summary.body if staging is None else staging.body)
    is_tiled = staging is not None and staging.is_whole and bool(staging.tiles)
    for buffer in added:
        loops = frozenset(buffer.classes)
        items += [] if staging is None or is_tiled else [Element(buffer, False)]
        items.append(statement_of({"access_cycles": 1}, loops, buffer))
        if buffer.name == MASK:
            items += summary.masking[buffer.added_for]
    if is_tiled:
        body, floating = builder.expand([Staged(0, items)])
    else:
        body, floating = builder.expand(items)
        for n in reversed(range(summary.outer)):
            body, floating = _wrap(builder.loop(n, leaf[n], body), n, floating)
    return [*(statement for rest in floating for statement in rest.statements), *body]


class _Builder(NamedTuple):
    summary: StagedSummary
    staging: Staging | None
    leaf: Shape
    tile: Shape
    innermost: int | None
    moves: Moves
    unrolling: Mapping[str, int]

    def loop(self, number: int, trips: int, body: Body, name: str | None = None) -> Nest:
        name = name or self.summary.classes[number].name
        return self._unrolled(Nest(number, trips, body, name=name))

    def _unrolled(self, nest: Nest) -> Nest:
        factor = self.unrolling.get(nest.name or "")
        return nest._replace(unroll=factor, stays_rolled=factor == 1) if factor else nest

    def expand(self, items: Sequence[Item]) -> tuple[list[Nest | Statement], list[_Floating]]:
        body, floating = list[Nest | Statement](), list[_Floating]()
        for item in items:
            if isinstance(item, Statement):
                body.append(item)
            elif isinstance(item, Element):
                body += self.moves(item)
            else:
                if isinstance(item, Staged):
                    inner, rising = self._staged(item)
                else:
                    inner, rising = self.expand(item.body)
                    nest = self._unrolled(item.nest._replace(body=inner))
                    inner, rising = _wrap(nest, nest.key, rising)
                body += [s for found in rising if not found.is_sole for s in found.statements]
                body += inner
                floating += [found for found in rising if found.is_sole]
        return body, floating

    def _staged(self, item: Staged) -> tuple[list[Nest | Statement], list[_Floating]]:
        assert self.staging is not None
        nest, (body, floating) = self.staging.nests[item.nest], self.expand(item.body)
        sizes = self.tile if self.staging.tiles else self.leaf
        names = dict(zip(nest.classes, nest.loops or (), strict=False))
        for n in reversed(nest.classes):
            body, _ = _wrap(self.loop(n, sizes[n], body, names.get(n)), n, ())
        for tile in (tile for tile in self.staging.tiles if tile.nest == item.nest):
            floating.append(_Floating(self.moves(tile), tile.classes, tile.is_sole))
        for n in reversed(tile_order(nest.classes, self.innermost)):
            body, floating = _wrap(Nest(("tile", n), self.leaf[n] // sizes[n], body), n, floating)
        return body, floating


def _wrap(
    nest: Nest, key: Hashable, floating: Sequence[_Floating]
) -> tuple[list[Nest | Statement], list[_Floating]]:
    """Put the DMAs that move with a loop's class into it, and return the others too."""
    stays = [
        found
        for found in floating
        if not nest.is_constant or (nest.trips > 1 and key in found.classes)
    ]
    inside = [statement for found in stays for statement in found.statements]
    rising = [found for found in floating if not any(found is other for other in stays)]
    return [nest._replace(body=[*inside, *nest.body])], rising

"""All legal plans of one compute on a target, as a decision tree."""

from collections.abc import Mapping
from functools import cache
from math import inf, prod
from typing import NamedTuple

from autosched.config.sections import Space
from autosched.domains.dependence import Kind
from autosched.files import format_bytes
from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Shape
from autosched.lowering.device.code import Body, binary_size, compile_body, stack_bytes
from autosched.lowering.device.dma import element_dmas
from autosched.lowering.device.kernel import moving
from autosched.lowering.device.memory import slot_bytes
from autosched.space.nests import nests_of
from autosched.space.outline import Outline, Staging, inner_loops
from autosched.space.placements import Placement, can_spread, is_allowed, placements
from autosched.space.plan import Plan, leaf_sizes, tile_sharing
from autosched.space.tiles import largest_tiles, tiled_classes
from autosched.space.tree import DONE, Choice, Option, Tree, choice, trie
from autosched.space.unrolling import Unroller
from autosched.store.trial import Parameters
from autosched.targets.target import Target

_FILLED = 0.75
"""The share of the highest occupancy at which the baseline counts the machine as filled."""


_CODE_MARGIN = 0.1
"""The order of the tile loops, which is decided later, changes the size of the code a little."""


class Budget(NamedTuple):
    memory: float
    """What the compute may take of one memory of the target."""
    host_memory: float
    """What its buffers may take of this computer, which simulates all memories."""
    placements: int
    """How many placements are kept."""
    has_neighbours: bool = False
    """Whether other computes share its binary, whose stacks may be larger and more."""
    instructions: float = inf
    """What unrolling may add to its code."""


class _Leaf(NamedTuple):
    """All that the later decisions need to know of a placement. They are memoised on it."""

    tile: Shape
    units: Shape
    sharing: tuple[tuple[int | None, int], ...]
    combined: int | None


class _Variant(NamedTuple):
    share: bool
    combine: bool
    host: Shape


class ComputeSpace:
    """Decides each class's leaves and levels; sharing, combining and host loops; the tile."""

    def __init__(
        self,
        outline: Outline,
        target: Target,
        space: Space,
        budget: Budget,
        rival: int = 0,
        operand_bits: int | None = None,
    ) -> None:
        """`rival` is how many leaves the same work keeps busy elsewhere in the program's space."""
        self.outline, self.target, self.space, self.budget = outline, target, space, budget
        self._code = compile_body(self._nests(None, self._extents, ()), target)
        self._stack = stack_bytes(outline.values, self._code)
        may_unroll = "unroll" in space.allow and target.costs is not None
        self._unroller = Unroller(target, operand_bits) if may_unroll else None
        self._unrolling = cache(self._unrolling)
        self._plans: dict[tuple[Option, ...], Plan] = {}
        self._names = [model.name for model in outline.classes]
        self._spread = [n for n in range(outline.outer) if can_spread(outline.classes[n], space)]
        self._hosted = [n for n in range(outline.outer) if self._may_loop_on_host(n)]
        self._variants = cache(self._variants)
        self._tiles = cache(self._tiles)
        self._leaf = cache(self._leaf)
        self._later_decisions = cache(self._later_decisions)
        self._least_memory: int | None = None
        self._fits_memory = False
        self.placements = self._feasible_placements(rival)
        self.highest = max((placement.busy for placement in self.placements), default=0)
        levels = [level.name for level in target.hierarchy]
        self._decisions = [f"{self._names[n]}.leaves" for n in self._spread]
        self._decisions += [
            f"{self._names[n]}.{level}" for level in levels[::-1] for n in self._spread
        ]
        self._by_values = {self._values(placement): placement for placement in self.placements}
        rows = [
            (values, self._later_decisions(self._leaf(p))) for values, p in self._by_values.items()
        ]
        self.tree = trie(self._decisions, rows)

    @property
    def _extents(self) -> Shape:
        return tuple(model.extent for model in self.outline.classes)

    def _values(self, placement: Placement) -> tuple[Option, ...]:
        rows = (placement.spread, *placement.factors[::-1])
        return tuple(row[n] for row in rows for n in self._spread)

    def _feasible_placements(self, rival: int) -> list[Placement]:
        """The highest occupancy is not known before a placement that fits is found."""
        share = self.space.min_occupancy
        work = prod(self.outline.classes[n].extent for n in self._spread)
        fewest = share * max(min(self.target.leaves, work), rival)
        while True:
            found = placements(
                self.outline, self.target, self.space, fewest, self.budget.placements
            )
            feasible = [placement for placement in found if self._variants(self._leaf(placement))]
            needed = share * max([rival, *(placement.busy for placement in feasible)])
            if fewest <= max(needed, 1):
                return [placement for placement in feasible if placement.busy >= needed]
            fewest = needed or fewest / 4

    def _leaf(self, placement: Placement) -> _Leaf:
        target, rows, units = self.target, placement.factors, placement.units
        sharing: list[tuple[int | None, int]] = []
        for buffer in self.outline.buffers if "share" in self.space.allow else ():
            level = 0
            while level < target.reach(target.memory_level):
                if any(rows[-1 - level][n] > 1 for n in buffer.classes if n < self.outline.outer):
                    break
                level += 1
            if buffer.input is not None and prod(units[len(units) - level :]) > 1:
                sharing.append((buffer.input, level))
        split = [n for n in range(self.outline.dims, self.outline.outer) if rows[-1][n] > 1]
        combines = len(split) == 1 and target.reach(target.memory_level) > 0
        combined = split[0] if combines and self.outline.classes[split[0]].can_combine else None
        return _Leaf(placement.tile, units, tuple(sharing), combined)

    def _may_loop_on_host(self, number: int) -> bool:
        """A resident operand is on the device whole, so no host loop brings it in parts."""
        resident = (buffer for buffer in self.outline.buffers if buffer.is_resident)
        brings_in = any(number in buffer.classes for buffer in resident)
        return self.outline.classes[number].can_loop_on_host and not brings_in

    def _variants(self, leaf: _Leaf) -> list[_Variant]:
        """Return the ways to share, combine and loop on the host for which all limits hold."""
        variants = [
            variant
            for share in ([False, True] if leaf.sharing else [False])
            for combine in ([False] if leaf.combined is None else [False, True])
            for variant in self._host_loops(leaf, share, combine)
        ]
        if self.target.scratchpad_level is not None:
            return [variant for variant in variants if self._staging(leaf, variant)]
        sizes = (leaf_sizes(self.outline, leaf.tile, variant.host) for variant in variants)
        return [
            v for v, size in zip(variants, sizes, strict=True) if self._fits_code(None, size, ())
        ]

    def _host_loops(self, leaf: _Leaf, share: bool, combine: bool) -> list[_Variant]:
        """None; or the shortest that fits over one class; or else several that fit together."""
        classes = self.outline.classes
        least = tuple(
            1 if c.can_loop_in_kernel else n for c, n in zip(classes, leaf.tile, strict=False)
        )
        # Partials are combined in place only if all of them are on the device at once.
        free = [n for n in self._hosted if not (combine and n < self.outline.dims)]
        if any(trips > 1 and n not in free for n, trips in enumerate(least)):
            return []

        def longer(host: Shape, n: int) -> list[_Variant]:
            trips = (d for d in divisors(leaf.tile[n]) if d > host[n] and is_allowed(d, self.space))
            return [_Variant(share, combine, (*host[:n], d, *host[n + 1 :])) for d in trips]

        def fitting(variants: list[_Variant]) -> list[_Variant]:
            return next(([v] for v in variants if self._fits(leaf, v)), [])

        variant = _Variant(share, combine, least)
        found = fitting([variant]) + [v for n in free for v in fitting(longer(least, n))]
        while not found and (steps := [v for n in free for v in longer(variant.host, n)[:1]]):
            variant = min(steps, key=lambda step: self._memory(leaf, step))
            found = fitting([variant])
        return found

    def _memory(self, leaf: _Leaf, variant: _Variant) -> int:
        target, sizes = self.target, leaf_sizes(self.outline, leaf.tile, variant.host)
        sharing = dict(leaf.sharing) if variant.share else {}
        return sum(
            slot_bytes(buffer.shape(sizes), buffer.itemsize, target)
            * target.copies(leaf.units, target.memory_level, sharing.get(buffer.input, 0))
            * (2 if variant.combine and buffer.is_output else 1)
            for buffer in self.outline.buffers
        )

    def _fits(self, leaf: _Leaf, variant: _Variant) -> bool:
        needed, memories = self._memory(leaf, variant), leaf.units[: self.target.memory_level + 1]
        self._least_memory = min(needed, self._least_memory or needed)
        fits = needed <= self.budget.memory and needed * prod(memories) <= self.budget.host_memory
        self._fits_memory |= fits
        return fits

    def _staging(self, leaf: _Leaf, variant: _Variant) -> tuple[Staging, list[Shape]] | None:
        sizes = leaf_sizes(self.outline, leaf.tile, variant.host)
        level = self.target.scratchpad_level
        assert level is not None
        units = (*[1] * (level + 1), *leaf.units[level + 1 :])
        return self._tiles(sizes, units, leaf.sharing if variant.share else ())

    def _tiles(
        self, sizes: Shape, units: Shape, sharing: tuple[tuple[int | None, int], ...]
    ) -> tuple[Staging, list[Shape]] | None:
        """The first way of staging for which a tile fits, and its largest tiles."""
        shared, pow2 = tile_sharing(dict(sharing), self.target), self.space.factors == "pow2"
        for staging in self.outline.stagings:
            tiles = largest_tiles(
                staging, sizes, units, shared, self._room(units), self.target, pow2
            )
            if tiles := [tile for tile in tiles if self._fits_code(staging, sizes, tile)]:
                return staging, tiles
        return None

    def _room(self, units: Shape) -> int:
        """Return what is left of a scratchpad. All kernels of a binary have the same stacks."""
        target = self.target
        if self.budget.has_neighbours and target.largest_stack:
            return target.free_scratchpad(target.counts, target.largest_stack)
        return target.free_scratchpad(units, self._stack)

    def _nests(self, staging: Staging | None, sizes: Shape, tile: Shape) -> Body:
        """Return the kernel with the most code that its DMAs can take."""
        worst = [moving(element_dmas(True, 1, 1, self.target) * 2, sharers=2)]
        added = [buffer for buffer in self.outline.buffers if buffer.added_for is not None]
        return nests_of(self.outline, staging, sizes, tile, None, lambda _: worst, added)

    def _fits_code(self, staging: Staging | None, sizes: Shape, tile: Shape) -> bool:
        target = self.target
        if 0 < target.largest_stack < self._stack:
            return False
        # Most kernels fit even if the compiler unrolls each of their nests as far as it can.
        nests = len(staging.nests) + len(staging.tiles) + len(staging.elements) if staging else 0
        unrolled = 3 * target.code.unrolls * max(inner_loops(self.outline.body), 1) + 64 * nests
        if binary_size([self._code]) + unrolled <= target.most_instructions:
            return True
        code = compile_body(self._nests(staging, sizes, tile), target)
        return binary_size([code]) + _CODE_MARGIN * code.size <= target.most_instructions

    def _later_decisions(self, leaf: _Leaf) -> Tree:
        names = ["share", "combine", *(f"{self._names[n]}.host" for n in self._hosted)]
        rows = [
            (
                (v.share, v.combine, *(v.host[n] for n in self._hosted)),
                self._tile_decisions(leaf, v),
            )
            for v in self._variants(leaf)
        ]
        return trie(names, rows)

    def _tile_decisions(self, leaf: _Leaf, variant: _Variant) -> Tree:
        if self.target.scratchpad_level is None:
            return DONE
        found = self._staging(leaf, variant)
        assert found is not None
        (staging, tiles), sizes = found, leaf_sizes(self.outline, leaf.tile, variant.host)
        tiled = tiled_classes(staging)

        def orders(tile: Shape) -> list[str]:
            """A tile stays in the scratchpad while a loop runs that it does not move with."""
            looped = [self._names[n] for n in tiled if tile[n] < sizes[n]]
            return looped[0 if len(staging.nests) == 1 else -1 :] or [""]

        def expand() -> Mapping[Option, Tree]:
            rows = [
                ([tile[n] for n in tiled], choice("innermost", dict.fromkeys(orders(tile), DONE)))
                for tile in tiles
            ]
            style = "nests" if staging.nests and not staging.is_whole else "whole"
            return {style: trie([f"{self._names[n]}.tile" for n in tiled], rows)}

        return Choice("staging", sum(len(orders(tile)) for tile in tiles), expand)

    def plan(self, point: Parameters) -> Plan:
        """Equal points give the same object, so that an estimate can remember its cost."""
        if (key := tuple(point.values())) not in self._plans:
            self._plans[key] = self._plan(point)
        return self._plans[key]

    def _plan(self, point: Parameters) -> Plan:
        placement = self._by_values[tuple(point[name] for name in self._decisions)]
        leaf = self._leaf(placement)
        host = tuple(
            int(point.get(f"{name}.host", 1)) for name in self._names[: self.outline.outer]
        )
        variant = _Variant(bool(point["share"]), bool(point["combine"]), host)
        found = None if self.target.scratchpad_level is None else self._staging(leaf, variant)
        innermost = point.get("innermost")
        staging, tile = (
            found and found[0],
            tuple(int(point.get(f"{name}.tile", 1)) for name in self._names),
        )
        return Plan(
            self.outline,
            self.target,
            placement,
            host,
            dict(leaf.sharing) if variant.share else {},
            leaf.combined if variant.combine else None,
            staging,
            tile,
            self._names.index(str(innermost)) if innermost else None,
            self._room(placement.units) if found else 0,
            self._unrolling(staging, leaf_sizes(self.outline, leaf.tile, host), tile),
        )

    def _unrolling(self, staging: Staging | None, sizes: Shape, tile: Shape) -> Mapping[str, int]:
        if self._unroller is None:
            return {}
        body, target = self._nests(staging, sizes, tile), self.target
        code = compile_body(body, target)
        room = target.most_instructions - binary_size([code]) - _CODE_MARGIN * code.size
        jammable = [
            nest.loops[position] if nest.loops else self._names[n]
            for nest in (staging or self.outline.stagings[0]).nests
            if nest.can_jam
            for position, n in enumerate(nest.classes)
            if self.outline.classes[n].kind == Kind.PARALLEL
        ]
        return self._unroller.factors(
            body, jammable, max(min(room / 2, self.budget.instructions), 0)
        )

    def placement_decisions(self, point: Parameters) -> Parameters:
        return {name: point[name] for name in self._decisions}

    def closest_placement(self, wanted: Parameters) -> Parameters:
        """Return the placement that makes the most of another compute's decisions for a class."""

        def likeness(values: tuple[Option, ...]) -> int:
            pairs = zip(self._decisions, values, strict=True)
            return sum(wanted.get(name, 1) == value for name, value in pairs)

        return dict(zip(self._decisions, max(self._by_values, key=likeness), strict=True))

    def baseline(self, share: bool = False) -> Parameters:
        """What a fair, fixed tiling pass would decide; with `share`, one that shares."""
        dims, highest = self.outline.dims, self.highest
        placement = max(
            (p for p in self.placements if p.busy >= _FILLED * highest),
            key=lambda p: (
                -prod(p.spread[dims:]),
                p.busy,
                -prod(p.tile) * prod(p.spread),
                p.spread,
                p.factors,
            ),
        )
        leaf = self._leaf(placement)
        variant = min(
            self._variants(leaf), key=lambda v: (prod(v.host), v.share != share, v.combine != share)
        )
        point: Parameters = dict(zip(self._decisions, self._values(placement), strict=True))
        point |= {"share": variant.share, "combine": variant.combine}
        point |= {f"{self._names[n]}.host": variant.host[n] for n in self._hosted}
        if self.target.scratchpad_level is not None and (found := self._staging(leaf, variant)):
            staging, tiles = found
            tile = max(tiles, key=lambda tile: (prod(tile), tile[::-1]))
            sizes, tiled = leaf_sizes(self.outline, leaf.tile, variant.host), tiled_classes(staging)
            point |= {f"{self._names[n]}.tile": tile[n] for n in tiled}
            looped = [self._names[n] for n in tiled if tile[n] < sizes[n]]
            point["innermost"] = looped[-1] if looped else ""
        return point

    def obstacle(self) -> str:
        """Which limit leaves the space empty."""
        target, least = self.target, self._least_memory
        if least is None and self.space.units:
            asked = ", ".join(f"{name} {list(counts)}" for name, counts in self.space.units.items())
            return f"it cannot be spread over the units that the space asks for ({asked})"
        if least is None:
            return "its workgroup is larger than the target, and cannot be made into loops"
        if least > self.budget.memory:
            resident = any(buffer.is_resident for buffer in self.outline.buffers)
            return (
                f"{'with its resident operands, ' * resident}it needs at least "
                f"{format_bytes(least)} of the memory of a "
                f"{target.hierarchy[target.memory_level].name}, "
                f"and has {format_bytes(self.budget.memory)}"
            )
        if not self._fits_memory:
            limit = format_bytes(self.budget.host_memory)
            return f"its buffers take more than {limit} of this computer's memory"
        owner = target.hierarchy[target.memory_level].name
        if 0 < target.largest_stack < self._stack:
            return (
                f"its kernel needs a stack of up to {format_bytes(self._stack)}, which is too much"
            )
        if (
            target.scratchpad_level is None
            or 1.25 * binary_size([self._code]) > target.most_instructions
        ):
            return f"its kernel does not fit the instruction memory of a {owner}"
        level = target.hierarchy[target.scratchpad_level]
        return (
            f"its smallest tiles and the reserved stacks do not fit "
            f"the {format_bytes(level.scratchpad or 0)} scratchpad of a {level.name}"
        )

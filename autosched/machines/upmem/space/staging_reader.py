"""Reading the ways to stage a kernel: as `stage` and `stage_elements` would, for any tile."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil, prod

from xdsl.ir import Block, Operation, SSAValue

from autosched.digests import text_digest
from autosched.domains.dependence import dependence_of
from autosched.ir.analysis.access import Access, Load, Store, accesses_in
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    defined_in,
    loop_name,
    loops_between,
    loops_in,
    perfect_nest,
    trips,
    var_of,
)
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import by_buffer, computes_from_memory, is_overwritten, is_staged
from autosched.ir.dtypes import INDEX, bytes_of, dtype_of
from autosched.machines.upmem.layout.code import arithmetic
from autosched.machines.upmem.layout.instructions import combining_instructions, select_instructions
from autosched.machines.upmem.layout.reading import KernelReader, live_values
from autosched.machines.upmem.space.summary import (
    Element,
    InnerLoop,
    Item,
    Staged,
    StagedSummary,
    StagedTile,
    Staging,
    TiledNest,
)
from autosched.space.axes_reader import tileable
from autosched.space.summary import MASK, Buffer
from autosched.space.summary_reader import SummaryReader
from autosched.targets.statements import Body, Nest, Statement


def staged_summary(reader: SummaryReader) -> StagedSummary:
    axes, added, staging = reader.axes, len(reader.added), _StagingReader(reader)
    # Tiling may double the loops, and each access may get a tile of its own.
    pointers = len(axes.accesses) + 2 * (added + len(axes.number)) + 4
    reduced = (value for value, buffer in reader.buffers.items() if buffer.reduction)
    step = next((reader.accumulation(value).steps[0] for value in reduced), None)
    summary = StagedSummary(
        **vars(reader.summary(may_combine=True)),
        stagings=staging.stagings(),
        body=staging.unstaged_body(),
        masking={x.added_for: staging.selects(x) for x in reader.added if x.name == MASK},
        values=live_values(reader.compute) + 4 * added + pointers // 2 + 2,
        combining=step and arithmetic(step, combining_instructions(step), frozenset()),
        ops=_ops_of(reader.compute),
    )
    if not any(model.can_lock for model in summary.classes):
        return summary
    # Shared outputs are staged whole: no lock is held across a DMA.
    staging = _StagingReader(reader, reader.outputs)
    stagings, body = staging.stagings()[:1], staging.unstaged_body()
    return replace(summary, locked=replace(summary, stagings=stagings, body=body, is_locked=True))


def _ops_of(compute: ComputeOp) -> Hashable:
    """Hash the arithmetic, the loads and the stores of a kernel, without their indices.

    Unlike `hash`, this gives the same in the process that resumes a run.
    """
    numbers = {argument: n for n, argument in enumerate[SSAValue](compute.kernel.args)}
    ops: list[object] = []
    for op in compute.body.walk():
        is_arithmetic = op.dialect_name() in ("arith", "math") and INDEX not in op.result_types
        if is_arithmetic or isinstance(op, Load | Store):
            operands = tuple(numbers[value] for value in op.operands if value in numbers)
            properties = op.properties.values() if is_arithmetic else ()
            ops += (op.name, *properties, *op.result_types, operands)
            numbers.update(dict.fromkeys(op.results, len(numbers)))
    return text_digest(" ".join(map(str, ops)))


class _StagingReader:
    def __init__(self, reader: SummaryReader, locked: Sequence[SSAValue] = ()) -> None:
        self.axes, self.compute = reader.axes, reader.compute
        self.buffers, self.added = reader.buffers, reader.added
        self.kernel, self._locked = KernelReader(self.compute, locked=locked), locked

    def stagings(self) -> tuple[Staging, ...]:
        """Return the ways in order of preference."""
        axes = self.axes
        is_indirect = any(not access.address.bounded for access in axes.accesses)
        options = [False, True] if is_indirect else [False]
        stagings = [
            self._whole(direct, len(self.compute.dims) + len(axes.band)) for direct in options
        ]
        if len(loops_in(self.compute)) > len(axes.band):
            stagings += [self._by_nest(direct) for direct in options]
        return tuple(stagings)

    def unstaged_body(self) -> list[Item]:
        return self._body({}, ())

    def selects(self, mask: Buffer) -> list[Statement]:
        """Return a select for each term that the loop of a mask accumulates, as `pad` adds them."""
        loop = next(x for x in self.axes.band if self.axes.number[var_of(x)] == mask.added_for)
        reduced, found = dependence_of(loop, self.compute).reduced, list[Statement]()
        everything = frozenset(range(len(self.axes.classes)))
        for store in (x.op for x in accesses_in(loop) if x.writes and x.buffer in reduced):
            inner = (x for x in ancestors(store) if isinstance(x, Loop) and x not in self.axes.band)
            inner = [x for x in inner if self.compute.is_ancestor(x)]
            accumulation = accumulation_of(store)
            for term in accumulation.terms if accumulation else ():
                count = select_instructions(1, dtype_of(term.type).itemsize == 8)
                # It is hoisted out of the innermost loops that its term does not vary with.
                keys = self.kernel.loops_of([term])
                around = next((inner[n:] for n, x in enumerate(inner) if var_of(x) in keys), [])
                own = frozenset([mask.added_for, *(self.axes.number.get(x, x) for x in keys)])
                costs = {"integer_cycles": prod(map(trips, around)) * count}
                found.append(Statement(costs, everything if around else own, size=ceil(count)))
        return found

    def _tiles(
        self, loops: Sequence[Loop], scope: Operation, direct: bool, nest: int
    ) -> Iterator[tuple[StagedTile, list[Access]]]:
        """Yield the tiles that staging in `scope` makes, and the accesses that each serves."""
        around = scope if scope is self.compute else scope.parent_op()
        assert around is not None
        inside = [access for access in self.axes.accesses if scope.is_ancestor(access.op)]
        for value, accesses in by_buffer(inside).items():
            is_skipped = direct and not all(access.address.bounded for access in accesses)
            if is_skipped or not all(map(computes_from_memory, accesses)):
                continue
            buffer = self.buffers[value]
            if value in self.axes.locals and defined_in(value, scope):
                yield StagedTile(buffer, buffer.spans, (), nest, is_loaded=False), accesses
                continue
            spans, origins = self.axes.spans(accesses, loops, scope)
            extents = [
                c.extent if any(var_of(loop) in c.loops for loop in loops) else 1
                for c in self.axes.classes
            ]
            size = prod(span.size(extents) for span in spans)
            yield (
                StagedTile(
                    buffer,
                    self.axes.with_dims(value, spans, self.axes.dim_span),
                    self.axes.with_dims(value, origins, self.axes.dim_origin),
                    nest,
                    not is_overwritten(accesses, size, around),
                    any(access.writes for access in accesses),
                    value in self.axes.operands and len(accesses) == len(self.axes.grouped[value]),
                    scope is self.compute or loops_between(scope, self.compute) is not None,
                    not all(access.in_bounds for access in accesses),
                    value in self._locked,
                ),
                accesses,
            )

    def _whole(self, direct: bool, outer: int) -> Staging:
        """The outer loops are tiled, and whatever is inside them is staged whole."""
        core = self.axes.band[-1].body.block if self.axes.band else self.compute.kernel
        tiles = list(self._tiles(self.axes.band, self.compute, direct, 0))
        for buffer in self.added:
            tiles.append(
                (StagedTile(buffer, buffer.spans, (buffer.spans[0]._replace(base=0),)), [])
            )
        return self._staging(
            [TiledNest(None, tuple(range(outer)), _is_straight(core))], {}, tiles, direct, ()
        )

    def _by_nest(self, direct: bool) -> Staging:
        """The outer loops run one iteration at a time, and each innermost nest is tiled."""
        nests, firsts = list[TiledNest](), dict[Hashable, tuple[int, int]]()
        tiles: list[tuple[StagedTile, list[Access]]] = []
        taken: list[Loop] = list(self.axes.band)
        for loop in loops_in(self.compute):
            nest = [loop, *perfect_nest(loop.body.block)]
            if loop not in taken and not loops_in(nest[-1]) and tileable(nest, loop) == nest:
                taken += nest
                tiles += self._tiles(nest, loop, direct, len(nests))
                firsts[var_of(loop)] = len(nests), len(nest)
                names = tuple(loop_name(inner) or "" for inner in nest)
                classes = tuple(self.axes.number[var_of(inner)] for inner in nest)
                nests.append(TiledNest(names, classes, _is_straight(nest[-1].body.block)))
        return self._staging(nests, firsts, tiles, direct, [b.itemsize for b in self.added])

    def _staging(
        self,
        nests: Sequence[TiledNest],
        firsts: Mapping[Hashable, tuple[int, int]],
        tiles: Sequence[tuple[StagedTile, list[Access]]],
        direct: bool,
        elements: Sequence[int],
    ) -> Staging:
        served = {access for _, accesses in tiles for access in accesses}
        left = [a for a in self.axes.accesses if computes_from_memory(a) and a not in served]
        return Staging(
            tuple(nests),
            tuple(tile for tile, _ in tiles),
            self._body(firsts, left),
            direct,
            (*elements, *(dtype_of(access.buffer.type).itemsize for access in left)),
            sum(bytes_of(local.type) for local in self.axes.locals if is_staged(local)),
        )

    def _body(
        self, firsts: Mapping[Hashable, tuple[int, int]], alone: Sequence[Access]
    ) -> list[Item]:
        """Return what the outer loops repeat, with classes as the keys of its loops.

        `firsts` gives the number and the depth of the tiled nest that starts at a loop, and
        `alone` the accesses that are staged by themselves.
        """
        elements = {a.op: Element(self.buffers[a.buffer], a.writes) for a in alone}

        def convert(body: Body) -> Iterator[Item]:
            for item in body:
                if isinstance(item, Statement):
                    if (op := self.kernel.ops.get(id(item))) and op in elements:
                        yield elements[op]
                    keys = frozenset(self.axes.number.get(key, key) for key in item.loops or ())
                    yield item._replace(loops=keys)
                elif item.key in firsts:
                    number, depth = firsts[item.key]
                    yield Staged(number, list(convert(_inside([item], depth))))
                else:
                    nest = item._replace(key=self.axes.number.get(item.key, item.key), body=())
                    yield InnerLoop(nest, list(convert(item.body)))

        return list(convert(_inside(self.kernel.body, len(self.axes.band))))


def _is_straight(block: Block) -> bool:
    """Bytewise products are left out, since their four accumulators leave no register to jam."""
    return not any(op.regions or BYTEWISE in op.attributes for op in block.ops)


def _inside(body: Body, depth: int) -> Body:
    """Return what a perfect nest of this depth repeats."""
    for _ in range(depth):
        (nest,) = body
        assert isinstance(nest, Nest)
        body = nest.body
    return body

"""The loops of a kernel, in the forms whose instructions `upmem/layout/code.py` counts.

An element that does not vary with a loop is held in a local. An unrolled innermost loop becomes
pointers that advance to an end pointer, around copies of its body. An unrolled outer loop is
jammed into the loops inside, which gives a register tile.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access, Load, Store, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import Loop, defined_in, statements, trips, unroll_of, var_of
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.trips import DataLoop
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.export import nests
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.statements import Iteration, hint_of
from autosched.machines.upmem.export.text import IDENTIFIER
from autosched.machines.upmem.export.tiles import TileWriter
from autosched.machines.upmem.export.widths import in_32_bits
from autosched.machines.upmem.layout.code import unrolled_whole
from autosched.machines.upmem.layout.kernel import KernelLayout
from autosched.machines.upmem.layout.reading import KernelReader
from autosched.targets.target import Target

TileElement = tuple[SSAValue, Expr]
"""A tile, and an address in it."""


class _Pointer(NamedTuple):
    name: str
    start: Expr
    step: int


@dataclass
class _Block:
    """An innermost loop whose unrolled body is being written."""

    loop: Loop
    counter: Var
    pointers: dict[TileElement, _Pointer] = field(default_factory=dict[TileElement, _Pointer])
    """By the address without its constant, so that all copies of an access share one."""


class KernelWriter(TileWriter):
    def __init__(self, kernel: KernelLayout, target: Target) -> None:
        super().__init__(kernel, target)
        self._unrolled = unrolled_whole(KernelReader(kernel.launch).body, target)
        self._held: dict[TileElement, str] = {}
        self._weights: dict[TileElement, tuple[str, Operation]] = {}
        """The four sums that stand for an accumulator, and the product that is added to it."""
        self._block: _Block | None = None
        self._shareable: set[Operation] = set()
        self._loaded: dict[TileElement, str] = {}
        """What the copies of a jammed body have loaded, for the other copies to use."""
        stores = (x.op for x in accesses_in(kernel.launch) if x.buffer in self.locked)
        updates = filter(None, map(accumulation_of, stores))
        self._under_lock = {op for update in updates for op in (update.load, *update.steps)}
        """These are written with their store, so that nothing else runs under its lock."""

    def statement(self, op: Operation) -> None:
        if op not in self._under_lock:
            super().statement(op)

    def loop(self, op: Loop | scf.ForOp) -> None:
        if not isinstance(op, Loop):
            super().loop(op)
        elif trips(op):
            outer = self.iteration
            self._jammed_loop(op, [outer])
            self.iteration = outer

    def _jammed_loop(self, loop: Loop, iterations: Sequence[Iteration]) -> None:
        """Write a loop once, for all the iterations of outer loops that are jammed into it."""
        var, factor = var_of(loop), unroll_of(loop)
        counter = var if factor == 1 else Var.below(("block", var.key), var.extent // factor)
        steps = [counter.expr * factor + step for step in range(factor)]
        is_innermost = not any(isinstance(op, Loop | DataLoop) for op in loop.body.walk())
        is_block = factor > 1 and counter.extent > 1 and is_innermost and not nests.moves_data(loop)
        prefix = "UNROLLED " if var in self._unrolled and not nests.moves_data(loop) else "ROLLED "
        with self._holding(loop, iterations):
            opened = self._advancing(loop, counter, prefix) if is_block else None
            with opened or self.counting(counter, hint_of(loop), prefix):
                if factor > 1 and nests.can_jam(loop):
                    self._body(loop, [x.bound(var, step) for x in iterations for step in steps])
                else:
                    for step in steps:
                        self._body(loop, [x.bound(var, step) for x in iterations])

    def _body(self, loop: Loop, iterations: Sequence[Iteration]) -> None:
        ops, inner = statements(loop.body.block), nests.inner_loop(loop.body.block)
        outer = self._shareable, self._loaded
        self._shareable = _shareable_loads(loop) if len(iterations) > 1 else set()
        self._loaded = {}
        for self.iteration in iterations:
            for op in ops[:-1] if inner else ops:
                self.statement(op)
        self._shareable, self._loaded = outer
        if inner and trips(inner):
            self._jammed_loop(inner, iterations)

    @contextmanager
    def _holding(self, loop: Loop, iterations: Sequence[Iteration]) -> Iterator[None]:
        """Load the elements that do not vary with a loop before it, and store them after it."""
        outer, stores = (dict(self._held), dict(self._weights)), list[str]()
        for accesses in nests.invariant_elements(loop) if trips(loop) > 1 else ():
            if accesses[0].buffer in self.locked:
                continue
            for self.iteration in iterations:
                stores += self._hold(accesses)
        yield
        for store in stores:
            self.out.line(store)
        self._held, self._weights = outer

    def _hold(self, accesses: Sequence[Access]) -> list[str]:
        """Declare the local for an element, and return the statements that write it back."""
        tile, out = accesses[0].buffer, self.out
        key, type = (tile, self.address(accesses[0])), c_type(tile.type).name
        if key in self._held:
            return []
        element, is_written = self.element(accesses[0]), any(x.writes for x in accesses)
        if product := nests.summed_product(accesses):
            name = out.names.of(self.label(tile), "sums")
            out.line(f"uint32_t {name}[4] = {{0}};")
            self._held[key], self._weights[key] = element, (name, product)
            return [f"{element} = add_i32({element}, join_weights({name}));"]
        name = out.names.of(self.label(tile), "value")
        self._held[key] = out.declare(type if is_written else f"const {type}", name, element)
        return [f"{element} = {name};"] if is_written else []

    @contextmanager
    def _advancing(self, loop: Loop, counter: Var, prefix: str) -> Iterator[None]:
        """Open an unrolled loop. Its head is written last, once its pointers are known."""
        out, block, start = self.out, _Block(loop, counter), len(self.out.lines)
        name = self.counters[counter] = out.names.counter(hint_of(loop))
        self._block = block
        out.depth += 1  # The names stay taken, since the pointers are declared outside.
        yield
        out.depth -= 1
        self._block = None
        body, out.lines[start:] = out.lines[start:], []
        pointers = list(block.pointers.values())
        for (tile, _), pointer in block.pointers.items():
            first = self.indices.offset(self.value(tile), pointer.start)
            out.declare(f"{c_type(tile.type).name} *", pointer.name, first)
        if not pointers or any(name in IDENTIFIER.findall(line.text) for line in body):
            setting, condition = f"int32_t {name} = 0", f"{name} < {counter.extent}"
            # Else the compiler computes each address from the counter.
            advances = [
                f"{name}++",
                *(f"{x.name} = opaque_address({x.name} + {x.step})" for x in pointers),
            ]
        else:
            advances = [f"{pointer.name} += {pointer.step}" for pointer in pointers]
            (tile, _), lead = min(block.pointers.items(), key=lambda item: item[1].step)
            end = f"{lead.name} + {lead.step * counter.extent}"
            setting, condition = f"{c_type(tile.type).name} *end = {end}", f"{lead.name} != end"
        out.line(f"{prefix}for ({setting}; {condition}; {', '.join(advances)}) {{")
        out.lines += body
        out.line("}")

    def element(self, access: Access) -> str:
        tile, address = access.buffer, self.address(access)
        if (tile, address) in self._held:
            return self._held[tile, address]
        block = self._block
        if block is None or tile not in self.kernel.tiles or not access.in_bounds:
            return super().element(access)
        step = address.stride(block.counter) or 0
        start = address - block.counter.expr * step
        if step <= 0 or any(
            v in access.points or defined_in(v.key, block.loop) for v in start.vars
        ):
            return super().element(access)
        key = tile, address - address.constant
        if key not in block.pointers:
            # It may first be met inside a branch, and its name must outlive that block.
            name = self.out.names.lasting(self.label(tile), "next")
            block.pointers[key] = _Pointer(name, start, step)
        pointer = block.pointers[key]
        return f"{pointer.name}[{start.constant - pointer.start.constant}]"

    def load(self, op: Load) -> None:
        (access,) = accesses_of(op)
        key = access.buffer, self.address(access)
        if op not in self._shareable or key in self._held:
            super().load(op)
        elif key in self._loaded:
            self.iteration.values[op.results[0]] = self._loaded[key]
        else:
            self.define(op.results[0], self.element(access))
            self._loaded[key] = self.value(op.results[0])

    def store(self, op: Store) -> None:
        (access,) = accesses_of(op)
        if access.buffer in self.locked:
            self._update(op, access)
        elif found := self._weights.get((access.buffer, self.address(access))):
            weights, product = found
            self.out.line(f"add_byte_products({weights}, {self._factors(product)});")
        elif nests.is_unrolled_accumulation(access):
            pinned = f"pinned_{c_type(op.value.type).suffix}({self.value(op.value)})"
            self.out.line(f"{self.checked(access)} = {pinned};")
        else:
            super().store(op)

    def _update(self, store: Store, access: Access) -> None:
        """Accumulate into a shared tile. The terms and the index's test come before the lock."""
        update = accumulation_of(store)
        assert update is not None
        for term in update.terms:
            if not IDENTIFIER.fullmatch(text := self.value(term)) and constant_of(term) is None:
                self.define(term, text)
        element = self.checked(access)
        with self.holding_lock(self.address(access)):
            self.iteration.values[update.load.results[0]] = element
            for step in reversed(update.steps):
                self.define(step.results[0], self.expression(step), is_inlined=True)
            self.out.line(f"{element} = {self.value(store.value)};")

    def expression(self, op: Operation) -> str:
        if nests.is_bytewise(op):
            return f"mul_bytewise({self._factors(op)})"
        return in_32_bits(op, [self.value(x) for x in op.operands]) or super().expression(op)

    def _factors(self, product: Operation) -> str:
        """Return the bytes of a product's operands. Those of a tile's element are loaded there."""
        operands = ((self.value(x), isinstance(x.owner, Load)) for x in product.operands)
        return ", ".join(
            f"bytes_at(&{text})" if is_loaded and text.endswith("]") else f"bytes_of({text})"
            for text, is_loaded in operands
        )


def _shareable_loads(loop: Loop) -> set[Operation]:
    """Return the loads of a loop's own block whose elements stay the same while it runs."""
    accesses = accesses_in(loop)
    written = {access.buffer for access in accesses if access.writes}
    return {
        access.op
        for access in accesses
        if isinstance(access.op, Load)
        and access.op.parent_op() is loop
        and access.buffer not in written
        and access.in_bounds
        and not any(nests.is_bytewise(use.operation) for use in access.op.results[0].uses)
    }

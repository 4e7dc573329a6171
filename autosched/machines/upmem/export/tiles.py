"""The C of a kernel's memory: its slots in MRAM, its tiles, and the DMAs between them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod

from xdsl.dialects import memref
from xdsl.ir import SSAValue

from autosched.domains.staging import other_side
from autosched.ir.analysis.access import Access, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs
from autosched.ir.dialect.kernel import Allocation, by_buffer, is_staging, locked_buffers
from autosched.ir.dtypes import Shape, row_major, shape_of
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.statements import StatementWriter
from autosched.machines.upmem.export.text import grouped, plain
from autosched.machines.upmem.layout.dma import Mirror
from autosched.machines.upmem.layout.kernel import KernelLayout, leaves_of
from autosched.targets.alignment import contiguous, word_of
from autosched.targets.target import Target

TASKLET = "tasklet"
"""The parameter of a kernel that holds the tasklet's number."""
LOCK_POOL, _LOCKS = "lock_pool", "locks"
"""The binary's locks, and a kernel's copy of their description, which can stay in registers."""


def slots_of(kernel: KernelLayout) -> list[SSAValue]:
    """Return what a kernel has in MRAM, in an order that deduplicated kernels share."""
    results = (value for op in kernel.launch.walk() for value in op.results)
    return [*kernel.launch.body.block.args, *(x for x in results if x in kernel.memory)]


def label_of(slot: SSAValue, kernel: KernelLayout) -> str:
    """Return a name for a slot. One without its own is called after its role."""
    arguments, inputs = kernel.launch.body.block.args, len(kernel.launch.inputs)
    role = "local" if slot not in arguments else "in" if arguments.index(slot) < inputs else "out"
    return plain(slot.name_hint, role)


class TileWriter(StatementWriter):
    """Writes a kernel with every address and every DMA as its layout has them."""

    def __init__(self, kernel: KernelLayout, target: Target) -> None:
        super().__init__(on_host=False)
        self.kernel, self._target = kernel, target
        self._tasklets = leaves_of(kernel.units, target)
        self._tasklet = Var.below(TASKLET, self._tasklets)
        self.counters[self._tasklet] = TASKLET
        self.locked = locked_buffers(kernel.launch)
        self._copies = by_buffer([x for x in accesses_in(kernel.launch) if is_staging(x.op)])

    def start(self, offsets: Mapping[SSAValue, str]) -> None:
        """Declare the tasklet's slots, given where each buffer starts, and clear those it must."""
        for slot, offset in offsets.items():
            placed = self.kernel.memory[slot]
            own = self._tasklet.expr // placed.sharers * placed.slot_bytes
            type = f"__mram_ptr {c_type(slot.type).name} *"
            start = self.indices.offset("HEAP" if offset == "0" else f"HEAP + {offset}", own)
            name = self.out.names.of(label_of(slot, self.kernel), "mram")
            self.iteration.values[slot] = self.out.declare(type, name, f"({type})({start})")
        if any(tile in self.locked for tile in self.kernel.tiles):
            self.out.declare("struct mutex_pool", _LOCKS, LOCK_POOL)
        for slot in self.kernel.cleared:
            placed = self.kernel.memory[slot]
            arguments = f"{self.value(slot)}, {placed.slot_bytes}"
            if placed.sharers == 1:
                self.out.line(f"clear_words({arguments});")
            else:
                turn = self.indices.value(self._tasklet.expr % placed.sharers)
                self.out.line(f"clear_share({arguments}, {turn}, {placed.sharers});")

    def out_of_range(self, buffer: SSAValue, index: str, extent: int) -> str:
        return "halt();"

    def extents(self, buffer: SSAValue) -> Shape:
        """The padding that rounds a tile's rows up to words stands for no element."""
        shape = shape_of(buffer.type)
        if buffer not in self.kernel.tiles or buffer not in self._copies or not shape:
            return shape
        copied = max(copy.indices[-1].high for copy in self._copies[buffer]) + 1
        is_padding = 0 < shape[-1] - copied < word_of(c_type(buffer.type).size, self._target)
        return (*shape[:-1], copied) if is_padding else shape

    def allocate(self, op: Allocation) -> None:
        tile, out, type = op.memref, self.out, c_type(op.memref.type).name
        if tile in self.kernel.memory:
            return
        if tile not in self.kernel.tiles:
            self.iteration.values[tile] = out.declare(
                type, out.names.of(tile.name_hint, "value"), "0"
            )
            return
        placed, tasklet = self.kernel.tiles[tile], self._tasklet.expr
        if placed.sharers > 1:  # Other tasklets fill it too, so its pointer is not `restrict`.
            start, pointer = tasklet // placed.sharers * placed.bytes, f"{type} *"
        else:
            start = tasklet * self.kernel.own_bytes + self.kernel.shared_bytes
            pointer = f"{type} *restrict"
        name = out.names.of(self.label(tile), "tile")
        base = f"(uint8_t *)opaque_address({self.indices.offset('scratchpad', start)})"
        address = f"({type} *)({self.indices.offset(base, Expr.of(placed.offset))})"
        self.iteration.values[tile] = out.declare(pointer, name, address)
        if placed.mirror and placed.mirror.is_shifted:
            self._declare_shift(tile, placed.mirror)
        if placed.mirror and placed.mirror.is_preloaded:
            self._move_rows(tile, placed.mirror, saves=False)

    def label(self, buffer: SSAValue) -> str:
        """Return a name for a tile: that of the buffer which it stages, if there is one."""
        for copy in self._copies.get(buffer, ()):
            if (source := other_side(copy).buffer) in self.kernel.memory:
                return label_of(source, self.kernel)
        return plain(buffer.name_hint, "local")

    def _declare_shift(self, tile: SSAValue, mirror: Mirror) -> None:
        """The shift is the column less the start of the window."""
        word, column = word_of(c_type(tile.type).size, self._target), self.bind(mirror.column)
        text, last = f"(uint32_t){grouped(self.indices.address(column))}", mirror.last_start
        stays_in_row = column.bounded and column.high - column.high % word <= last
        if stays_in_row or mirror.window == word:
            shift = f"{text} % {word}"
        else:
            shift = f"{text} < {last} ? {text} % {word} : {text} - {last}" if last else text
        name = self.out.declare(
            "const int32_t", self.out.names.of(self.label(tile), "shift"), shift
        )
        var = Var.below((name, tile), mirror.window + 1)
        self.counters[var] = name
        self.iteration.variables[_shift_of(tile)] = var.expr

    def address(self, access: Access) -> Expr:
        """Return where in its tile or its slot an element lies, in the present iteration."""
        if access.buffer in self.kernel.memory:
            return self.bind(self.kernel.memory[access.buffer].address_of(access.indices))
        placed = self.kernel.tiles.get(access.buffer)
        if placed is None or placed.mirror is None:
            return self.bind(access.address)
        address = dot(access.indices, row_major(placed.shape))
        return self.bind(
            address + (_shift_of(access.buffer).expr if placed.mirror.is_shifted else 0)
        )

    def element(self, access: Access) -> str:
        name = self.value(access.buffer)
        if access.buffer not in self.kernel.tiles:
            return name
        return f"{name}[{self.indices.address(self.address(access))}]"

    def copy(self, op: memref.CopyOp) -> None:
        source, target = accesses_of(op)
        saves = target.buffer in self.kernel.memory
        if not saves and source.buffer not in self.kernel.memory:
            super().copy(op)
            return
        near, far = (source, target) if saves else (target, source)
        placed = self.kernel.tiles[near.buffer]
        sharers = placed.sharers if self._is_common(near.buffer, saves) else 1
        if sharers > 1:
            if self.kernel.code.routines:  # A neighbour whose frame they broke may never arrive.
                self.out.line("test_stack_guard();")
            self.out.line(f"barrier_wait(&barrier_of_{self._tasklets});")
        if placed.mirror:
            self._move_rows(near.buffer, placed.mirror, saves)
        else:
            self._move_elements(near, far, sharers)
        if sharers > 1:
            self.out.line(f"barrier_wait(&barrier_of_{self._tasklets});")

    def _is_common(self, tile: SSAValue, saves: bool) -> bool:
        """Whether a tile's sharers move it together. They all load it, and save a shared output."""
        return not saves or tile in self.locked

    def _move_rows(self, tile: SSAValue, mirror: Mirror, saves: bool) -> None:
        far = other_side(self._copies[tile][0])
        corners = [{var: Expr.of(var.high * end) for var in far.points} for end in (0, 1)]
        for indices in dict.fromkeys((*(x.substitute(at) for x in far.indices),) for at in corners):
            self.check(far.buffer, indices)
        dmas, sharers = mirror.dmas(saves, self._target), self.kernel.tiles[tile].sharers
        left, run = contiguous(mirror.rows, mirror.window)
        extents = tuple(extent for extent, _ in mirror.rows[:left])
        parts = dmas.count // dmas.pieces
        is_split = sharers > 1 and self._is_common(tile, saves)
        shape = (*extents, parts if is_split else 1)
        with self._each(shape, sharers if is_split else 1, "r") as (*row, part):
            start = mirror.base + mirror.column + dot(row, (s for _, s in mirror.rows))
            if mirror.is_shifted:
                start -= _shift_of(tile).expr
            slot = self.indices.offset(self.value(far.buffer), self.bind(start))
            local = self.indices.offset(self.value(tile), dot(row, row_major(extents)) * run)
            arguments = (
                f"{local}, {slot}, {dmas.size}" if saves else f"{slot}, {local}, {dmas.size}"
            )
            if parts == 1:
                self.out.line(f"{'mram_write' if saves else 'mram_read'}({arguments});")
            elif is_split:
                function = "save_part" if saves else "load_part"
                self.out.line(f"{function}({arguments}, {self.indices.value(part)});")
            else:
                self.out.line(f"{'save_words' if saves else 'load_words'}({arguments});")

    def _move_elements(self, near: Access, far: Access, sharers: int) -> None:
        with self._each(tuple(var.extent for var in near.points), sharers, "e") as point:
            values = dict(zip(near.points, point, strict=True))
            near, far = (_at(access, values) for access in (near, far))
            self.check(far.buffer, far.indices)
            element, suffix = self.checked(near), c_type(far.buffer.type).suffix
            place = f"{self.value(far.buffer)}, {self.indices.address(self.address(far))}"
            if far.writes and sharers > 1:  # Another tasklet may save the rest of its word.
                with self.holding_lock(
                    self.address(far) // word_of(c_type(far.buffer.type).size, self._target)
                ):
                    self.out.line(f"save_{suffix}({element}, {place});")
            elif far.writes:
                self.out.line(f"save_{suffix}({element}, {place});")
            else:
                self.out.line(f"{element} = load_{suffix}({place});")

    @contextmanager
    def holding_lock(self, address: Expr) -> Iterator[None]:
        number = f"(uint16_t){grouped(self.indices.address(address))}"
        self.out.line(f"mutex_pool_lock(&{_LOCKS}, {number});")
        yield
        self.out.line(f"mutex_pool_unlock(&{_LOCKS}, {number});")

    @contextmanager
    def _each(self, shape: Shape, sharers: int, letter: str) -> Iterator[Sequence[Expr]]:
        """Open loops over the points of a shape. Tasklets that share them take turns."""
        if sharers == 1:
            points = box("copy", shape)
            with self.nest(points, letter):
                yield exprs(points)
            return
        turn, first = (
            Var.below("turn", prod(shape)),
            self.indices.value(self._tasklet.expr % sharers),
        )
        self.counters[turn] = "turn"
        head = f"for (int32_t turn = {first}; turn < {turn.extent}; turn += {sharers})"
        with self.out.block(head if turn.extent > 1 else f"if ({first} == 0)"):
            yield [turn.expr // s % n for s, n in zip(row_major(shape), shape, strict=True)]


def _shift_of(tile: SSAValue) -> Var:
    """Return the variable that stands for a tile's shift until an iteration binds it."""
    return Var.below(("shift", tile), 2)


def _at(access: Access, values: Mapping[Var, Expr]) -> Access:
    indices = tuple(index.substitute(values) for index in access.indices)
    return replace(access, indices=indices, address=access.address.substitute(values))

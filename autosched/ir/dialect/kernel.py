"""Reading and editing the kernel of a compute: its buffers, its tiles and its outer loops.

Nothing here asks whether an edit is legal. That is for `autosched.domains` to say.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.access import (
    ACCESSING,
    Access,
    Footprint,
    Load,
    Store,
    accesses_in,
    accesses_of,
    build_load,
    build_store,
    footprint,
    redirect,
)
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    before,
    build_index,
    build_nest,
    erase,
    innermost_body,
    is_folded,
    loop_name,
    loops_between,
    move,
    remove_loop,
    replace_uses,
    terminator_of,
    trips,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.proofs import injective
from autosched.ir.analysis.views import Layout, View, place, root_of
from autosched.ir.dense import segment_sizes
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.cnm import RESIDENT, SCRATCHPAD, SHARED, LaunchOp
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dtypes import INDEX, Shape, element_of, memref_type, shape_of, space_of

Kernel = ComputeOp | LaunchOp
Allocation = memref.AllocOp | memref.AllocaOp


def is_in_kernel(op: Operation) -> bool:
    return any(isinstance(outer, Kernel) for outer in ancestors(op))


def by_buffer(accesses: Sequence[Access]) -> dict[SSAValue, list[Access]]:
    grouped: dict[SSAValue, list[Access]] = {}
    for access in accesses:
        grouped.setdefault(access.buffer, []).append(access)
    return grouped


def accessors_of(buffer: SSAValue, scope: Operation) -> list[Operation]:
    """The ops that read or write a buffer, in program order."""
    return [op for op in ACCESSING.within(scope) if buffer in map(root_of, op.operands)]


def accesses_to(buffer: SSAValue, scope: Operation) -> list[Access]:
    ops = accessors_of(buffer, scope)
    return [access for op in ops for access in accesses_of(op) if access.buffer is buffer]


def redirect_all(
    accesses: Sequence[Access], buffer: SSAValue, indices: Callable[[Access], Sequence[Expr]]
) -> None:
    # Last first, since an index may be the result of an earlier load that is replaced too.
    for access in reversed(accesses):
        redirect(access, buffer, indices(access))


def build_buffer(builder: Builder, element: Attribute, shape: Shape, name: str | None) -> SSAValue:
    """A new memref on the host."""
    return _allocate(builder, memref.AllocOp, memref_type(element, shape), name)


def build_resident(builder: Builder, element: Attribute, shape: Shape, name: str) -> SSAValue:
    """A new memref on the host for numbers that no call changes, so that set-up can make them."""
    buffer = build_buffer(builder, element, shape, name)
    assert isinstance(buffer.owner, Operation)
    buffer.owner.attributes[RESIDENT] = UnitAttr()
    return buffer


def build_local(builder: Builder, type: Attribute, name: str | None) -> SSAValue:
    """A new memref that lives until the end of its block."""
    return _allocate(builder, memref.AllocaOp, type, name)


def _allocate(
    builder: Builder, kind: type[Allocation], result: Attribute, name: str | None
) -> SSAValue:
    buffer = builder.insert(kind.create(result_types=[result], properties=segment_sizes(0, 0)))
    buffer.memref.name_hint = name
    return buffer.memref


def is_staged(buffer: SSAValue) -> bool:
    return space_of(buffer.type) == SCRATCHPAD


def staged_tiles(kernel: Kernel) -> list[SSAValue]:
    return [
        op.memref for op in kernel.walk() if isinstance(op, Allocation) and is_staged(op.memref)
    ]


def move_local(old: SSAValue, accesses: Sequence[Access], space: str | None) -> None:
    """Put a buffer of the kernel into another memory space."""
    assert isinstance(old.owner, Allocation)
    type = memref_type(element_of(old.type), shape_of(old.type), space=space)
    new = build_local(before(old.owner), type, old.name_hint)
    redirect_all(accesses, new, lambda access: access.indices)
    erase(old.owner)


def is_register(buffer: SSAValue) -> bool:
    """Whether this is a local scalar, which needs no staging."""
    return isinstance(buffer.owner, Allocation) and not shape_of(buffer.type)


def is_staging(op: Operation) -> bool:
    return isinstance(op, memref.CopyOp) and any(map(is_staged, op.operands))


def has_staging(scope: Operation) -> bool:
    """Whether an op holds a copy to or from the scratchpad."""
    return any(map(is_staging, scope.walk()))


def computes_from_memory(access: Access) -> bool:
    """Whether an access is one that a target with a scratchpad forbids."""
    return not (is_staging(access.op) or is_staged(access.buffer) or is_register(access.buffer))


def shared_outputs(kernel: Kernel) -> dict[SSAValue, int]:
    """The kernel's arguments that several leaves update under locks, each with its level."""
    levels, first = kernel.levels, len(kernel.inputs)
    if not any(levels[first:]):
        return {}
    pairs = zip(kernel.body.block.args[first:], levels[first:], strict=True)
    return {x: level for x, level in pairs if level and prod(kernel.hierarchy[-level:]) > 1}


def locked_buffers(kernel: Kernel) -> set[SSAValue]:
    """The shared outputs of a kernel, and the tiles in which they are staged."""
    outputs = shared_outputs(kernel)
    copies = (op for x in outputs for op in accessors_of(x, kernel) if is_staging(op))
    return {*outputs, *(root_of(side) for op in copies for side in op.operands)}


def tile_level(kernel: Kernel, tile: SSAValue) -> int:
    """How many innermost dimensions share a tile: as many as hold the same data in it."""
    if not isinstance(tile.owner, Allocation) or SHARED not in tile.owner.attributes:
        return 0
    levels: dict[SSAValue, int] = dict(zip(kernel.body.block.args, kernel.levels, strict=True))
    found: list[int] = []
    is_locked = tile in locked_buffers(kernel)
    for write in (access for access in accesses_to(tile, kernel) if access.writes):
        if is_locked and not is_staging(write.op):
            continue
        if not is_staging(write.op) or loops_between(write.op, kernel) is None:
            return 0
        source = accesses_in(write.op)[0]
        found.append(levels.get(source.buffer, 0) if source.in_bounds and write.in_bounds else 0)
    return min(found, default=0)


def is_overwritten(accesses: Sequence[Access], size: int, scope: Operation) -> bool:
    """Whether these accesses to `size` elements write them all, and read none before."""
    if not accesses or not accesses[0].writes:
        return False
    first = accesses[0]
    loops = loops_between(first.op, scope)
    if loops is None or not first.address.bounded:
        return False
    points = [v for v in (*map(var_of, loops), *first.points) if v in first.address.vars]
    if prod(var.extent for var in points) != size or not injective([first.address], points):
        return False
    block = first.op.parent
    assert block is not None
    return all(
        access.writes
        or not (loops and loops[0].is_ancestor(access.op))
        or (access.address == first.address and block.is_ancestor(access.op))
        for access in accesses
    )


def rebind(
    compute: ComputeOp, position: int, shape: Shape, indices: Callable[[Access], Sequence[Expr]]
) -> None:
    """Give a kernel argument another shape, and each access to it other indices."""
    old = compute.kernel.args[position]
    accesses = accesses_to(old, compute)
    new = compute.kernel.insert_arg(memref_type(element_of(old.type), shape), position)
    new.name_hint = old.name_hint
    redirect_all(accesses, new, indices)
    compute.kernel.erase_arg(old)


def wrap_in_compute(op: Operation, operands: Sequence[Operand]) -> ComputeOp:
    """Move an op into a new compute of one leaf. It still uses the host's values."""
    compute = before(op).insert(ComputeOp.get((), operands))
    compute.location = op.location
    move([op], before(terminator_of(compute.kernel)))
    return compute


def with_window(compute: ComputeOp, operand: Operand, window: Layout) -> Operand:
    host, indices = place(window, compute, operand.host)
    return replace(operand, host=host, indices=indices)


def add_window(compute: ComputeOp, operand: Operand) -> SSAValue:
    """Add the last input or the last output, and return the kernel's argument."""
    operands = compute.distribution
    position = len(operands) if operand.is_output else len(compute.inputs)
    operands.insert(position, operand)
    compute.distribute(compute.hierarchy, operands)
    type = memref_type(element_of(operand.host.type), operand.shape)
    argument = compute.kernel.insert_arg(type, position)
    argument.name_hint = operand.host.name_hint
    return argument


def add_input(compute: ComputeOp, host: SSAValue) -> SSAValue:
    """Broadcast a memref to the leaves, and return the kernel's argument."""
    return add_window(compute, Operand(host, (), is_output=False))


def remove_operand(compute: ComputeOp, position: int) -> None:
    """Remove an operand whose argument the kernel no longer uses."""
    operands = compute.distribution
    del operands[position]
    compute.kernel.erase_arg(compute.kernel.args[position])
    compute.distribute(compute.hierarchy, operands)


def core_of(compute: ComputeOp) -> Builder:
    """A builder at the start of what the kernel's outer loops repeat."""
    return Builder(InsertPoint.at_start(innermost_body(compute.kernel)))


def slides(accesses: Sequence[Access], axis: int, var: Var) -> bool:
    """Whether a loop moves all accesses to an operand along an axis at one constant pace."""
    buffer = accesses[0].buffer
    indices = [access.indices[axis] for access in accesses]
    paces = {index.stride(var) for index in indices}
    in_bounds = all(
        index.low >= 0 and index.high < shape_of(buffer.type)[axis] for index in indices
    )
    movable = in_bounds and not isinstance(buffer.owner, Allocation)
    return paces == {0} or (len(paces) == 1 and None not in paces and movable)


@read_only()
def needs_value(compute: ComputeOp, loop: Loop) -> bool:
    """Whether the kernel does more with a loop's variable than slide over its operands."""
    return is_computed_with(loop.body.block.args[0]) or not all(
        slides(accesses, axis, var_of(loop))
        for accesses in by_buffer(accesses_in(compute)).values()
        for axis in range(len(accesses[0].indices))
    )


def is_computed_with(value: SSAValue) -> bool:
    """Whether an index is more than a part of some addresses."""
    for use in value.uses:
        user = use.operation
        if isinstance(user, Load | View) or (isinstance(user, Store) and use.index > 0):
            continue
        folded = len(user.results) == 1 and is_folded(user.results[0])
        if not folded or is_computed_with(user.results[0]):
            return True
    return False


def pass_variable(compute: ComputeOp, loop: Loop, at_setup: bool = True) -> None:
    """Make an outer loop only slide: where the kernel needs its value, load it from an input.

    A leaf does not know its coordinates, so this comes before a loop leaves the kernel.
    """
    if not needs_value(compute, loop):
        return
    var, variable = var_of(loop), loop.body.block.args[0]
    build = build_resident if at_setup else build_buffer
    numbers = build(before(compute), INDEX, (trips(loop),), "index")
    builder, at = build_nest(before(compute), [var])
    build_store(builder, build_index(builder, *at([var.expr])), numbers, at([var.expr]))
    accesses = accesses_in(compute)
    grouped = by_buffer(accesses)
    uses = list(variable.uses)
    loaded = build_load(core_of(compute), add_input(compute, numbers), [var.expr])
    replace_uses(uses, loaded)
    for access in reversed(accesses):
        indices = [
            index
            if slides(grouped[access.buffer], axis, var)
            else index.substitute({var: Var(loaded).expr})
            for axis, index in enumerate(access.indices)
        ]
        redirect(access, access.buffer, indices)


def narrowed(window: Layout, box: Footprint, values: dict[Var, Expr]) -> Layout:
    """The part of a window that a footprint covers, without its unit axes."""
    axes = [(box.shape[axis], window.strides[axis] * box.steps[axis]) for axis in box.axes]
    offset = window.address([offset.substitute(values) for offset in box.offsets])
    return Layout(window.root, offset, tuple(n for n, _ in axes), tuple(s for _, s in axes))


def hoist_loop(compute: ComputeOp, loop: Loop, value: Expr, hierarchy: Shape) -> None:
    """Remove an outer loop that only slides. The operands' maps move with `value` instead."""
    var, operands = var_of(loop), compute.distribution
    for position, operand in enumerate(operands):
        accesses = accesses_to(compute.kernel.args[position], compute)
        if not any(var in access.address.vars for access in accesses):
            continue
        box = footprint(accesses, lambda other: other == var)
        window = narrowed(operand.window, box, {var: value})
        operands[position] = with_window(compute, operand, window)
        rebind(compute, position, window.shape, box.squeezed)
    remove_loop(loop)
    redistribute(compute, hierarchy, operands)


def lift_loop(compute: ComputeOp, loop: Loop) -> None:
    """Make an outer loop of the kernel the last dimension of the workgroup."""
    pass_variable(compute, loop, at_setup=False)  # A host loop may yet bring it in parts.
    dim = Var.below(len(compute.hierarchy), trips(loop))
    hoist_loop(compute, loop, dim.expr, (*compute.hierarchy, dim.extent))
    if name := loop_name(loop):
        compute.name_dims([*compute.dim_names, name])


def redistribute(compute: ComputeOp, hierarchy: Shape, operands: Sequence[Operand]) -> None:
    """Set a new workgroup. A shared input stays shared by as many of its leaves as it can."""

    def level(operand: Operand) -> int:
        group = prod(compute.hierarchy[-operand.level :])
        used = {var.key for var in operand.window.offset.vars}
        start = len(hierarchy)
        while start and start - 1 not in used and prod(hierarchy[start - 1 :]) <= group:
            start -= 1
        while start < len(hierarchy) and hierarchy[start] == 1:
            start += 1
        return len(hierarchy) - start

    compute.distribute(hierarchy, [replace(o, level=level(o)) if o.level else o for o in operands])


def substitute_dims(
    compute: ComputeOp, hierarchy: Shape, names: Sequence[str], values: Sequence[Expr]
) -> None:
    """Set a new workgroup with these names, given each old coordinate in terms of the new ones."""
    compute.name_dims(names)
    mapping = dict(zip(compute.dims, values, strict=True))
    operands = [
        replace(operand, indices=tuple(index.substitute(mapping) for index in operand.indices))
        for operand in compute.distribution
    ]
    redistribute(compute, hierarchy, operands)


def permute_dims(compute: ComputeOp, order: Sequence[Var]) -> None:
    """Put the dimensions of the workgroup in this order."""
    old, names = compute.dims, compute.dim_names
    if tuple(order) != old:
        hierarchy = tuple(dim.extent for dim in order)
        values = [dims_of(hierarchy)[order.index(dim)].expr for dim in old]
        substitute_dims(compute, hierarchy, [names[old.index(dim)] for dim in order], values)

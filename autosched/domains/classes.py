"""The IterDomain classes of one compute.

The graph finds the classes of a whole function, and `offload` writes their names on each
dimension and loop. Rewrites keep those names, so a class has one name from `explain` to the
script. Dependence analysis gives a class its kind in each compute.

Several loops of one kernel may run over one class, as the passes of a softmax do over a row.
They are called `j`, `j#2`, `j#3`, so that a step can address each.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from autosched.domains.dependence import Kind, dependence_of
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import (
    ancestors,
    loop_name,
    loops_in,
    name_loop,
    perfect_nest,
    trips,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp


@dataclass(frozen=True)
class IterClass:
    name: str
    extent: int
    kind: Kind
    loops: tuple[Var, ...]
    """Its workgroup dimension, or its loops in the kernel."""


def class_name(name: str) -> str:
    """Return the class of the dimension or loop that has this name."""
    return re.sub(r"#\d+$", "", name)


def names_in(compute: ComputeOp) -> dict[Var, str]:
    """Return the name of each dimension, and then of each loop of the kernel."""
    dims = dict(zip(compute.dims, compute.dim_names, strict=False))
    return dims | {var_of(loop): name for loop in loops_in(compute) if (name := loop_name(loop))}


@read_only()
def classes_of(compute: ComputeOp) -> list[IterClass]:
    """Return one class for each workgroup dimension, and then those of the kernel's loops."""
    outer = perfect_nest(compute.kernel)
    kinds = dict.fromkeys(compute.dims, Kind.PARALLEL)
    for loop in loops_in(compute):
        kinds[var_of(loop)] = dependence_of(loop, compute if loop in outer else None).kind
    members: dict[str, list[Var]] = {}
    for var, name in names_in(compute).items():
        members.setdefault(class_name(name), []).append(var)
    strictness = list(Kind).index
    return [
        IterClass(name, loops[0].extent, max((kinds[v] for v in loops), key=strictness), (*loops,))
        for name, loops in members.items()
    ]


def fresh_name(wanted: str, taken: Collection[str], mark: str = "'") -> str:
    """Return `wanted`, with as many marks as set it apart from the names that are taken."""
    while wanted in taken:
        wanted += mark
    return wanted


def make_names_unique(compute: ComputeOp) -> None:
    """Number the loops of each class, after loops were added to the kernel or renamed.

    Two loops that are nested, or that differ in extent, are not the same iteration. The later
    one then gets a class of its own.
    """
    dims: list[str] = []
    for name in compute.dim_names:
        dims.append(fresh_name(class_name(name), dims))
    compute.name_dims(dims)
    extents, seen = dict[str, int](), Counter[str]()
    for loop in loops_in(compute):
        around = [
            class_name(loop_name(op) or "") for op in ancestors(loop) if compute.is_ancestor(op)
        ]
        unlike = [name for name, extent in extents.items() if extent != trips(loop)]
        name = fresh_name(class_name(loop_name(loop) or ""), [*dims, *around, *unlike])
        extents[name] = trips(loop)
        seen[name] += 1
        name_loop(loop, name if seen[name] == 1 else f"{name}#{seen[name]}")

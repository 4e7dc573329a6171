"""Which computes the banks take, and what a space must know of those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16

from autosched.domains.contractions import Role, contraction_of, why_not_round
from autosched.domains.halves import half_of
from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.loops import statements
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dtypes import element_of
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.mapping import Problem
from autosched.space.batch import PlanBatch
from autosched.space.plan import Plan
from autosched.space.summary import Buffer, ClassModel, KernelSummary
from autosched.space.summary_reader import SummaryReader
from autosched.targets.alignment import ceiling
from autosched.targets.batched import Batched


def why_not_on_banks(compute: ComputeOp) -> str | None:
    if (found := contraction_of(compute)) is None:
        if _converts_sums(compute):
            return "it converts a contraction's sums to or from f32, which only the host does"
        return "the banks run only contractions of two operands"
    if found.element != bf16:
        types = " and ".join(dict.fromkeys(str(element_of(x.type)) for x in compute.inputs))
        return f"the banks do not multiply {types}; the same contraction in bf16 would run"
    if reason := why_not_round(compute):
        return f"a bank gives only bf16, and {reason}"
    is_bf16 = half_of(compute.outputs[0]) == bf16
    return None if is_bf16 else "a bank gives only bf16, and the program rounds the sums to f16"


def _converts_sums(compute: ComputeOp) -> bool:
    """Whether it is one of the casts that the front ends put around a contraction of halves."""
    casts = (op for op in statements(compute.kernel) if not isinstance(op, Load | Store))
    is_cast = [type(op) for op in casts] in ([arith.ExtFOp], [arith.TruncFOp])
    return is_cast and any(map(half_of, (*compute.inputs, *compute.outputs)))


@dataclass(frozen=True, eq=False, kw_only=True)
class ContractionSummary(KernelSummary):
    matrix: Buffer
    vector: Buffer
    sums: Buffer

    @cached_property
    def roles(self) -> list[Role]:
        """A dimension of extent 1 indexes nothing, and is no term for all that."""
        sums, matrix, vector = self.sums.classes, self.matrix.classes, self.vector.classes
        numbers = range(len(self.classes))
        return [Role.of(n < self.dims or n in sums, n in matrix, n in vector) for n in numbers]

    def product(self, role: Role, sizes: Sequence[Batched]) -> Batched:
        return prod(size for size, own in zip(sizes, self.roles, strict=True) if own == role)

    def leaf_problem(self, sizes: Sequence[Batched], chip: AimChip) -> Problem:
        """Return what a bank with these shares of the classes computes, on one channel."""
        batches, vectors, outputs, terms = (self.product(role, sizes) for role in Role)
        return Problem(batches, vectors, outputs, ceiling(terms, chip.lanes))


def summary_on_banks(reader: SummaryReader) -> KernelSummary:
    """A compute that the banks refuse gets one placement, which is never used."""
    plain = reader.summary(may_combine=False)
    if why_not_on_banks(reader.compute):
        return replace(plain, classes=tuple(replace(x, can_spread=False) for x in plain.classes))
    first, second, sums = plain.buffers[:3]
    extents = [model.extent for model in plain.classes]

    def merit(buffer: Buffer) -> tuple[bool, bool, int]:
        """The banks divide the classes that only the matrix has, and keep what is resident."""
        other = second if buffer is first else first
        outputs = prod(extents[n] for n in buffer.classes & sums.classes - other.classes)
        return outputs > 1, buffer.is_resident, outputs

    matrix, vector = sorted((first, second), key=merit, reverse=True)
    fields = vars(replace(plain, is_joined=True))
    found = ContractionSummary(**fields, matrix=matrix, vector=vector, sums=sums)
    return replace(found, classes=tuple(_restricted(found, n) for n in range(len(extents))))


def _restricted(summary: ContractionSummary, number: int) -> ClassModel:
    """Only the longest reduction is split, and only over channels. No step may add an operand."""
    model, role = summary.classes[number], summary.roles[number]
    model = replace(model, can_spread_in_unit=role == Role.OUTPUT, is_tiled=False)
    if role != Role.TERM:
        return model
    terms = (n for n, own in enumerate(summary.roles) if own == Role.TERM)
    is_longest = number == max(terms, key=lambda n: summary.classes[n].extent)
    return replace(
        model,
        can_spread=model.can_spread and is_longest,
        can_pad=model.can_pad and model.pads_with_zeros,
        can_loop_on_host=False,
    )


def problem_of(plan: Plan, chip: AimChip) -> Problem:
    """Where the banks of a batch of plans are still open, the counts are the least of any."""
    summary, row = plan.summary, plan.placement.factors[0]
    assert isinstance(summary, ContractionSummary) and summary.sums.host is not None
    problem, ways = summary.leaf_problem(plan.leaf, chip), summary.product(Role.TERM, row)
    if isinstance(plan, PlanBatch) and not plan.is_whole:
        problem = problem._replace(outputs=ceiling(problem.outputs, plan.most_leaves))
    return problem._replace(
        channels=prod(row),
        groups=prod(row[n] for n in summary.vector.classes),
        ways=ways,
        has_bias=(ways == 1) & (not summary.sums.host.is_zeros),
    )

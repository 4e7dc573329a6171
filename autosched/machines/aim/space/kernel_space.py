"""The decisions of a contraction's kernel, and the steps that carry them out."""

from functools import cached_property, lru_cache

from autosched.domains.contractions import Role
from autosched.ir.dialect.mac import BUFFER
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.mapping import BankMapping, MacKernel, Problem
from autosched.machines.aim.space.mappings import mappings_of, row_layouts
from autosched.machines.aim.space.summary import ContractionSummary, problem_of
from autosched.schedule.schedule import Schedule
from autosched.space.kernel_space import KernelSpace
from autosched.space.plan import KernelShape, Plan
from autosched.space.tree import DONE, Product, Tree, nearest, trie
from autosched.store.trial import Parameters

_CHOICES = {"stationary": "accumulators", "accumulators": "accumulators", "piece": "buffer pieces"}


def kernel_of(plan: Plan) -> MacKernel:
    chip = AimChip.of(plan.target)
    mapping = BankMapping._make(plan.decisions[name] for name in BankMapping._fields)
    assert isinstance(plan.summary, ContractionSummary)
    array = plan.summary.matrix.host
    cache = array.cache if array and array.is_resident else None
    return MacKernel(problem_of(plan, chip), mapping, chip, cache)


class MappingSpace(KernelSpace):
    @cached_property
    def chip(self) -> AimChip:
        return AimChip.of(self.target)

    @cached_property
    def contraction(self) -> ContractionSummary:
        assert isinstance(self.summary, ContractionSummary)
        return self.summary

    def mappings(self, shape: KernelShape) -> list[BankMapping]:
        rows = int(self.budget.memory // self.chip.bytes_in_all_banks)
        # A sum over several classes is not cut into rounded chunks.
        may_round = self.space.split_floats and self.contraction.roles.count(Role.TERM) == 1
        return _mappings(self._problem(shape), self.chip, rows, may_round)

    def _problem(self, shape: KernelShape) -> Problem:
        return self.contraction.leaf_problem(shape.sizes, self.chip)

    def memory_of(self, shape: KernelShape, combines: bool, is_locked: bool) -> int:
        """Only the matrix lies in the banks, where it takes whole rows."""
        layouts = row_layouts(self._problem(shape), self.chip)
        return min(layout.rows for layout in layouts) * self.chip.bytes_in_all_banks

    def fits(self, shape: KernelShape) -> bool:
        return shape.units[-1] == 1 or self.contraction.vector.input in dict(shape.sharing)

    def why_not(self) -> str:
        return "one buffer feeds the banks of a channel, so the space must allow `share`"

    def tree(self, shape: KernelShape, is_counted: bool) -> Tree:
        mappings = self.mappings(shape)
        return Product(
            (trie(BankMapping._fields, mappings, lambda _: DONE),), count=lambda: len(mappings)
        )

    def baseline(self, shape: KernelShape) -> Parameters:
        """As CENT maps a product: a chunk in each row, and the buffer written whole and kept."""
        columns = self.chip.columns
        plain = BankMapping(columns, 1, 1, BUFFER, self.chip.accumulators, columns)
        return nearest(self.tree(shape, False), plain._asdict())

    def steps(self, schedule: Schedule, plan: Plan) -> Schedule:
        mapping, lanes, matrix = kernel_of(plan).mapping, self.chip.lanes, self.contraction.matrix
        assert matrix.input is not None
        return (
            schedule.pack_rows(
                matrix.input, mapping.chunk * lanes, mapping.row_batches, mapping.row_outputs
            )
            .accumulate(mapping.accumulators, mapping.stationary)
            .write_buffer(mapping.piece * lanes)
            .round_sums()
        )

    def choice_of(self, decision: str) -> str:
        return _CHOICES.get(decision, "row layout")


@lru_cache(maxsize=1024)
def _mappings(problem: Problem, chip: AimChip, rows: int, may_round: bool) -> list[BankMapping]:
    return list(mappings_of(problem, chip, rows, may_round))

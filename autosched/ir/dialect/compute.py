"""`cnm.compute`: a workgroup, the part of each operand that a leaf holds, and a kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from xdsl.dialects.builtin import (
    I64,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_attr_def,
    prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from autosched.ir.analysis.access import erase_unused
from autosched.ir.analysis.expr import Expr, Var, exprs, from_map, to_map, variables
from autosched.ir.analysis.loops import ancestors, children, indices_of, value_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.views import Layout, layout_of
from autosched.ir.dense import i64_array, numbers_in, segment_sizes
from autosched.ir.dialect import verifiers
from autosched.ir.dialect.buffers import dims_of, parse_hierarchy
from autosched.ir.dialect.cnm import CLASSES, SHAPED, TerminatorOp, parse_symbols, print_symbols
from autosched.ir.dtypes import Shape, element_of, format_shape, memref_type, shape_of
from autosched.ir.upstream.syntax import format_map, parse_map, terminate

MAX_COMPUTES = 20_000
"""The most that a program may have, if it is to be tuned."""


@dataclass(frozen=True)
class Operand:
    """An operand of a compute, with its map in terms of leaf coordinates and host loops."""

    host: SSAValue
    indices: tuple[Expr, ...]
    is_output: bool
    level: int = 0

    @property
    def shape(self) -> Shape:
        """The shape of a leaf's buffer."""
        return shape_of(self.host.type)[len(self.indices) :]

    @property
    def window(self) -> Layout:
        """The part of the host's memref that a leaf holds."""
        return _window_of(self)


@memoized
def _window_of(operand: Operand) -> Layout:
    return layout_of(operand.host).at(operand.indices)


@irdl_op_definition
class ComputeOp(IRDLOperation):
    """Scatter the operands, run the kernel on every leaf, and gather the outputs.

        cnm.compute symbols [%t]
          ins(%a[(d0)[s0] -> (s0 * 16 + d0)] : memref<64x8xi32>)
          outs(%y[(d0)[s0] -> (s0 * 16 + d0)] : memref<64xi32>)
          on hierarchy<16>
          do (%row: memref<8xi32>, %sum: memref<i32>) { … }

    The optional attributes `name`, `levels` and `cnm.classes` follow the kernel.
    """

    name = "cnm.compute"
    symbols = var_operand_def(IndexType)
    inputs = var_operand_def(SHAPED)
    outputs = var_operand_def(SHAPED)
    updated = var_result_def(TensorType)
    maps = prop_def(ArrayAttr[AffineMapAttr])
    extents = prop_def(DenseArrayBase[I64], prop_name="hierarchy")
    label = opt_attr_def(StringAttr, attr_name="name")
    sharing = opt_attr_def(DenseArrayBase[I64], attr_name="levels")
    classes = opt_attr_def(ArrayAttr[StringAttr], attr_name=CLASSES)
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def get(cls, hierarchy: Shape, operands: Sequence[Operand]) -> Self:
        """A compute with an empty kernel."""
        types = [memref_type(element_of(o.host.type), o.shape) for o in operands]
        results = [
            o.host.type for o in operands if o.is_output and isinstance(o.host.type, TensorType)
        ]
        body = Region(Block([TerminatorOp()], arg_types=types))
        op = cls.create(result_types=results, regions=[body])
        op.distribute(hierarchy, operands)
        return op

    @property
    def hierarchy(self) -> Shape:
        return numbers_in(self.extents)

    @property
    def dims(self) -> tuple[Var, ...]:
        return dims_of(self.hierarchy)

    @property
    def dim_names(self) -> list[str]:
        """The name of each dimension. A compute has none until it is offloaded."""
        return [name.data for name in self.classes or ()]

    def name_dims(self, names: Sequence[str]) -> None:
        self.classes = ArrayAttr(map(StringAttr, names)) if names else None

    @property
    def kernel(self) -> Block:
        return self.body.block

    @property
    def levels(self) -> Shape:
        return numbers_in(self.sharing) if self.sharing else (0,) * len(self.maps)

    @property
    def distribution(self) -> list[Operand]:
        """The inputs and then the outputs, as the kernel's arguments are ordered."""
        return list(_distribution_of(self))

    def distribute(self, hierarchy: Shape, operands: Sequence[Operand]) -> None:
        """Replace the workgroup and the operands. The kernel is the caller's to adapt."""
        dims = dims_of(hierarchy)
        used = variables(index for operand in operands for index in operand.indices)
        symbols = [var for var in used if var not in dims]
        outputs = sum(operand.is_output for operand in operands)
        previous = list(self.operands)
        self.operands = [*map(value_of, symbols), *(operand.host for operand in operands)]
        self.properties |= segment_sizes(len(symbols), len(operands) - outputs, outputs)
        self.extents = i64_array(hierarchy)
        self.maps = ArrayAttr(AffineMapAttr(to_map(o.indices, dims, symbols)) for o in operands)
        levels = tuple(operand.level for operand in operands)
        self.sharing = i64_array(levels) if any(levels) else None
        for value in previous:
            erase_unused(value)

    def verify_(self) -> None:
        hosts = (*self.inputs, *self.outputs)
        if not len(hosts) == len(self.maps) == len(self.levels):
            raise VerifyException("each operand needs one map and one level")
        if self.classes and len(self.classes) != len(self.hierarchy):
            raise VerifyException(f"{CLASSES} needs one name for each dimension of the workgroup")
        verifiers.check_hierarchy(self.hierarchy)
        verifiers.check_results(self.outputs, self.result_types)
        for host, affine_map in zip(hosts, self.maps, strict=True):
            verifiers.check_map(host, affine_map.data, len(self.dims), len(self.symbols))
        written: dict[object, list[Operand]] = {}
        operands = self.distribution
        for number, operand in enumerate(operands):
            window = operand.window
            verifiers.check_bounds(operand.host, operand.indices)
            verifiers.check_level(operand.level, self.hierarchy)
            verifiers.check_sharing(operand.host, window, self.dims, operand.level)
            if operand.is_output:
                is_value = isinstance(operand.host.type, TensorType)
                written.setdefault(number if is_value else window.root, []).append(operand)
        for outputs in written.values():
            holders = self.dims[: len(self.dims) - min(output.level for output in outputs)]
            verifiers.check_disjoint([output.window for output in outputs], holders)
        tiles = [(element_of(operand.host.type), operand.shape) for operand in operands]
        verifiers.check_kernel(self, tiles, len(self.inputs))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        maps: list[AffineMapAttr] = []

        def operand() -> SSAValue:
            name = parser.parse_unresolved_operand()
            with parser.in_square_brackets():
                maps.append(parse_map(parser))
            parser.parse_punctuation(":")
            return parser.resolve_operand(name, parser.parse_type())

        def operands(keyword: str) -> list[SSAValue]:
            if not parser.parse_optional_keyword(keyword):
                return []
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, operand)

        symbols, inputs, outputs = parse_symbols(parser), operands("ins"), operands("outs")
        parser.parse_keyword("on")
        parser.parse_keyword("hierarchy")
        with parser.in_angle_brackets():
            hierarchy = DenseArrayBase.from_list(i64, parse_hierarchy(parser))
        parser.parse_keyword("do")
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        body = terminate(parser.parse_region(arguments), TerminatorOp())
        return cls(
            operands=[symbols, inputs, outputs],
            result_types=[[out.type for out in outputs if isinstance(out.type, TensorType)]],
            properties={"maps": ArrayAttr(maps), "hierarchy": hierarchy},
            attributes=parser.parse_optional_attr_dict(),
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        maps = iter(self.maps)

        def operand(host: SSAValue) -> None:
            printer.print_ssa_value(host)
            printer.print_string(f"[{format_map(next(maps).data)}] : ")
            printer.print_attribute(host.type)

        print_symbols(printer, self.symbols)
        with printer.indented():
            for keyword, hosts in (("ins", self.inputs), ("outs", self.outputs)):
                printer.print_string(f"\n{keyword}(")
                printer.print_list(hosts, operand, ",\n" + " " * (len(keyword) + 1))
                printer.print_string(")")
            printer.print_string(f"\non hierarchy<{format_shape(self.hierarchy)}>\ndo (")
            printer.print_list(self.kernel.args, printer.print_block_argument)
            printer.print_string(") ")
            printer.print_region(
                self.body, print_entry_block_args=False, print_block_terminators=False
            )
        printer.print_op_attributes(self.attributes)


@memoized
def _distribution_of(compute: ComputeOp) -> list[Operand]:
    operands, symbols, inputs = tuple(compute.operands), compute.symbols, len(compute.inputs)
    arguments = (*exprs(compute.dims), *indices_of(symbols))
    parts = zip(operands[len(symbols) :], compute.maps, compute.levels, strict=True)
    return [
        Operand(host, from_map(affine_map.data, arguments), number >= inputs, level)
        for number, (host, affine_map, level) in enumerate(parts)
    ]


def _computes(scope: Operation) -> Iterator[ComputeOp]:
    """Unlike `walk`, this does not enter kernels, which hold most ops."""
    for op in children(scope):
        if type(op) is ComputeOp:
            yield op
        elif op.regions:
            yield from _computes(op)


def computes_in(scope: Operation) -> dict[str, ComputeOp]:
    """The computes by name. Those without one are `op0`, `op1`… in the order of the text."""
    computes = list(_computes(scope))
    taken = {op.label.data for op in computes if op.label}
    defaults = (name for n in range(len(computes)) if (name := f"op{n}") not in taken)
    return {op.label.data if op.label else next(defaults): op for op in computes}


def computes_beside(compute: ComputeOp) -> dict[str, ComputeOp]:
    """All computes of the function that holds this one."""
    function, index = list(ancestors(compute))[-1], _INDEX.get()
    return index.computes if index and index.function is function else computes_in(function)


def name_of_compute(compute: ComputeOp) -> str:
    if compute.label:
        return compute.label.data
    return _names_in(list(ancestors(compute))[-1])[compute]


@memoized
def _names_in(function: Operation) -> dict[ComputeOp, str]:
    return {compute: name for name, compute in computes_in(function).items()}


def pin_names(scope: Operation) -> None:
    """Write each compute's name on it, so that it stays when computes are moved or removed."""
    if (index := _INDEX.get()) and index.function is scope:
        return
    for name, compute in computes_in(scope).items():
        compute.label = StringAttr(name)


class ComputeIndex:
    """The computes of a large function by name, so that a step need not search all of it."""

    def __init__(self, function: Operation) -> None:
        pin_names(function)
        self.function, self.computes = function, computes_in(function)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _INDEX.set(self)
        try:
            yield
        finally:
            _INDEX.reset(token)

    def replace(self, old: Sequence[ComputeOp], ops: Sequence[Operation]) -> None:
        """Note that the computes among `ops` have taken the place of the `old` ones."""
        for compute in old:
            del self.computes[name_of_compute(compute)]
        self.computes.update((name_of_compute(op), op) for op in ops if type(op) is ComputeOp)

    def update(self, rewritten: ComputeOp, others: Sequence[str]) -> None:
        """Note the computes that a step has made beside its own, and those that it has erased."""
        for other in others:
            if other in self.computes and self.computes[other].parent is None:
                del self.computes[other]
        start = [rewritten, *ancestors(rewritten)][-2]
        for step in (attrgetter("prev_op"), attrgetter("next_op")):
            op, is_near = start, True
            while op is not None and is_near:
                for found in [op] if isinstance(op, ComputeOp) else _computes(op):
                    name = name_of_compute(found)
                    is_near &= op is start or name not in self.computes
                    self.computes[name] = found
                op = step(op)


_INDEX = ContextVar[ComputeIndex | None]("computes", default=None)

"""The IterDomain graph of a whole function: its classes, and the typed edges between them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import arith, func, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, MemRefType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue

from autosched.domains.extents import Extents
from autosched.domains.rules import AxisRule, End, LoopRule, Relation, Use, measured, rule_of
from autosched.domains.sets import DisjointSets
from autosched.ir.analysis.access import Load
from autosched.ir.analysis.views import root_of
from autosched.ir.dtypes import is_shaped, shape_of

_HARMLESS = Load | memref.DimOp | memref.DeallocOp | func.ReturnOp


@dataclass(eq=False)
class ArrayNode:
    """A tensor or a memref, or the copy of one that resolves a self-mapping."""

    value: SSAValue
    producer: "Site | None" = None
    """The op that last computed its elements, seen through views."""
    original: "ArrayNode | None" = None

    @property
    def domains(self) -> list["Domain"]:
        return [Domain(self, axis) for axis in range(len(shape_of(self.value.type)))]


class ArrayRead(NamedTuple):
    use: Use
    producer: "Site"


@dataclass(eq=False)
class Site:
    """An op of the function, with its rule. With none, it is a barrier."""

    op: Operation
    rule: LoopRule | AxisRule | None
    inputs: list[ArrayNode] = field(default_factory=list[ArrayNode])
    outputs: list[ArrayNode] = field(default_factory=list[ArrayNode])
    reads: list[ArrayRead] = field(default_factory=list[ArrayRead])
    """What it reads of other ops' results."""

    @property
    def domains(self) -> list["Domain"]:
        loops = self.rule.kinds if isinstance(self.rule, LoopRule) else ()
        return [Domain(self, loop) for loop in range(len(loops))]


class Domain(NamedTuple):
    """An IterDomain: an axis of a tensor, or a loop of an op."""

    owner: ArrayNode | Site
    position: int


class Edge(NamedTuple):
    relation: Relation
    sources: tuple[Domain, ...]
    targets: tuple[Domain, ...]
    site: Site


class SelfMapping(NamedTuple):
    """Mapping `axis` to `loop` would have put two axes of one tensor or op into one class."""

    axis: Domain
    loop: Domain
    copy: ArrayNode


Regrouped = tuple[tuple[Domain, ...], tuple[int | None, ...]]
"""The root of a class and the factors of its split, or the roots of merged classes and none."""


class Graph:
    """Built in one pass, in time about linear in the ops. Raises InputError on a contradiction."""

    def __init__(self, function: func.FuncOp | None) -> None:
        self.nodes: list[ArrayNode] = []
        self.sites: list[Site] = []
        self.edges: list[Edge] = []
        self.self_mappings: list[SelfMapping] = []
        self.exact = DisjointSets[Domain]()
        self.extents = Extents()
        self._node_of: dict[SSAValue, ArrayNode] = {}
        self._owners: dict[Domain, set[Hashable]] = {}
        self._sizes: dict[Domain, int] = {}
        """By the root of a class: the tensors and ops that have a domain in it, and how many."""
        self._regroupings: dict[Regrouped, tuple[Domain, ...]] = {}
        self._sized: set[SSAValue] = set()
        if function:
            self._visit(function.body.block)

    def permissive(self) -> DisjointSets[Domain]:
        """The exact mapping, in which each unit axis also joins the class that it stands for."""
        sets = DisjointSets[Domain]()
        for members in self.exact.sets():
            for member in members:
                sets.union_left(members[0], member)
        for edge in self.edges:
            for target in edge.targets if edge.relation == Relation.BROADCAST else ():
                sets.union_left(target, edge.sources[0])
        return sets

    def extent_key(self, domain: Domain) -> Hashable:
        """The domain's member of the extent classes."""
        owner = domain.owner
        return End(owner.value, domain.position) if isinstance(owner, ArrayNode) else domain

    def extent_of(self, domain: Domain) -> int | None:
        return self.extents.extent(self.extent_key(domain))

    def _visit(self, block: Block) -> None:
        for argument in block.args:
            self._node(argument)
        self._add_ops(block.ops)

    def _add_ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if isinstance(op, tensor.EmptyOp | memref.AllocOp | FillOp):
                self._size(op)
                continue
            if not any(is_shaped(v.type) for v in (*op.operands, *op.results)) and not op.regions:
                continue
            site = Site(op, rule_of(op))
            if isinstance(site.rule, LoopRule):
                self._add_loops(site, site.rule)
            elif isinstance(site.rule, AxisRule):
                self._add_axes(site, site.rule)
            else:
                self._add_barrier(site)

    def _size(self, op: tensor.EmptyOp | memref.AllocOp | FillOp) -> None:
        """These hold no data of their own, but their sizes still bind."""
        for result in op.results:
            sizes = iter(op.operands)
            for end, size in zip(self._ends(result), shape_of(result.type), strict=True):
                if isinstance(op, FillOp):
                    self.extents.equate(self._ends(op.outputs[0])[end.axis], end, op)
                elif size == DYNAMIC_INDEX:
                    given = next(sizes)
                    source = measured(given.owner)
                    self.extents.equate(
                        self._ends(source.value)[source.axis] if source else given, end, op
                    )

    def _ends(self, value: SSAValue) -> list[End]:
        shape = shape_of(value.type)
        ends = [End(value, axis) for axis in range(len(shape))]
        if value not in self._sized:
            self._sized.add(value)
            for end, size in zip(ends, shape, strict=True):
                self.extents.declare(end, None if size == DYNAMIC_INDEX else size)
        return ends

    def _node(self, value: SSAValue) -> ArrayNode | None:
        """None for a scalar, and for a tensor of one number: its users have nothing in common."""
        if value not in self._node_of:
            if not is_shaped(value.type) or is_uniform(value):
                return None
            self._ends(value)
            self._node_of[value] = self._register(ArrayNode(value))
        return self._node_of[value]

    def _register(self, node: ArrayNode) -> ArrayNode:
        self.nodes.append(node)
        for domain in node.domains:
            self._start_class(domain, {node})
        return node

    def _start_class(self, domain: Domain, owners: set[Hashable], size: int = 1) -> None:
        self._owners[self.exact.find(domain)], self._sizes[domain] = owners, size

    def _map(self, first: Domain, second: Domain) -> bool:
        """Join two classes, unless one tensor or op would then have two domains in them."""
        a, b = self.exact.find(first), self.exact.find(second)
        if a == b:
            return True
        if self._sizes[a] < self._sizes[b]:
            a, b = b, a
        if not self._owners[b].isdisjoint(self._owners[a]):
            return False
        self.exact.union_left(a, b)
        self._owners[a] |= self._owners.pop(b)
        self._sizes[a] += self._sizes.pop(b)
        return True

    def _add_loops(self, site: Site, rule: LoopRule) -> None:
        self.sites.append(site)
        loops, known = site.domains, len(self.nodes)
        for loop, extent in zip(loops, rule.extents, strict=True):
            self._start_class(loop, {site})
            self.extents.declare(loop, extent)
        for initial, result in zip(_initials(site.op), site.op.results, strict=False):
            for old, new in zip(self._ends(initial), self._ends(result), strict=True):
                self.extents.equate(old, new, site.op)
        for use in rule.uses:
            for end, index in zip(self._ends(use.value), use.indices, strict=True):
                if index.relation is None:
                    self.extents.equate(loops[index.loops[0]], end, site.op)
            if node := self._node(use.value):
                (site.outputs if use.writes else site.inputs).append(self._connect(site, use, node))
                if node.producer and not use.writes:
                    site.reads.append(ArrayRead(use, node.producer))
        for use in (use for use in rule.uses if use.writes):
            self._node_of[use.value].producer = site
        self.nodes[known:] = sorted(self.nodes[known:], key=site.outputs.__contains__)
        kept = tuple(loops[n] for n, reduced in enumerate(rule.reduces) if not reduced)
        for loop in (loop for loop in loops if rule.reduces[loop.position]):
            self.edges.append(Edge(Relation.REDUCE, (loop,), kept, site))
        self._carry_over(site, rule)

    def _carry_over(self, site: Site, rule: LoopRule) -> None:
        """A result has the axes of the initial value that it updates, even where no loop does."""
        for initial, node in zip(_initials(site.op), site.outputs, strict=False):
            old = self._node_of.get(initial)
            if old in site.inputs and old is not node and old is not None:
                for pair in zip(old.domains, node.domains, strict=True):
                    self._map(*pair)

    def _connect(self, site: Site, use: Use, node: ArrayNode) -> ArrayNode:
        """Map an operand's axes to the loops. On a self-mapping, the op reads a copy."""
        loops, clashes, seen = site.domains, list[tuple[Domain, Domain]](), set[int]()
        mapped: list[tuple[int, Domain]] = []
        for axis, index in zip(node.domains, use.indices, strict=True):
            reached = tuple(loops[n] for n in index.loops)
            if index.relation is None and index.loops[0] not in seen:
                seen.add(index.loops[0])
                mapped.append((axis.position, reached[0]))
                if not self._map(reached[0], axis):
                    clashes.append((axis, reached[0]))
            elif reached and index.relation in (None, Relation.INDEX):  # None: a diagonal.
                self.edges.append(Edge(Relation.INDEX, reached, (axis,), site))
            elif reached and index.relation:
                self.edges.append(Edge(index.relation, (axis,), reached, site))
        if not clashes:
            return node
        copy = self._register(ArrayNode(node.value, original=node))
        for position, loop in mapped:
            self._map(loop, Domain(copy, position))
        for own, other in zip(copy.domains, node.domains, strict=True):
            if own.position not in dict(mapped):
                self._map(own, other)
        self.self_mappings += [SelfMapping(axis, loop, copy) for axis, loop in clashes]
        return copy

    def _add_axes(self, site: Site, rule: AxisRule) -> None:
        self._attach(site)
        for first, second in rule.same:
            self.extents.equate(
                self._ends(first.value)[first.axis], self._ends(second.value)[second.axis], site.op
            )
            if len(pair := list(self._domains([first, second]))) == 2 and not self._map(*pair):
                self.edges.append(Edge(Relation.RESIZE, (pair[0],), (pair[1],), site))
        for relation, sources, targets in rule.edges:
            edge = Edge(
                relation, tuple(self._domains(sources)), tuple(self._domains(targets)), site
            )
            if edge.sources and edge.targets:
                self.edges.append(edge)
            if relation in (Relation.SPLIT, Relation.MERGE) and edge.sources:
                self._match_regrouping(edge)
        if rule.is_view and site.inputs and site.outputs:
            site.outputs[0].producer = site.inputs[0].producer

    def _match_regrouping(self, edge: Edge) -> None:
        """Equal splits of a class give equal classes, and merging them gives that class back."""
        splits = edge.relation == Relation.SPLIT
        (whole,), parts = (edge.sources, edge.targets) if splits else (edge.targets, edge.sources)
        factors = tuple(map(self.extent_of, parts))

        def keys() -> tuple[Regrouped, Regrouped]:
            return ((self.exact.find(whole),), factors), (tuple(map(self.exact.find, parts)), ())

        if factors.count(None) > 1:
            return
        as_split, as_merge = keys()
        earlier = self._regroupings.get(as_split if splits else as_merge, ())
        for old, new in zip(earlier, edge.targets, strict=False):
            if self._map(old, new):
                self.extents.equate(self.extent_key(old), self.extent_key(new), edge.site.op)
        self._regroupings.update(zip(keys(), (parts, (whole,)), strict=True))

    def _add_barrier(self, site: Site) -> None:
        """What such an op may write is another tensor afterwards, with classes of its own."""
        op = site.op
        makes_data = any(is_shaped(result.type) for result in op.results)
        written = (
            []
            if isinstance(op, _HARMLESS)
            else [x for x in op.operands if isinstance(x.type, MemRefType)]
        )
        if written or (makes_data and not isinstance(op, arith.ConstantOp | memref.AllocaOp)):
            self._attach(site)
        for value in dict.fromkeys((*written, *map(root_of, written))):
            self._node_of.pop(value, None)
            site.outputs += filter(None, [self._node(value)])
        for block in (block for region in op.regions for block in region.blocks):
            self._visit(block)

    def _attach(self, site: Site) -> None:
        self.sites.append(site)
        site.inputs += filter(None, map(self._node, site.op.operands))
        site.outputs += filter(None, map(self._node, site.op.results))

    def _domains(self, ends: Sequence[End]) -> Iterator[Domain]:
        return (Domain(node, end.axis) for end in ends if (node := self._node(end.value)))


def is_uniform(value: SSAValue) -> bool:
    op = value.owner
    if isinstance(op, arith.ConstantOp):
        return isinstance(op.value, DenseIntOrFPElementsAttr) and op.value.is_splat()
    return isinstance(op, tensor.EmptyOp | FillOp)


def _initials(op: Operation) -> Sequence[SSAValue]:
    """The tensors that an op's results start from."""
    return op.operands[len(op.operands) - len(op.results) :]

"""Translating a graph node by node, and naming all that cannot be translated."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation, SSAValue

from autosched.errors import InputError, first_line
from autosched.frontends.builder.program import building, current
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.frontends.onnx.checking import check_attributes, check_node
from autosched.frontends.onnx.contrib.table import CONTRIB_OPS
from autosched.frontends.onnx.folding import fold, is_foldable
from autosched.frontends.onnx.functions import FUNCTIONS, definition_of
from autosched.frontends.onnx.halves import translate_wide
from autosched.frontends.onnx.inlining import STANDARD_DOMAINS, opset_of, standard_opset
from autosched.frontends.onnx.model import dtype_for, initializers_of, tensor_data
from autosched.frontends.onnx.sizes import Sizes
from autosched.frontends.onnx.standard import OPS
from autosched.frontends.onnx.values import (
    Node,
    Translation,
    Value,
    element_for,
    listed,
)
from autosched.frontends.onnx.weights import MOVES, encoded
from autosched.frontends.program import Program
from autosched.ir.analysis.loops import erase
from autosched.ir.dialect.effects import mark_argument
from autosched.ir.dialect.nodes import SourceNode, name_hint, set_nodes
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.dtypes import UNSIGNED
from autosched.passes.normalize import remove_dead_code
from autosched.passes.varying_scalars import lift_varying_scalars

_NAMED_NODES = 4


def translate(
    path: Path,
    model: onnx.ModelProto,
    sizes: Sizes,
    own_ops: Mapping[tuple[str, str], Translation] | None = None,
) -> Program:
    """`own_ops` translates the ops that another front end has put into the model."""
    inputs = sizes.inputs()
    translator = _Translator(path, standard_opset(model.opset_import) or 1, sizes)
    translator.own_ops = own_ops or {}
    with building() as program:
        for value in inputs:
            translator.add_input(value)
        results = translator.graph(model.graph, outermost=True)
        tensors: list[Tensor] = []
        for info, result in zip(model.graph.output, results, strict=True):
            try:
                if result and (reason := sizes.why_not_output(info.name, result.shape)):
                    raise ValueError(reason)
                tensors += [result.tensor] if result else []
            except ValueError as error:
                translator.refuse(str(error), f"the output '{info.name}'")
        translator.raise_problems()
        results_used = list(map(tensor_value, tensors))
        _remove_bypassed(translator.values.values(), results_used)
        function = program.finish(results_used)
    remove_dead_code(function)
    _name_nodes(function, model.graph)
    program.constants |= lift_varying_scalars(function, program.constants)
    for number, value in enumerate(inputs):
        if value.dtype.kind == "u":
            mark_argument(function, number, UNSIGNED, UnitAttr())
        if value.promise and value.data is None:
            mark_argument(function, number, RANGE, as_attribute(value.promise))
    marks = [{UNSIGNED: UnitAttr()} if x and x.dtype.kind == "u" else {} for x in results]
    if any(marks):
        function.res_attrs = ArrayAttr(map(DictionaryAttr, marks))
    return Program(function, program.constants, names=[value.name for value in inputs])


def _remove_bypassed(values: Iterable[Value | None], results: Sequence[SSAValue]) -> None:
    """Remove what its consumers did not read after all.

    That is a `DequantizeLinear` whose integers they took, or a number that a promise decides.
    """
    built = [x.built for x in values if x and (x.encoding or x.promise) and x.built is not None]
    pending = list(dict.fromkeys(map(tensor_value, built)))
    while pending:
        op = (tensor := pending.pop()).owner
        if isinstance(op, Operation) and op.parent and not (tensor.first_use or tensor in results):
            pending += () if op.regions else op.operands  # A view's source goes with it.
            erase(op)


def _name_nodes(function: func.FuncOp, graph: onnx.GraphProto) -> None:
    """Write on each op that becomes a compute which node it comes from."""
    place = None
    for op in function.body.block.ops:
        place = op.location if isinstance(op.location, FileLineColLoc) else place
        if op.regions and place and isinstance(op, GenericOp | scf.ForOp):
            node = graph.node[min(place.line.data, len(graph.node)) - 1]
            set_nodes(op, [SourceNode(node.name or next(filter(None, node.output)), node.op_type)])


class _Translator:
    def __init__(self, path: Path, opset: int, sizes: Sizes) -> None:
        self.path, self.opset, self.sizes = path, opset, sizes
        self.values: dict[str, Value | None] = {}
        """None stands for the result of a node that was refused, or that needs such a result."""
        self.varying: set[str] = set()
        """The names that depend on the inputs' data. The others would fold."""
        self._translated: dict[Hashable, tuple[Sequence[Value | None], object]] = {}
        """The results of each distinct node, and its inputs, whose ids the key holds."""
        self.problems: dict[str, list[str]] = {}
        self.own_ops: Mapping[tuple[str, str], Translation] = {}

    def refuse(self, problem: str, place: str) -> None:
        self.problems.setdefault(problem, []).append(place)

    def raise_problems(self) -> None:
        lines: list[str] = []
        for problem, places in self.problems.items():
            more = f" and {len(places) - _NAMED_NODES} more" if len(places) > _NAMED_NODES else ""
            lines.append(f"{self.path}: {', '.join(places[:_NAMED_NODES])}{more}: {problem}")
        if lines:
            raise InputError("\n".join(lines))

    def add_input(self, value: Value) -> None:
        """An input of size 0 is a constant. Its argument is never read, but keeps its number."""
        self.values[value.name] = value
        if value.data is None:
            self.varying.add(value.name)
        try:
            type = TensorType(element_for(value.dtype), value.shape)
            argument = Tensor(current().add_argument(type, ())).named(name_hint(value.name))
            value.built = argument if value.data is None else None
        except ValueError as error:
            self.refuse(str(error), f"the input '{value.name}'")

    def graph(self, graph: onnx.GraphProto, outermost: bool = False) -> list[Value | None]:
        for name, tensor in initializers_of(graph).items():
            try:
                self.values[name] = Value.constant(tensor_data(tensor), name)
            except Exception as error:  # Numpy and onnx raise many kinds.
                self.values[name] = None
                self.refuse(
                    f"its data is damaged: {first_line(error)}", f"the initializer '{name}'"
                )
        for number, proto in _needed(graph):
            label = proto.name or next(filter(None, proto.output))
            if outermost:
                current().place = FileLineColLoc(
                    StringAttr(str(self.path)), IntAttr(number + 1), IntAttr(1)
                )
            try:
                results = self.results_of(proto)
            except InputError:
                raise
            except Exception as error:  # A malformed node may fail anywhere in its translation.
                worded = isinstance(error, ValueError | MemoryError)
                problem = ("" if worded else "it is malformed: ") + first_line(error)
                self.refuse(problem, f"the {proto.op_type} node '{label}'")
                results = []
            self.define(proto, results)
        for info in graph.output:
            if info.name not in self.values:
                self.refuse("no node computes it", f"the output '{info.name}'")
        outputs = [self.values.get(info.name) for info in graph.output]
        return [
            x if x and (x.built is not None or x.data is not None or x.encoding) else None
            for x in outputs
        ]

    def results_of(self, proto: onnx.NodeProto) -> Sequence[Value | None]:
        """A node that repeats an earlier one on the same values shares that one's results."""
        attributes = (attribute.SerializeToString() for attribute in proto.attribute)
        inputs = [self.values.get(name) for name in proto.input]
        key = proto.domain, proto.op_type, *attributes, *map(id, inputs), *map(bool, proto.output)
        if key not in self._translated:
            own = self.own_ops.get((proto.domain, proto.op_type))
            results = self.own_node(proto, own) if own else self.node(proto)
            if not self.varying.intersection(proto.input) or _reads(proto) - {*proto.input}:
                return results
            self._translated[key] = results, inputs
        return self._translated[key][0]

    def define(self, proto: onnx.NodeProto, results: Sequence[Value | None]) -> None:
        if proto.op_type not in ("Shape", "Size") and (
            self.varying.intersection(proto.input) or not is_foldable(proto)
        ):
            self.varying.update(filter(None, proto.output))
        known = [self.values.get(name) for name in proto.input]
        for name, result in zip(
            proto.output, [*results, *[None] * len(proto.output)], strict=False
        ):
            self.values[name] = result
            if result is not None and result not in known:
                result.name = name
                if result.built is not None and not tensor_value(result.built).name_hint:
                    result.built.named(name_hint(name))

    def own_node(self, proto: onnx.NodeProto, translation: Translation) -> list[Value]:
        inputs = [self.values[name] for name in proto.input]
        node = Node(proto.op_type, self.opset, inputs, {}, list(proto.output))
        return listed(translation(node)) if all(inputs) else []

    def node(self, proto: onnx.NodeProto) -> Sequence[Value | None]:
        standard = proto.domain in STANDARD_DOMAINS
        contrib = CONTRIB_OPS.get(("" if standard else proto.domain, proto.op_type))
        translation = OPS.get(proto.op_type) if standard else None
        is_if = standard and proto.op_type == "If"
        constant = not self.varying.intersection(proto.input)
        foldable = constant and is_foldable(proto) and onnx.defs.has(proto.op_type)
        is_function = standard and proto.op_type in FUNCTIONS
        if not (translation or contrib or is_if or is_function or foldable):
            prefix = "" if standard else f"{proto.domain}."
            raise ValueError(f"the op {prefix}{proto.op_type} is not supported")
        if missing := [name for name in proto.input if name and name not in self.values]:
            raise ValueError(f"no earlier node computes its input '{missing[0]}'")
        inputs = [self.values[name] if name else None for name in proto.input]
        attributes = {a.name: _attribute(proto, a) for a in proto.attribute}
        opset, stated = opset_of(proto, self.opset), list(map(self.sizes.stated, proto.output))
        node = Node(proto.op_type, opset, inputs, attributes, list(proto.output), stated)
        if not (constant or contrib) and node.op not in ("Shape", "Size"):
            for value in node.operands:
                element_for(value.dtype)
            if node.op == "Cast":
                element_for(dtype_for(node.get("to")))
        if len(node.operands) < len(list(filter(None, proto.input))):
            return []
        if is_if:
            check_attributes(node)
            return self.graph(node.get("then_branch" if node.static(0)[0] else "else_branch"))
        results = contrib(node) if contrib else self.standard_node(proto, node, translation)
        for result in results:
            if result and result.data is None and result not in inputs:
                result.source = node
        return results

    def standard_node(
        self, proto: onnx.NodeProto, node: Node, translation: Translation | None
    ) -> Sequence[Value | None]:
        check_node(proto, node)
        if translation is not None:
            check_attributes(node)
        if all(value.data is not None or value.is_encoded for value in node.operands):
            return _constant(proto, node, translation)
        if translation is None:
            return self.function(proto, node)
        results = translate_wide(translation, node)
        if any(node.outputs[len(results) :]):
            raise ValueError(f"only its first {len(results)} outputs are supported")
        return results

    def function(self, proto: onnx.NodeProto, node: Node) -> list[Value | None]:
        graph, opset = definition_of(proto, node)
        inner = _Translator(self.path, opset, self.sizes)
        inner.values = {info.name: x for info, x in zip(graph.input, node.inputs, strict=False)}
        inner.varying = {
            name for name, x in inner.values.items() if x and x.data is None and not x.is_encoded
        }
        results = iter(inner.graph(graph))
        if inner.problems:
            raise ValueError(next(iter(inner.problems)))
        return [next(results) if name else None for name in node.outputs]


def _constant(proto: onnx.NodeProto, node: Node, translation: Translation | None) -> list[Value]:
    """Compute a node of constants, unless that would widen narrow weights."""
    if translation and node.op in MOVES and node[0].is_encoded:
        return listed(translation(node))

    def folded() -> list[Value]:
        inputs = [x and (_decoded(x) if x.is_encoded else x) for x in node.inputs]
        return fold(proto, replace(node, inputs=inputs), translation)

    lazy = encoded(node, lambda: folded()[0].elements())
    return [lazy] if lazy else folded()


def _decoded(x: Value) -> Value:
    """Return the elements of an encoded constant, which stays encoded for its other consumers."""
    return Value.constant(replace(x).elements(), x.name)


def _attribute(node: onnx.NodeProto, attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
        return tensor_data(value)
    if isinstance(value, bytes) and (node.op_type, attribute.name) == ("Cast", "to"):
        return onnx.TensorProto.DataType.Value(value.decode())
    return value.decode() if isinstance(value, bytes) else value


def _reads(node: onnx.NodeProto) -> set[str]:
    names = set(node.input)
    for attribute in node.attribute:
        names.update(info.name for info in attribute.g.output)
        names.update(*map(_reads, attribute.g.node))
    return names - {""}


def _needed(graph: onnx.GraphProto) -> list[tuple[int, onnx.NodeProto]]:
    """The nodes that an output depends on, with their numbers."""
    wanted, nodes = {info.name for info in graph.output} - {""}, list[tuple[int, onnx.NodeProto]]()
    for number, node in reversed(list(enumerate(graph.node))):
        if wanted.intersection(node.output):
            wanted |= _reads(node)
            nodes.append((number, node))
    return nodes[::-1]

"""Naming an array after its node, where the model's exporter has only numbered it."""

import re

from xdsl.dialects import func
from xdsl.ir import SSAValue

from autosched.ir.analysis.views import View, root_of
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.nodes import name_hint, nodes_of

_NUMBERED = re.compile(r"(v|val|onnx_[A-Za-z]+)\d+")


def name_arrays(function: func.FuncOp) -> None:
    """`%val6` becomes `%fc1_out` if the node `fc1` writes it, and `%fc1_weight` if it reads it."""
    named = set[SSAValue](user_arguments(function))
    for compute in computes_in(function).values():
        nodes = nodes_of(compute)
        for argument, host in zip(
            compute.kernel.args, (*compute.inputs, *compute.outputs), strict=True
        ):
            origin = origin_of(host)
            if not (nodes and _NUMBERED.fullmatch(argument.name_hint or "")):
                continue
            if origin not in named:
                named.add(origin)
                node = name_hint(nodes[0].name)
                stem = nodes[0].op_type if _NUMBERED.fullmatch(node) else node
                role = "out" if host in compute.outputs else "in"
                role = "weight" if origin.owner is function.body.block else role
                origin.name_hint = root_of(host).name_hint = name_hint(f"{stem}_{role}")
            argument.name_hint = origin.name_hint
            while isinstance(host.owner, View):
                host.name_hint, host = origin.name_hint, host.owner.operands[0]

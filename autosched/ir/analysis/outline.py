"""Recognising single ops that do the same to their arrays, so that one stands for the others."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.structure import structure_of, values_of
from autosched.ir.analysis.views import View
from autosched.ir.analysis.walking import Kinds, ops_in
from autosched.ir.dtypes import is_shaped

_MAKERS = Kinds(View | arith.ConstantOp)


class Outline(NamedTuple):
    """The lists of ops with one key correspond, place by place."""

    key: Hashable
    arrays: list[SSAValue]
    """Those that the op uses, or whose views it uses."""
    used: list[SSAValue]
    """Those arrays, and its views and constants."""


def outline_of(op: Operation, ignored: Collection[str]) -> Outline:
    """Attributes may be `ignored`. An op that uses a scalar which is no constant equals none."""
    inner = ops_in(op)
    defined = {value for x in inner for value in values_of(x)}
    outer = dict.fromkeys(value for x in inner for value in x.operands if value not in defined)
    used = list(dict.fromkeys(x for value in outer for x in with_sources(value)))
    arrays = [x for x in used if is_shaped(x.type) and not isinstance(x.owner, View)]
    owners = (x.owner for x in used if x not in arrays)
    makers = [x for x in owners if isinstance(x, Operation) and _MAKERS[type(x)]]
    is_static = len(arrays) + len(makers) == len(used)
    key = structure_of([*makers, op], arrays, ignored) if is_static else object()
    return Outline(key, arrays, used)


def with_sources(value: SSAValue) -> list[SSAValue]:
    """Return a value, after those from which it is viewed."""
    operands = value.owner.operands if isinstance(value.owner, View) else ()
    return [*(x for operand in operands for x in with_sources(operand)), value]

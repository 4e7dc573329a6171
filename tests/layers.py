"""Programs of repeated layers, made of random programs."""

import re

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr

from autosched.ir.analysis.loops import erase
from autosched.ir.dialect.compute import pin_names
from autosched.ir.text.mlir import parse_function, print_function
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_queries import random_lookup, random_query, random_siblings
from tests.random_scans import random_scan

KINDS = (random_program, random_graph, random_query, random_siblings, random_lookup, random_scan)


def in_layer(text, layer):
    """Give the computes and classes of each layer numbers of their own."""
    return re.sub(r'(?<=["*])(op|scan|c)(\d+)', lambda m: f"{m[1]}{int(m[2]) + 100 * layer}", text)


def side_by_side(functions):
    """Return one function that does what each of these does, on arguments of its own."""
    whole, marks, results = func.FuncOp("layers", ((), ())), [], []
    block = whole.body.block
    for layer, function in enumerate(functions):
        pin_names(function := function.clone())
        function = parse_function(in_layer(print_function(function), layer))
        values = {x: block.insert_arg(x.type, len(block.args)) for x in function.args}
        marks += function.arg_attrs or [DictionaryAttr({})] * len(function.args)
        block.add_ops([op.clone(values) for op in function.body.block.ops])
        results += block.last_op.operands
        erase(block.last_op)
    block.add_op(func.ReturnOp(*results))
    whole.update_function_type()
    whole.arg_attrs = ArrayAttr(marks)
    return whole

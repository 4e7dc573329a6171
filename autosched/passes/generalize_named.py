"""What linalg's named ops mean: for each, the maps and the body of a `linalg.generic`."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects.builtin import AffineMapAttr, TensorType, i1
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.loops import before
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import dtype_of, element_of, is_float, shape_of
from autosched.ir.scalars import build_constant, build_signless_cast
from autosched.ir.text.attributes import drop_hints, is_marker, unknown_attribute
from autosched.ir.text.parser import op_class
from autosched.ir.upstream.named import BINARY, CONVOLUTIONS, POOLS, PRODUCTS, UNARY, NamedOp
from autosched.passes.generic import (
    ScalarBody,
    build_generic,
    build_tensor,
    projection,
    transpose_maps,
)

_SCALAR_OPS = {
    "add": ("arith.addi", "arith.addf"),
    "sub": ("arith.subi", "arith.subf"),
    "mul": ("arith.muli", "arith.mulf"),
    "div": ("arith.divsi", "arith.divf"),
    "div_unsigned": ("arith.divui", "arith.divf"),
    "max": ("arith.maxsi", "arith.maximumf"),
    "min": ("arith.minsi", "arith.minimumf"),
    "max_unsigned": ("arith.maxui", "arith.maximumf"),
    "min_unsigned": ("arith.minui", "arith.minimumf"),
    "maxnum": ("arith.maxnumf", "arith.maxnumf"),
    "minnum": ("arith.minnumf", "arith.minnumf"),
    "mod": ("arith.remsi", "arith.remf"),
    "and": ("arith.andi", "arith.andi"),
    "or": ("arith.ori", "arith.ori"),
    "xor": ("arith.xori", "arith.xori"),
    "abs": ("math.absi", "math.absf"),
    "negf": ("arith.negf", "arith.negf"),
    "select": ("arith.select", "arith.select"),
}
"""On integers and on floats. Any other function is the `math` op of its name."""
_ALIASES = {"sum": "add", "max_signed": "max", "min_signed": "min"}
_ON_BITS = {"add": "arith.ori", "mul": "arith.andi"}


def build_function(builder: Builder, function: str, *values: SSAValue) -> SSAValue:
    function, type = _ALIASES.get(function, function), values[-1].type
    if function == "square":
        return build_function(builder, "mul", *values, *values)
    if function == "reciprocal":
        return build_function(builder, "div", build_constant(builder, 1, type), *values)
    on_integers, on_floats = _SCALAR_OPS.get(function, (f"math.{function}",) * 2)
    name = on_floats if is_float(dtype_of(type)) else on_integers
    kind = op_class(_ON_BITS.get(function, name) if type == i1 else name)
    return builder.insert(kind.create(operands=values, result_types=[type])).results[0]


def _converted(builder: Builder, values: Sequence[SSAValue], unsigned: bool) -> list[SSAValue]:
    """Named ops convert their inputs to the type of the output, which comes last."""
    return [build_signless_cast(builder, value, values[-1].type, unsigned) for value in values]


def expand_named(op: NamedOp) -> Sequence[SSAValue]:
    """Build the op's generic form before it, and return the results. Raises ValueError."""
    name, builder = op.name.removeprefix("linalg."), before(op)
    sizes = op.setting("operandSegmentSizes")
    count = sizes.get_values()[1] if sizes else len(op.operands) // 2 if name == "reduce" else 1
    inputs, outputs = list(op.operands[:-count]), list(op.operands[-count:])
    if name == "softmax":
        return _softmax(builder, inputs[0], outputs[0], op.setting("dimension").value.data)
    maps = _maps(op, name, inputs, outputs)
    return build_generic(builder, inputs, outputs, maps, _body(op, name, outputs))


def _maps(
    op: NamedOp, name: str, inputs: list[SSAValue], outputs: list[SSAValue]
) -> Sequence[AffineMapAttr]:
    if given := op.setting("indexing_maps"):
        return list(given)
    if name in PRODUCTS:
        return product_maps(name)
    if name in CONVOLUTIONS or name in POOLS:
        return _window_maps(op, name)
    if name.endswith("_q"):
        *terms, result = _window_maps(op, name.removesuffix("_q"))
        return [*terms, *[projection(result.data.num_dims, [])] * 2, result]
    rank = len(shape_of((inputs if name == "reduce" else outputs)[0].type))
    whole = projection(rank, range(rank))
    if name == "transpose":
        return transpose_maps(op.integers("permutation"), rank)
    if name in ("reduce", "broadcast"):
        listed = op.integers("dimensions")
        if len(set(listed)) < len(listed) or not set(listed) <= set(range(rank)):
            raise ValueError(f"dimensions must name distinct axes below {rank}, not {listed}")
        part = projection(rank, [loop for loop in range(rank) if loop not in listed])
        return (
            [part, whole] if name == "broadcast" else [whole] * len(inputs) + [part] * len(outputs)
        )
    return [whole if shape_of(x.type) else projection(rank, []) for x in (*inputs, *outputs)]


def product_maps(name: str) -> list[AffineMapAttr]:
    terms = PRODUCTS[name].replace("->", ",").split(",")
    loops = list(dict.fromkeys("".join(reversed(terms))))
    return [projection(len(loops), list(map(loops.index, term))) for term in terms]


def _window_maps(op: NamedOp, name: str) -> list[AffineMapAttr]:
    """A spatial letter is a loop over the output, and in upper case one over the window."""
    image = CONVOLUTIONS[name][0] if name in CONVOLUTIONS else POOLS[name][0]
    spatial = [letter for letter in image if letter in "dhw"]
    window = CONVOLUTIONS[name][1] if name in CONVOLUTIONS else spatial
    window = [letter.upper() if letter in spatial else letter for letter in window]
    result = image.replace("c", "f") if "f" in window else image
    if "m" in window:
        result += "m"
    loops = list(dict.fromkeys([*result, *window]))

    def steps(key: str) -> dict[str, int]:
        given = op.integers(key) or [1] * len(spatial)
        if len(given) != len(spatial) or min(given) < 1:
            raise ValueError(f"{key} must be {len(spatial)} positive numbers, not {given}")
        return dict(zip(spatial, given, strict=True))

    strides, dilations = steps("strides"), steps("dilations")
    at = {letter: AffineExpr.dimension(number) for number, letter in enumerate(loops)}
    reads = [
        at[i] * strides[i] + at[i.upper()] * dilations[i] if i in spatial else at[i] for i in image
    ]
    others = [projection(len(loops), list(map(loops.index, term))) for term in (window, result)]
    return [AffineMapAttr(AffineMap(len(loops), 0, tuple(reads))), *others]


def _body(op: NamedOp, name: str, outputs: list[SSAValue]) -> ScalarBody | Region:
    if op.regions:
        region = Rewriter.move_region_contents_to_new_regions(op.regions[0])
        if len(region.block.args) < len(op.operands):  # The body of a map does not see its output.
            region.block.insert_arg(element_of(outputs[0].type), len(region.block.args))
        return region
    cast = op.setting("cast").data if op.setting("cast") is not None else "cast_signed"
    if cast not in ("cast_signed", "cast_unsigned"):
        raise ValueError(f"cast must be cast_signed or cast_unsigned, not {op.setting('cast')}")
    unsigned = cast == "cast_unsigned" or (name in POOLS and "unsigned" in name)
    function = op.setting("payload") or op.setting("fun")

    def body(builder: Builder, values: Sequence[SSAValue]) -> SSAValue:
        if name in ("map", "reduce"):
            operands = values[:-1] if name == "map" else values[::-1]
            payload = op_class(function.data).create(
                operands=operands, result_types=[values[-1].type]
            )
            given = op.setting("payload_properties").data
            payload.properties |= {
                key: value
                for key, value in given.items()
                if "." not in key and not is_marker(payload, key, value)
            }
            drop_hints(payload)
            if problem := unknown_attribute(payload, {}):
                raise ValueError(f"{payload.name}: {problem}")
            return builder.insert(payload).results[0]
        if name in (*UNARY, *BINARY, "select"):
            return build_function(builder, name, *values[:-1])
        if name == "elementwise":
            return build_function(builder, op.setting("kind").data, *values[:-1])
        *terms, total = _converted(builder, values, unsigned)
        if name in POOLS:
            return build_function(builder, POOLS[name][1], total, terms[0])
        if name.startswith("quantized") or name.endswith("_q"):
            terms = [build_function(builder, "sub", *terms[n::2]) for n in (0, 1)]
        if name in PRODUCTS or name == "contract" or name.removesuffix("_q") in CONVOLUTIONS:
            return build_function(builder, "add", total, build_function(builder, "mul", *terms))
        if name.startswith("elemwise"):
            default = "exp" if len(terms) == 1 else "add"
            return build_function(builder, function.data if function else default, *terms)
        return terms[0]

    return body


def _softmax(builder: Builder, x: SSAValue, output: SSAValue, axis: int) -> Sequence[SSAValue]:
    shape, element = shape_of(x.type), element_of(x.type)
    if not 0 <= axis < len(shape):
        raise ValueError(f"{x.type} has no axis {axis}")
    every, kept = range(len(shape)), [n for n in range(len(shape)) if n != axis]
    whole, row = projection(len(shape), every), projection(len(shape), kept)

    def temporary(axes: Sequence[int], initial: float | None) -> SSAValue:
        extents = tuple(shape[n] for n in axes)
        if isinstance(x.type, TensorType):
            like = [(x, n) for n in axes]
            return build_tensor(builder, TensorType(element, extents), initial, like)
        buffer = build_buffer(builder, element, extents, None)
        if initial is not None:
            builder.insert(FillOp([build_constant(builder, initial, element)], [buffer], []))
        return buffer

    def step(inputs: list[SSAValue], into: SSAValue, body: ScalarBody) -> SSAValue:
        maps = [whole if len(shape_of(v.type)) == len(shape) else row for v in (*inputs, into)]
        results = build_generic(builder, inputs, [into], maps, body)
        return results[0] if results else into

    top = step(
        [x], temporary(kept, -float("inf")), lambda b, v: build_function(b, "max", v[1], v[0])
    )
    exps = step(
        [x, top],
        temporary(every, None),
        lambda b, v: build_function(b, "exp", build_function(b, "sub", *v[:2])),
    )
    total = step([exps], temporary(kept, 0), lambda b, v: build_function(b, "add", v[1], v[0]))
    result = step([exps, total], output, lambda b, v: build_function(b, "div", *v[:2]))
    return [result] if isinstance(x.type, TensorType) else []

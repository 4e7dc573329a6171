"""Seeded random programs, each with its result from plain numpy, and random steps."""

import random
from dataclasses import dataclass

import numpy as np

from autosched.domains.classes import classes_of
from autosched.domains.inner_loops import narrowable_products
from autosched.domains.ragged import ragged_loop
from autosched.domains.recomputation import constant_inputs, dead_initializer
from autosched.domains.siblings import are_siblings
from autosched.domains.tables import lookup_of
from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import divisors
from autosched.ir.analysis.loops import loop_name, loops_in, perfect_nest, trips
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.kernel import staged_tiles
from autosched.schedule.schedule import Schedule, apply_schedule

DTYPES = {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "f32": "f4", "f64": "f8"}
INTEGER_COMBINERS = {
    "addi": np.add,
    "muli": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}
FLOAT_COMBINERS = {"addf": np.add, "mulf": np.multiply, "minimumf": np.minimum, "maxnumf": np.fmax}
INTEGER_OPS = {"muli": np.multiply, "subi": np.subtract, "remsi": np.fmod}
FLOAT_OPS = {"mulf": np.multiply, "addf": np.add, "divf": np.divide}


@dataclass
class Program:
    text: str
    inputs: list
    outputs: dict


def _index(rng, loop, sizes):
    """An index as MLIR, and as a function of the loops' grids."""
    other = rng.randrange(len(sizes))
    return rng.choices(
        [
            (f"d{loop}", lambda d: d[loop]),
            (f"d{loop} + d{other}", lambda d: d[loop] + d[other]),
            (f"d{loop} * 2 + d{other}", lambda d: d[loop] * 2 + d[other]),
            (f"{sizes[loop] - 1} - d{loop}", lambda d: sizes[loop] - 1 - d[loop]),
            (f"d{other}", lambda d: d[other]),
        ],
        [12, 2, 1, 1, 1],
    )[0]


def nonzero_data(generator, shape, dtype):
    """Never zero, so that any operand can be a divisor; odd, so that products stay non-zero."""
    if dtype.kind == "f":
        return np.asarray(generator.uniform(0.9, 1.1, shape), dtype)
    limits = np.iinfo(dtype)
    return np.asarray(generator.integers(limits.min + 2, limits.max, shape, dtype) | 1)


def random_program(seed, extents=(1, 2, 3, 4, 4, 5, 6, 7, 8, 12)):
    """A `linalg.generic` with transposed, broadcast and sliding operands and a non-zero start."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    sizes = [rng.choice(extents) for _ in range(rng.randint(1, 4))]
    loops = range(len(sizes))
    kept = rng.sample(loops, rng.randint(0, len(sizes)))
    element = rng.choice(list(DTYPES))
    dtype, grids = np.dtype(DTYPES[element]), np.ix_(*map(np.arange, sizes))
    ops, combiners = (
        (FLOAT_OPS, FLOAT_COMBINERS) if dtype.kind == "f" else (INTEGER_OPS, INTEGER_COMBINERS)
    )
    maps = [[(f"d{n}", lambda d, n=n: d[n]) for n in rng.sample(loops, len(sizes))]]
    for _ in range(rng.randint(0, 2)):
        maps.append([_index(rng, n, sizes) for n in rng.sample(loops, rng.randint(0, len(sizes)))])
    indices = [tuple(index(grids) for _, index in row) for row in maps]
    inputs = [nonzero_data(generator, [int(i.max()) + 1 for i in at], dtype) for at in indices]
    body, name, term = [], "%in0", inputs[0][indices[0]]
    for n in range(1, len(inputs)):
        op = rng.choices(list(ops), [4, 1, 1])[0]
        body.append(f"%t{n} = arith.{op} {name}, %in{n} : {element}")
        name, term = f"%t{n}", ops[op](term, inputs[n][indices[n]])
    combiner = rng.choice([*combiners, *[next(iter(combiners))] * 3])
    if rng.random() < 0.15 and dtype.kind == "i":
        loop = rng.choice(loops)
        body.append(f"%n = linalg.index {loop} : index")
        body.append(f"%m = arith.index_cast %n : index to {element}")
        body.append(f"%u = arith.xori {name}, %m : {element}")
        name, term = "%u", term ^ grids[loop].astype(dtype)
    initial = nonzero_data(generator, [sizes[n] for n in kept], dtype)
    terms = np.broadcast_to(term, sizes).transpose([*kept, *(n for n in loops if n not in kept)])
    result = combiners[combiner].reduce(terms.reshape(*initial.shape, -1), -1, dtype)
    if len(kept) < len(sizes) or rng.random() < 0.5:
        body.append(f"%r = arith.{combiner} %out, {name} : {element}")
        with np.errstate(over="ignore"):
            name, result = "%r", combiners[combiner](initial, result)

    kind = rng.choice(["tensor", "memref"])
    types = [f"{kind}<{''.join(f'{n}x' for n in x.shape)}{element}>" for x in (*inputs, initial)]
    rows = [*([text for text, _ in row] for row in maps), [f"d{n}" for n in kept]]
    dims = ", ".join(f"d{n}" for n in loops)
    affine_maps = ", ".join(f"affine_map<({dims}) -> ({', '.join(row)})>" for row in rows)
    iterators = ", ".join('"parallel"' if n in kept else '"reduction"' for n in loops)
    count, returned = len(inputs), f"-> {types[-1]}" if kind == "tensor" else ""
    text = f"""
    func.func @main({", ".join(f"%a{n}: {type}" for n, type in enumerate(types))}) {returned} {{
      {returned and "%y ="} linalg.generic {{indexing_maps = [{affine_maps}], iterator_types = [{iterators}]}}
          ins({", ".join(f"%a{n}" for n in range(count))} : {", ".join(types[:-1])})
          outs(%a{count} : {types[-1]}) {{
      ^bb0({"".join(f"%in{n}: {element}, " for n in range(count))}%out: {element}):
        {chr(10).join(body)}
        linalg.yield {name} : {element}
      }} {returned}
      return {returned and f"%y : {types[-1]}"}
    }}"""
    output = "result0" if returned else f"arg{count}"
    return Program(text, [*inputs, initial], {output: np.asarray(result, dtype)})


def odd_program(seed):
    """A random program with some prime extents, which a space must pad."""
    return random_program(seed, extents=(1, 2, 3, 7, 8, 12, 16, 17, 30))


def random_step(rng, function):
    """A step with arguments in range. It may well be illegal."""
    name, compute = rng.choice(list(computes_in(function).items()))
    schedule, hierarchy = Schedule().select(name), compute.hierarchy or (1,)
    counts = [trips(loop) for loop in loops_in(compute)] or [1]
    nest = [trips(loop) for loop in perfect_nest(compute.kernel)]
    dim, loop = rng.randrange(len(hierarchy)), rng.randrange(len(counts))
    factor, align = rng.choice(divisors(counts[loop])), rng.choice([1, 8])
    padded = [n + rng.choice([0, 1, 3]) * (n > 1) for n in (*compute.hierarchy, *nest)]
    other = rng.choice(list(computes_in(function)))
    classes = [found.name for found in classes_of(compute)[: len(compute.dims)]]
    several = 8 * (len(computes_in(function)) > 1)
    dim_at = rng.choice([dim, *compute.dim_names[dim : dim + 1]])
    loop_at = rng.choice([loop, *map(loop_name, loops_in(compute)[loop : loop + 1])])
    groups = [[] for _ in range(rng.randint(1, 3))]
    for dim_name in rng.sample(compute.dim_names, len(compute.dims)):
        rng.choice(groups).append(dim_name)
    is_scan = any(found.kind == "scan" for found in classes_of(compute))
    is_ragged = ragged_loop(compute) is not None
    siblings = [x for x, op in computes_in(function).items() if are_siblings(op, compute)]
    table = rng.randrange(len(compute.maps))
    steps = {
        schedule.arrange(groups): 2,
        schedule.unroll(loop_at, factor): 2,
        schedule.narrow(rng.randrange(len(compute.maps))): 1,
        schedule.multiply_bytewise(): 0.5,
        schedule.factor_out(): 1,
        schedule.on_host(): 0.5,
        schedule.drop_init(): 8 * bool(dead_initializer(compute)),
        schedule.fold_fills(): 8 * bool(constant_inputs(compute)),
        schedule.fuse(other, rng.sample(classes, rng.randint(0, len(classes)))): several,
        schedule.recompute(other): several,
        schedule.merge(siblings or [other], dim_at): 24 * bool(siblings and compute.dims),
        schedule.narrow_products(): 8 * bool(narrowable_products(compute)),
        schedule.split_table(table, rng.randint(2, 5)): 12 * bool(lookup_of(compute, table)),
        schedule.expand_dim(dim_at, rng.choice(divisors(hierarchy[dim]))): 4,
        schedule.merge_dims(dim_at): 3,
        schedule.swap_dims(dim_at, rng.randrange(len(hierarchy))): 3,
        schedule.peel_left(rng.choice([0, dim_at])): 2,
        schedule.peel_right(rng.choice([None, dim_at])): 4,
        schedule.lift(loop_at): 3,
        schedule.absorb(): 2,
        schedule.split_reduction(loop_at, factor, rng.choice([1, rng.choice(divisors(factor))])): 4,
        schedule.split_reduction(loop_at, factor, factor, locked=True): 1,
        schedule.peel_reduction(loop_at, factor): 1,
        schedule.split_scan(loop_at, rng.randint(1, 6)): 12 * is_scan,
        schedule.split_compaction(loop_at, rng.randint(1, 6)): 12 * is_scan,
        schedule.pack_ragged(rng.choice(divisors(hierarchy[dim])), rng.randint(1, 12)): 12
        * is_ragged,
        schedule.pad(padded): 2,
        schedule.share(rng.randrange(len(compute.maps)), rng.randint(0, len(hierarchy))): 3,
        schedule.tile(loop_at, factor): 2,
        schedule.reorder(rng.sample(range(len(nest)), len(nest))): 2,
        schedule.stage(rng.choice([None, loop_at]), align, rng.random() < 0.5): 2,
        schedule.stage_elements(align): 0.3,
        schedule.unstage(): 3 * bool(staged_tiles(compute)),
    }
    return rng.choices(list(steps), list(steps.values()))[0]


def random_walk(seed, function, attempts):
    """Each legal step of some random ones, with the function after it."""
    rng = random.Random(seed)
    for _ in range(attempts):
        step = random_step(rng, function)
        try:
            function = apply_schedule(function, step)
        except ScheduleError:
            continue
        yield step, function


def after_walk(seed, function, attempts):
    """The function at the end of a random walk."""
    return [function, *(after for _, after in random_walk(seed, function, attempts))][-1]

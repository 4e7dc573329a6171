"""Seeded random nests of plain loops, each with its result from running it in Python.

The nests are imperfect, have triangular and tiled bounds, share temporaries, and index their
arrays at random, so that most have dependences which forbid some cut or some spreading.
"""

import random

import numpy as np

from tests.random_programs import Program

_SIZE, _LONGEST = 9, 6
_SHAPES = {"A": (_SIZE, _SIZE), "B": (_SIZE, _SIZE), "C": (_SIZE, _SIZE), "x": (_SIZE,)}
_SHAPES |= {"y": (_SIZE,), "z": (_SIZE,), "row": (3,), "total": ()}
_LOCALS = {"s": (), "t": (3,)}
_OPS = {"addi": "{} + {}", "subi": "{} - {}", "muli": "{} * {}", "maxsi": "max({}, {})"}


def _type(array):
    return f"memref<{''.join(f'{n}x' for n in (_SHAPES | _LOCALS)[array])}i32>"


class _Writer:
    """Writes each statement twice: as MLIR, and as Python."""

    def __init__(self, seed):
        self.rng, self.mlir, self.python = random.Random(seed), [], []
        self.loops, self.depth, self.count = [], 0, 0
        self.written = self.rng.sample(sorted(_SHAPES | _LOCALS), 4)
        self.disorder = self.rng.choice([0, 0.1, 0.4])

    def emit(self, mlir, python=None):
        self.mlir.append(mlir)
        self.python += ["    " * self.depth + python] if python else []

    def name(self, prefix="v"):
        self.count += 1
        return f"{prefix}{self.count}n"

    def define(self, mlir, python):
        name = self.name()
        self.emit(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    def place(self, array):
        rng, shape = self.rng, (_SHAPES | _LOCALS)[array]
        loops = [name for name, extent in self.loops if extent <= max(shape, default=0)]
        chosen = [None] * len(shape) + loops
        if len(loops) > len(shape):
            chosen = [loops[n] for n in sorted(rng.sample(range(len(loops)), len(shape)))]
        indices = []
        for loop, size in zip(chosen[len(chosen) - len(shape) :], shape, strict=True):
            forms = [f"%{loop}"] if loop else [str(rng.randrange(size))]
            if loops and size == _SIZE and rng.random() < self.disorder:
                a, b = rng.choice(loops), rng.choice(loops)
                forms = [f"%{a} + 1", f"%{a} + 2", f"7 - %{a}", f"%{a}", f"%{a} floordiv 2"]
                forms += [f"(%{a} + %{b}) mod {size}", "2"]
            indices.append(rng.choice(forms))
        text = f"{array}[{', '.join(indices)}]"
        python = text.replace("%", "").replace("floordiv", "//").replace("mod", "%")
        return f"%{text} : {_type(array)}", python.replace("[]", "[()]")

    def load(self, place):
        return self.define(f"affine.load {place[0]}", place[1])

    def combine(self, op, a, b):
        return self.define(f"arith.{op} %{a}, %{b} : i32", _OPS[op].format(a, b))

    def value(self, known, depth=1):
        rng = self.rng
        kind = rng.choices(
            ["load", "known", "op", "index", "choice"], [4, 1, 4 * depth, 0.3, depth / 2]
        )[0]
        if kind == "choice":
            name, test = self.name(), self.test(known)
            for head, python in (
                (f"%{name} = scf.if %{test} -> i32", f"if {test}"),
                ("} else", "else"),
            ):
                self.emit(f"{head} {{", f"{python}:")
                self.depth += 1
                chosen = self.value(known, 0)
                self.emit(f"scf.yield %{chosen} : i32", f"{name} = {chosen}")
                self.depth -= 1
            self.emit("}")
            return name
        if kind == "op":
            return self.combine(rng.choice(list(_OPS)), *(self.value(known, 0) for _ in "ab"))
        if kind == "index" and self.loops:
            loop = rng.choice(self.loops)[0]
            return self.define(f"arith.index_cast %{loop} : index to i32", f"np.int32({loop})")
        if kind == "load":
            return self.load(self.place(rng.choice([*_SHAPES, *self.written])))
        return rng.choice(known)

    def test(self, known):
        if len(self.loops) > 1 and self.rng.random() < 0.5:
            (a, _), (b, _) = self.rng.sample(self.loops, 2)
            how, sign = self.rng.choice([("slt", "<"), ("eq", "=="), ("ne", "!="), ("sge", ">=")])
            return self.define(f"arith.cmpi {how}, %{a}, %{b} : index", f"{a} {sign} {b}")
        a, b = self.value(known, 0), self.value(known, 0)
        return self.define(f"arith.cmpi slt, %{a}, %{b} : i32", f"{a} < {b}")

    def from_data(self, known):
        """An index from 0 to 3."""
        value = self.value(known, 0)
        low = self.define(f"arith.andi %{value}, %three : i32", f"{value} & 3")
        return self.define(f"arith.index_cast %{low} : i32 to index", f"int({low})")

    def nested(self, mlir, python, known):
        self.emit(f"{mlir} {{", f"{python}:")
        self.depth += 1
        self.block(known, self.rng.choice([1, 1, 2]))
        self.depth -= 1
        self.emit("}")

    def store(self, value, place):
        self.emit(f"affine.store %{value}, {place[0]}", f"{place[1]} = {value}")

    def loop(self, body, extent=None, carried=None):
        """`body` takes the carried value, and returns the next."""
        rng, name = self.rng, self.name("i")
        low, high, step = 0, extent or rng.choice([1, 2, 3, 4, 5, _LONGEST]), 1
        bounds, python = f"0 to {high}", f"0, {high}"
        if not extent and rng.random() < 0.3:
            outer, high = rng.choice(self.loops or [("zero", 0)])[0], _LONGEST
            low, top, step = rng.choice(
                [
                    ("0", "d0", 1),
                    ("d0 + 1", str(high), 1),
                    ("d0", f"d0 + 2, {high}", 1),
                    ("1", str(high), 2),
                    ("d0", str(high), 2),
                ]
            )
            lower, upper = (f"affine_map<(d0) -> ({x})>(%{outer})" for x in (low, top))
            bounds = f"{lower} to min {upper} step {step}"
            python = f"{low}, min([{top}]), {step}".replace("d0", outer)
        result, inner = self.name(), self.name()
        start, carrying = (f"%{result} = ", f" iter_args(%{inner} = %{carried}) -> i32")
        if carried:
            self.emit("", f"{inner} = {carried}")
        header = f"affine.for %{name} = {bounds}"
        header = f"{start}{header}{carrying}" if carried else header
        self.emit(f"{header} {{", f"for {name} in range({python}):")
        self.loops.append((name, high))
        self.depth += 1
        following = body(inner)
        if carried:
            self.emit(f"affine.yield %{following} : i32", f"{inner} = {following}")
        self.loops.pop()
        self.depth -= 1
        self.emit("}", carried and f"{result} = {inner}")
        return result

    def summed(self, known, start):
        def step(total):
            if len(self.loops) < 3 and self.rng.random() < 0.3:
                return self.summed(known, total)
            return self.combine(self.rng.choice(["addi", "subi"]), total, self.value(known))

        return self.loop(step, carried=start)

    def statement(self, known):
        rng, may_nest = self.rng, len(self.loops) < 3
        kinds = {"set": 3, "update": 3, "name": 1, "branch": 0.9, "repeat": 0.2, "scatter": 0.4}
        kinds |= {"loop": 5, "sum": 1.5, "temporary": 1} if may_nest else {}
        kind, place = (
            rng.choices([*kinds], [*kinds.values()])[0],
            self.place(rng.choice(self.written)),
        )
        if kind == "loop":
            self.loop(lambda _: self.block(known))
        elif kind == "sum":
            self.store(self.summed(known, rng.choice([self.load(place), "alpha"])), place)
        elif kind == "temporary":
            array = rng.choice(["row", "t", "s", "total"])
            self.loop(lambda _: self.store(self.value(known), self.place(array)), extent=3)
            self.loop(lambda _: self.block([self.load(self.place(array))], 1), extent=3)
        elif kind == "branch":
            test = self.test(known)
            self.nested(f"scf.if %{test}", f"if {test}", known)
        elif kind == "repeat":
            count = self.from_data(known)
            header = f"scf.for %{self.name()} = %zero to %{count} step %one"
            self.nested(header, f"for _ in range({count})", known)
        elif kind == "scatter":
            at, array, value = self.from_data(known), rng.choice("xyz"), self.value(known)
            mlir, python = f"%{array}[%{at}] : {_type(array)}", f"{array}[{at}]"
            if rng.random() < 0.7:
                value = self.combine("addi", self.define(f"memref.load {mlir}", python), value)
            self.emit(f"memref.store %{value}, {mlir}", f"{python} = {value}")
        elif kind == "name":
            known.append(self.value(known))
            self.store(known[-1], place)
        elif kind == "update":
            self.store(
                self.combine(rng.choice(list(_OPS)), self.load(place), self.value(known)), place
            )
        else:
            self.store(self.value(known), place)

    def block(self, known, count=None):
        known = list(known)
        for _ in range(count or self.rng.choice([1, 1, 2, 2, 3])):
            self.statement(known)


def random_nest(seed):
    writer = _Writer(seed)
    for _ in range(writer.rng.choice([1, 1, 2])):
        writer.loop(lambda _: writer.block(["alpha"]))
    arguments = ", ".join(f"%{name}: {_type(name)}" for name in _SHAPES)
    lines = [f"func.func @f({arguments}, %alpha: i32) {{", "%zero = arith.constant 0 : index"]
    lines += ["%one = arith.constant 1 : index", "%three = arith.constant 3 : i32"]
    for name in _LOCALS:
        lines.append(f"%{name} = memref.alloca() : {_type(name)}")
        lines.append(f"linalg.fill ins(%alpha : i32) outs(%{name} : {_type(name)})")
    generator = np.random.default_rng(seed)
    inputs = [generator.integers(-99, 99, shape, np.int32) for shape in (*_SHAPES.values(), ())]
    inputs = list(map(np.asarray, inputs))
    arrays = {name: array.copy() for name, array in zip(_SHAPES, inputs, strict=False)}
    scope = {name: np.full(shape, inputs[-1]) for name, shape in _LOCALS.items()}
    with np.errstate(over="ignore"):
        scope |= {"np": np, "zero": 0, "alpha": inputs[-1][()], **arrays}
        exec("\n".join(writer.python), scope)
    outputs = {f"arg{number}": array for number, array in enumerate(arrays.values())}
    return Program("\n".join([*lines, *writer.mlir, "return }"]), inputs, outputs)

"""A program of many ops takes about as long as its parts, which share an instruction memory."""

import autosched
from autosched import builder as b


def random_op(rng):
    """Return a function that builds one op on inputs of its own, with odd sizes."""

    def odd(low, high):
        return round(low * (high / low) ** rng.random()) | 1

    dtype, rows, columns = rng.choice(["i8", "i32", "f32"]), odd(30, 5000), odd(30, 3000)
    length, side = odd(1000, 5_000_000), odd(10, 200)
    return rng.choice(
        [
            lambda: b.einsum(
                "ik,k->i", b.tensor([rows, columns], dtype), b.tensor([columns], dtype)
            ),
            lambda: b.einsum(
                "ik,kj->ij", b.tensor([rows, side], dtype), b.tensor([side, side], dtype)
            ),
            lambda: b.tensor([length], dtype) + b.tensor([length], dtype),
            lambda: b.einsum("ik->i", b.tensor([rows, columns], dtype)),
            lambda: b.einsum("i,i->", b.tensor([length], dtype), b.tensor([length], dtype)),
        ]
    )


def tuned(build, target, folder, **config):
    folder.mkdir()
    (file := folder / "program.mlir").write_text(b.to_mlir(build))
    config = {"workload": {"file": str(file)}, "target": target, "objective": "device"} | config
    return autosched.tune(config, out=folder / "run", report=False)

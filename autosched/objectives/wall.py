"""Wall time on the numpy backend. It is this computer's time, never the device's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from time import perf_counter

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType

from autosched.backend.executable import Executable
from autosched.backend.host import check_memory, one_blas_thread
from autosched.errors import VerificationError
from autosched.ir.dtypes import Array
from autosched.reference.oracle import Oracle

_HOPELESS = 10
"""A first run this many times slower than the best so far is not repeated."""
_LOSING = 1.5
"""Nor is one repeated again that is still this much slower when it is warm."""
_SECONDS = 0.08
_FEWEST, _MOST = 3, 50
_LONG_RUN = 1.0


@dataclass(frozen=True)
class Timing:
    wall_s: float
    setup_s: float | None
    bytes_moved: int


def timed(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    return perf_counter() - start


def best_time(
    run: Callable[[], float], warm_up: float, deadline: float = inf, best: float = inf
) -> float:
    """The least of several timed runs. `warm_up` is the time of one that has been made."""
    times: list[float] = []
    fewest = _FEWEST if warm_up < _LONG_RUN else 1
    while len(times) < fewest or (sum(times) < _SECONDS and len(times) < _MOST):
        if perf_counter() + warm_up > deadline:
            break
        times.append(run())
        if min(warm_up, *times) > _LOSING * best:
            break
    return min(times, default=warm_up)


def time_numpy(plain: Callable[[Sequence[Array]], object], inputs: Sequence[Array]) -> float:
    with one_blas_thread():
        first = timed(lambda: plain(inputs))
        return (
            first if first > _LONG_RUN else best_time(lambda: timed(lambda: plain(inputs)), first)
        )


@dataclass(frozen=True)
class WallTime:
    oracle: Oracle
    timeout: float | None = None

    def measure(self, lowered: func.FuncOp, best: float = inf) -> Timing:
        """Raises VerificationError for a wrong result, and TimeoutError."""
        deadline = perf_counter() + (self.timeout or inf)
        executable, inputs = Executable(lowered), self.oracle.inputs
        check_memory(executable.buffer_bytes, "its buffers")
        changed = [isinstance(argument.type, MemRefType) for argument in lowered.args]
        arguments = [x.copy() if own else x for x, own in zip(inputs, changed, strict=True)]
        outputs: dict[str, Array] = {}

        def run(deadline: float = inf) -> float:
            for argument, original in zip(arguments, inputs, strict=True):
                if argument is not original:
                    argument[...] = original
            return timed(lambda: outputs.update(executable(arguments, deadline)))

        def set_up() -> float:
            return timed(lambda: executable.setup(arguments))

        with one_blas_thread():
            set_up()
            first = run(deadline)
            if perf_counter() > deadline:
                raise TimeoutError
            if mismatch := self.oracle.mismatch(outputs):
                raise VerificationError(mismatch)
            wall = first if first > _HOPELESS * best else best_time(run, first, deadline, best)
            setup = min(set_up(), set_up()) if executable.has_setup else None
        return Timing(wall, setup, executable.bytes_moved)

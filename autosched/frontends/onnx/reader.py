"""The entry points of the ONNX front end. They import the onnx package only when called."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from autosched.errors import InputError
from autosched.frontends.program import Program

_OLDEST_ONNX = (1, 19)
"""That of the extra. One that was installed without the extra may be older."""


def read_onnx(path: Path, sizes: Mapping[str, int], shapes: Mapping[str, Sequence[int]]) -> Program:
    """The inputs that have no initializer are the first arguments, and constant data the last.

    `sizes` binds named dimensions. `shapes` gives whole shapes, by `arg0`… or by an input's name.
    """
    _require_onnx(path)
    from autosched.frontends.onnx.graph import translate
    from autosched.frontends.onnx.model import load_model
    from autosched.frontends.onnx.sizes import Sizes

    model = load_model(path)
    return translate(path, model, Sizes(path, model.graph, sizes, shapes))


def data_files(path: Path) -> list[Path]:
    """Return the files in which a model keeps its external data, without reading them."""
    _require_onnx(path)
    from autosched.frontends.onnx.external import external_files
    from autosched.frontends.onnx.model import parse_model

    return external_files(path, parse_model(path))


def constructs_in(path: Path) -> set[str]:
    """Return the names of what a model holds: its dtypes, op types and some forms of ops."""
    _require_onnx(path)
    from autosched.frontends.onnx.constructs import constructs_of
    from autosched.frontends.onnx.model import parse_model

    return set(constructs_of(parse_model(path)))


def _require_onnx(path: Path) -> None:
    if find_spec("onnx") is None:
        raise InputError(f"{path}: ONNX files need an extra: pip install 'autosched[onnx]'")
    import onnx

    if tuple(map(int, onnx.__version__.split(".")[:2])) < _OLDEST_ONNX:
        raise InputError(
            f"{path}: onnx {onnx.__version__} is too old, since it has no arrays of bfloat16 or "
            "int4; upgrade it with pip install 'autosched[onnx]'"
        )

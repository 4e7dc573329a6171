"""The `workload` section of a config, as it is typed."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from autosched.documents import PathText, Section, listed, problem
from autosched.errors import suggest
from autosched.frontends.einsum import Einsum
from autosched.frontends.torch.sources import CACHE, DTYPES, IN_MEMORY
from autosched.ir.dtypes import DTYPE_NAMES, dtype_name
from autosched.passes.unsupported import MAX_ELEMENTS
from autosched.space.settings import Extent


def _dtype(value: object) -> str:
    try:
        return dtype_name(value)
    except ValueError as error:
        raise problem(str(error)) from None


def _expecting(expected: str) -> WrapValidator:
    """Give one message for whatever is wrong with a value, in place of pydantic's several."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise problem(f"expected {expected}, not {str(value)[:60]}") from None

    return WrapValidator(check)


def _is_onnx(file: str | None) -> bool:
    return (file or "").lower().endswith(".onnx")


def _bits(value: object) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,2}", str(value).strip()) or not 1 <= int(str(value)) <= 64:
        raise problem(f"expected a whole number from 1 to 64, not {str(value)[:60]}")
    return int(str(value))


Trips = Annotated[float, Field(ge=0, le=1 << 32)]
Dtype = Annotated[str, BeforeValidator(_dtype)]
_Size = Annotated[int, Field(ge=0, le=MAX_ELEMENTS)]
_SIZE = TypeAdapter[int](_Size)
_SizeOrShape = Annotated[_Size | tuple[Extent, ...], _expecting("a whole number from 1 to 2^48")]
_Range = Annotated[tuple[int, int], _expecting("the least and the greatest value, such as [0, 49]")]
_TripsOfOps = Annotated[
    Trips | dict[str, Trips],
    _expecting("a number from 0 to 2^32, or one for each op as in {op0: 16}"),
]


_STEP_SIZES: dict[str, Any] = {"context": 512, "batch": 1}
_FUNCTION = re.compile(r"[^\0\n]+:\w+")
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def _as_folder(path: str) -> str:
    return f"./{path}" if _HUB_NAME.fullmatch(path) else path


def _argument(value: object) -> object:
    """`arg0` is a fixed word, and may be in any letter case. An argument's own name may not."""
    is_numbered = isinstance(value, str) and re.fullmatch(r"(?i)\s*arg\d+\s*", value)
    return str(value).strip().lower() if is_numbered else value


def _torch_program(value: object) -> object:
    export = sys.modules.get("torch.export")
    if export and isinstance(value, export.ExportedProgram):
        return value
    if isinstance(value, str) and (value == IN_MEMORY or _FUNCTION.fullmatch(value)):
        return value
    raise problem("expected file.py:function, or in Python a torch.export.ExportedProgram")


_TorchProgram = Annotated[
    object,
    BeforeValidator(_torch_program),
    PlainSerializer(lambda x: x if isinstance(x, str) else IN_MEMORY, when_used="unless-none"),
    WithJsonSchema({"type": "string"}),
]
_Argument = Annotated[str, BeforeValidator(_argument)]


class WorkloadSection(Section):
    einsum: str | None = None
    """Subscripts as numpy takes them, such as ik,k->i."""
    python: PathText | None = None
    """file.py:function, a program that is built with autosched.builder."""
    file: PathText | None = None
    """An MLIR or ONNX file."""
    transformers: PathText | None = None
    """A language model's name on the hub, or its folder. One decode step is tuned."""
    torch: _TorchProgram = None
    """A torch.export.ExportedProgram, or file.py:function that returns one."""
    function: str | None = None
    """Which of the file's functions."""
    sizes: dict[str, _SizeOrShape] | None = None
    """The size of each index of an einsum, of each named dimension, or of integer arguments;
    or a language model's context and batch."""
    shapes: dict[str, Annotated[tuple[_Size, ...], BeforeValidator(listed)]] | None = None
    """The shapes of a file's arguments of dynamic size, such as {arg0: [64, 512]}."""
    inputs: PathText | None = None
    """An .npz file of arg0, arg1…, in place of generated inputs."""
    operand_bits: Annotated[int | None, BeforeValidator(_bits)] = None
    """The significant bits of the data, for the device model."""
    ranges: dict[_Argument, _Range] | None = None
    """The least and the greatest value of integer arguments, such as {arg0: [0, 49]}."""
    trips: _TripsOfOps | None = None
    """The mean trips of data-dependent loops, on the slowest leaf; or one an op."""
    dtype: Dtype | None = None
    """The type of the operands."""
    accumulate: Dtype | None = None
    """The type of an einsum's result, at least as wide as dtype."""
    resident: Annotated[tuple[_Argument, ...], BeforeValidator(listed)] = ()
    """Arguments that stay on the device between calls, such as [arg0] or [past_*]."""

    @field_validator("sizes", mode="before")
    @classmethod
    def _check_sizes_from_zero(cls, sizes: Any, info: ValidationInfo) -> Any:
        """A context and an ONNX model's dimensions may be 0, so their message differs."""
        for name, size in cast(dict[Any, Any], sizes).items() if isinstance(sizes, dict) else ():
            is_context = info.data.get("transformers") is not None and name == "context"
            if is_context or _is_onnx(info.data.get("file")):
                try:
                    _SIZE.validate_python(size)
                except ValidationError:
                    message = f"expected one whole number from 0 to 2^48, not {str(size)[:60]}"
                    raise problem(message, name) from None
        return sizes

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys = {
            "einsum": ("sizes", "dtype", "accumulate"),
            "python": ("sizes", "dtype"),
            "file": ("function", "sizes", "shapes"),
            "transformers": ("sizes", "dtype"),
            "torch": ("sizes", "dtype") if self._function else (),
        }
        kinds = [kind for kind in keys if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise problem(f"give exactly one of {', '.join(keys)}")
        common = ("resident", "inputs", "operand_bits", "ranges", "trips")
        for key in sorted(self.model_fields_set - {*kinds, *keys[kinds[0]], *common}):
            raise problem(f"this key does not go with '{kinds[0]}'", key)
        if self.transformers is not None:
            self._check_decode_step()
        elif not _is_onnx(self.file):  # Only its inputs may be empty.
            for name in (name for name, size in (self.sizes or {}).items() if size == 0):
                raise problem("expected a whole number from 1 to 2^48, not 0", "sizes", name)
            for name in (name for name, shape in (self.shapes or {}).items() if 0 in shape):
                raise problem("expected whole numbers from 1 to 2^48, not 0", "shapes", name)
        if self.einsum is not None:
            try:
                Einsum.parse(self.einsum, self.sizes or {})
            except ValueError as error:
                raise problem(str(error), "sizes" if "size" in str(error) else "einsum") from None
        if self.python is not None and not _FUNCTION.fullmatch(self.python):
            raise problem("expected file.py:function", "python")
        for name, size in (self.sizes or {}).items() if self.file is not None else ():
            if not isinstance(size, int):
                raise problem("expected one whole number", "sizes", name)
        order = list(DTYPE_NAMES)
        if self.accumulate and order.index(self.accumulate) < order.index(self.dtype or "i32"):
            raise problem(f"{self.accumulate} is narrower than the dtype", "accumulate")
        return self

    def _check_decode_step(self) -> None:
        if not self.transformers:
            raise problem("expected a name on the hub, or a folder", "transformers")
        for name, size in (self.sizes or {}).items():
            if name not in _STEP_SIZES:
                raise problem(f"unknown size; {suggest(name, _STEP_SIZES)}", "sizes", name)
            if not isinstance(size, int) or size < int(name == "batch"):
                raise problem(f"expected a whole number from {int(name == 'batch')}", "sizes", name)
        if self.dtype and self.dtype not in DTYPES:
            raise problem(f"a language model takes {', '.join(DTYPES)}", "dtype")

    @property
    def is_pytorch(self) -> bool:
        return self.transformers is not None or self.torch is not None

    @property
    def model_folder(self) -> str | None:
        """The folder of a language model. `with_defaults` has told it from a name on the hub."""
        return None if _HUB_NAME.fullmatch(self.transformers or "x") else self.transformers

    @property
    def _function(self) -> str | None:
        """`file.py:function`, under either of the keys that take it."""
        text = self.python or self.torch
        return text if isinstance(text, str) and text != IN_MEMORY else None

    @property
    def function_name(self) -> str:
        return (self._function or "").rpartition(":")[2]

    @property
    def source_file(self) -> str | None:
        """The file that holds the program. An einsum, an object or a hub model has none."""
        if self.model_folder:
            return f"{self.model_folder}/config.json"
        return self._function.rpartition(":")[0] if self._function else self.file

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """Return the section with each of its paths changed."""
        paths = {"file": self.file, "inputs": self.inputs}
        update = {key: change(path) for key, path in paths.items() if path}
        if self._function:
            changed = f"{change(self.source_file or '')}:{self.function_name}"
            update["python" if self.python else "torch"] = changed
        if self.model_folder:
            update["transformers"] = _as_folder(change(self.model_folder))
        return self.model_copy(update=update)

    def with_defaults(self, folder: Path) -> Self:
        """`folder` is what the paths are relative to."""
        if self.transformers is not None:
            model, sizes = os.path.expanduser(self.transformers), _STEP_SIZES | (self.sizes or {})
            update = {"sizes": sizes, "dtype": self.dtype or "f32"}
            update["transformers"] = _as_folder(model) if os.path.exists(folder / model) else model
            if "resident" not in self.model_fields_set and sizes["context"]:
                update["resident"] = (CACHE,)
            return self.model_copy(update=update)
        if self._function:
            return self.model_copy(update={"sizes": self.sizes or {}, "dtype": self.dtype or "f32"})
        if self.einsum is None:
            return self
        dtype = self.dtype or "i32"
        defaults = {
            "sizes": self.sizes or {},
            "dtype": dtype,
            "accumulate": self.accumulate or dtype,
        }
        return self.model_copy(update=defaults)

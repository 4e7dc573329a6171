"""The sections of a config, as they are typed."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from autosched.documents import AnyCase, Section, Word, lower_keys, problem
from autosched.errors import suggest
from autosched.frontends.einsum import Einsum
from autosched.frontends.support import MAX_ELEMENTS
from autosched.ir.dtypes import DTYPE_NAMES, dtype_name


def _dtype(value: object) -> str:
    try:
        return dtype_name(value)
    except ValueError as error:
        raise problem(str(error)) from None


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _size(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise problem(f"expected a whole number from 1 to 2^48, not {str(value)[:60]}") from None


def _one_of(*words: str) -> BeforeValidator:
    def check(value: object) -> str:
        if (word := str(value).strip().lower()) not in words:
            raise problem(f"unknown value '{value}'; {suggest(word, words)}")
        return word

    return BeforeValidator(check)


def _units(value: Any) -> object:
    if not isinstance(value, dict):
        return {} if str(value).lower() == "any" else value
    return {
        key: counts for key, counts in lower_keys(value).items() if str(counts).lower() != "any"
    }


Dtype = Annotated[str, BeforeValidator(_dtype)]
Extent = Annotated[int, Field(gt=0, le=MAX_ELEMENTS)]
Size = Annotated[Extent | tuple[Extent, ...], WrapValidator(_size)]
Seconds = Annotated[float, Field(gt=0)]


class WorkloadSection(Section):
    einsum: str | None = None
    python: str | None = None
    file: str | None = None
    function: str | None = None
    sizes: dict[str, Size] | None = None
    dtype: Dtype | None = None
    accumulate: Dtype | None = None
    resident: Annotated[tuple[Word, ...], BeforeValidator(_listed)] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys = {
            "einsum": ("sizes", "dtype", "accumulate"),
            "python": ("sizes", "dtype"),
            "file": ("function",),
        }
        kinds = [kind for kind in keys if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise problem(f"give exactly one of {', '.join(keys)}")
        for key in sorted(self.model_fields_set - {*kinds, *keys[kinds[0]], "resident"}):
            raise problem(f"this key does not go with '{kinds[0]}'", key)
        if self.einsum is not None:
            try:
                Einsum.parse(self.einsum, self.sizes or {})
            except ValueError as error:
                raise problem(str(error), "sizes" if "size" in str(error) else "einsum") from None
        if self.python is not None and not re.fullmatch(r".+:\w+", self.python):
            raise problem("expected file.py:function", "python")
        order = list(DTYPE_NAMES)
        if self.accumulate and order.index(self.accumulate) < order.index(self.dtype or "i32"):
            raise problem(f"{self.accumulate} is narrower than the dtype", "accumulate")
        return self

    def with_defaults(self) -> Self:
        if self.file is not None:
            return self
        if self.python is not None:
            return self.model_copy(update={"sizes": self.sizes or {}, "dtype": self.dtype or "f32"})
        dtype = self.dtype or "i32"
        defaults = {
            "sizes": self.sizes or {},
            "dtype": dtype,
            "accumulate": self.accumulate or dtype,
        }
        return self.model_copy(update=defaults)


class Space(Section):
    """What a search may choose from. The defaults are those of `search_spaces/default.yaml`."""

    allow: Annotated[
        tuple[Annotated[str, _one_of("split_reduction", "pad", "share", "fuse")], ...],
        BeforeValidator(_listed),
    ]
    factors: Annotated[Literal["any", "pow2"], AnyCase]
    units: Annotated[
        dict[str, Annotated[tuple[Extent, ...], BeforeValidator(_listed), Field(min_length=1)]],
        BeforeValidator(_units),
    ]
    min_occupancy: Annotated[float, Field(ge=0, le=1)]
    split_floats: bool


class Search(Section):
    trials: Annotated[int, Field(ge=0)] = 64
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    jobs: Annotated[int, Field(ge=1)] = 1
    sampler: Annotated[str, _one_of("auto", "tpe", "random", "exhaustive")] = "auto"
    timeout: Seconds | None = None
    trial_timeout: Seconds | None = None


def _objective(value: object) -> str:
    if str(value).strip().lower() != "wall":
        raise problem(f"this version has only the objective 'wall', not '{value}'")
    return "wall"


class Sections(Section):
    workload: WorkloadSection
    target: Any = "upmem-rank"
    space: Any = "default"
    objective: Annotated[str, BeforeValidator(_objective)] = "wall"
    search: Search = Search()
    compare: dict[str, str] = Field(default_factory=dict[str, str])
    output: str | None = None

"""The `workload` section of a config, as it is typed."""

import re
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from autosched.documents import Section, Word, problem
from autosched.frontends.einsum import Einsum
from autosched.frontends.support import MAX_ELEMENTS
from autosched.ir.dtypes import DTYPE_NAMES, dtype_name


def _dtype(value: object) -> str:
    try:
        return dtype_name(value)
    except ValueError as error:
        raise problem(str(error)) from None


def listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _size(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise problem(f"expected a whole number from 1 to 2^48, not {str(value)[:60]}") from None


Dtype = Annotated[str, BeforeValidator(_dtype)]
Extent = Annotated[int, Field(gt=0, le=MAX_ELEMENTS)]
Size = Annotated[Extent | tuple[Extent, ...], WrapValidator(_size)]


class WorkloadSection(Section):
    einsum: str | None = None
    python: str | None = None
    file: str | None = None
    function: str | None = None
    sizes: dict[str, Size] | None = None
    dtype: Dtype | None = None
    accumulate: Dtype | None = None
    resident: Annotated[tuple[Word, ...], BeforeValidator(listed)] = ()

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

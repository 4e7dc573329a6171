"""The parameters of the exported functions, and the files that `main.c` reads and writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from autosched.ir.analysis.loops import terminator_of
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.ranges import Range, promise_of
from autosched.ir.dtypes import bytes_of, caller_dtypes, element_of, is_shaped, shape_of
from autosched.machines.upmem.export.element_types import c_type


@dataclass(frozen=True)
class Parameter:
    name: str
    """`argN` or `resultN`, in C and as the name of its file."""
    value: SSAValue
    dtype: np.dtype[Any]
    """As the caller sees it, which may be unsigned."""
    is_result: bool = False
    is_resident: bool = False

    @property
    def type(self) -> Attribute:
        return self.value.type

    @property
    def bytes(self) -> int:
        return bytes_of(self.type)

    @property
    def is_output(self) -> bool:
        return self.is_result or isinstance(self.type, MemRefType)

    @property
    def is_pointer(self) -> bool:
        return self.is_result or is_shaped(self.type)

    @property
    def promised_range(self) -> Range | None:
        return None if self.is_result else promise_of(self.value)

    @property
    def element(self) -> str:
        """The C type of an element in `host.h`, where a half is its bits."""
        type = c_type(self.type)
        is_unsigned = type.kind == "half" or self.dtype.kind == "u"
        return f"uint{8 * type.size}_t" if is_unsigned else type.name

    @property
    def declaration(self) -> str:
        if not self.is_pointer:
            return f"{self.element} {self.name}"
        return f"{'' if self.is_output else 'const '}{self.element} *{self.name}"

    @property
    def description(self) -> str:
        element = f"u{8 * self.dtype.itemsize}" if self.dtype.kind == "u" else element_of(self.type)
        shape = "".join(f"[{extent}]" for extent in shape_of(self.type))
        role = "written" if self.is_result else "changed in place" if self.is_output else "read"
        if self.is_resident:
            role += ", resident"
        if ends := self.promised_range:
            role += f", from {ends[0]} to {ends[1]}"
        return f"{element}{shape}, {role}"


def parameters_of(function: func.FuncOp) -> list[Parameter]:
    """Return the arguments that the user gives, and then the results."""
    resident, dtypes = resident_arguments(function), caller_dtypes(function)
    arguments = [
        Parameter(f"arg{x.index}", x, dtypes[x.index], is_resident=x in resident)
        for x in user_arguments(function)
    ]
    returned = terminator_of(function.body.block).operands
    results = zip(returned, caller_dtypes(function, results=True), strict=True)
    return [
        *arguments,
        *(
            Parameter(f"result{n}", x, dtype, is_result=True)
            for n, (x, dtype) in enumerate(results)
        ),
    ]

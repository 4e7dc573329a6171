"""xDSL's printer, made exact and quick for dense constants."""

from functools import lru_cache

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, TensorType
from xdsl.dialects.transform import OperationType
from xdsl.ir import Attribute
from xdsl.printer import Printer

from autosched.ir.dense import array_of, dense, splat_of
from autosched.ir.dtypes import ELEMENTS, element_of

_text_of = lru_cache(maxsize=4096)(Attribute.__str__)
"""A large program has few types, and prints each many times."""


class ExactPrinter(Printer):
    """xDSL lists all elements to see whether they are equal, and takes -0 and +0 as equal."""

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, MemRefType | OperationType):
            return self.print_string(_text_of(attribute))
        if not isinstance(attribute, DenseIntOrFPElementsAttr):
            return super().print_attribute(attribute)
        element = element_of(attribute.type)
        if element not in ELEMENTS or not attribute.data.data:
            return super().print_attribute(attribute)
        array, number = array_of(attribute), splat_of(attribute)
        if not (array == array.flat[0]).all():
            return super().print_attribute(attribute)
        if number is None:
            self.print_string(f'dense<"0x{attribute.data.data.hex().upper()}">')
        else:
            dense(number, TensorType(element, [1])).print_without_type(self)
        self.print_string(" : ")
        return super().print_attribute(attribute.type)

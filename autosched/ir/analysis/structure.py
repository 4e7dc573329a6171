"""Recognising ops that differ only in their names, as the layers of a model do."""

from collections.abc import Collection, Hashable, Iterable, Iterator

from xdsl.ir import Operation, Region, SSAValue

from autosched.ir.analysis.walking import ops_in


def structure_of(
    ops: Iterable[Operation], given: Iterable[SSAValue], ignored: Collection[str] = ()
) -> Hashable:
    """Return a key that is equal for ops that do the same with their `given` values.

    Those are all the values that the ops use and do not define. Attributes may be `ignored`.
    """
    numbers = {value: number for number, value in enumerate(given)}
    key: list[Hashable] = [value.type for value in numbers]
    for op in (inner for outer in ops for inner in ops_in(outer)):
        marks = [x for x in op.attributes.items() if x[0] not in ignored]
        key += (op.name, *map(numbers.__getitem__, op.operands), *map(_length, op.regions))
        key += (*op.properties.items(), *marks)
        for value in values_of(op):
            numbers[value] = len(numbers)
            key.append(value.type)
    return tuple(key)


def values_of(op: Operation) -> list[SSAValue]:
    """Return an op's results, and the arguments of its blocks."""
    return [*op.results, *(x for region in op.regions for b in region.blocks for x in b.args)]


def repetitions(items: Iterable[Hashable]) -> Iterator[int]:
    """Number the items, with one number for those that are equal."""
    numbers: dict[Hashable, int] = {}
    return (numbers.setdefault(item, len(numbers)) for item in items)


def _length(region: Region) -> str:
    return f"{sum(len(block.ops) for block in region.blocks)} ops"

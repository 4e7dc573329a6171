"""Programs of which a fused host computes only a part."""

from collections.abc import Mapping

from autosched import builder as b


def repeated_row(sizes: Mapping[str, int], dtype: str) -> b.Tensor:
    """The exponentials of a table's only row, once for each index."""
    table, indices = b.tensor([1, 64], "f32"), b.tensor([sizes["n"]], "i32")
    return b.exp(b.gather(table, indices, 0))


def sampled_exponentials(sizes: Mapping[str, int], dtype: str) -> b.Tensor:
    """Only every 64th exponential is needed."""
    exponentials = b.exp(b.tensor([sizes["n"]], "f32"))
    return b.slice(exponentials, [(0, sizes["n"], 64)]) * 2

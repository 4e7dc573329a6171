import pytest

from autosched.domains.axes import whole_axes
from autosched.domains.classes import classes_of
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.ir.dialect.compute import computes_in
from autosched.passes.offload import offload
from tests.handwritten import handwritten
from tests.harness import offloaded


def test_a_product_has_two_parallel_classes_and_a_reduction():
    function = build_einsum(Einsum.parse("ik,kj", dict.fromkeys("ijk", 4)), "f32", "f32")
    offload(function)
    compute = computes_in(function)["op0"]
    found = {
        c.name: (c.kind, {(a.operand, a.position) for v, a in whole_axes(compute) if v in c.loops})
        for c in classes_of(compute)
    }
    assert found == {
        "i": ("parallel", {(0, 0), (2, 0)}),
        "j": ("parallel", {(1, 1), (2, 1)}),
        "k": ("reduction", {(0, 1), (1, 0)}),
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("softmax", [(18, "parallel", 1), (400, "reduction", 3)]),
        ("scan", [(20, "parallel", 1), (32, "sequential", 1)]),
        ("histogram", [(101, "reduction", 1)]),
        ("row_sums", [(4, "parallel", 1), (6, "parallel", 1), (10, "reduction", 1)]),
    ],
)
def test_classes_of_handwritten_kernels_come_from_their_accesses(name, expected):
    classes = classes_of(computes_in(offloaded(handwritten(name).text))["op0"])
    assert [(c.extent, c.kind, len(c.loops)) for c in classes] == expected

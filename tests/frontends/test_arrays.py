import numpy as np
from xdsl.dialects.builtin import TensorType, i32

from autosched.errors import InputError
from autosched.frontends.arrays import read_arrays, shapes_in
from tests.harness import flipping_bits


def test_an_input_file_with_a_flipped_bit_is_refused_or_read_as_it_was(tmp_path):
    array, path = np.arange(4096, dtype=np.int32), tmp_path / "in.npz"
    np.savez(path, arg0=array)
    refused = 0
    for _ in flipping_bits(path, range(256)):
        shapes_in(path)
        try:
            (found,) = read_arrays(path, {"arg0": TensorType(i32, [4096])})
        except InputError:
            refused += 1
        else:
            assert np.array_equal(found, array)
    assert refused > 1000

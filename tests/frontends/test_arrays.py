from itertools import product

import numpy as np
from xdsl.dialects.builtin import TensorType, i32

from autosched.errors import InputError
from autosched.frontends.arrays import read_arrays, shapes_in


def test_an_input_file_with_a_flipped_bit_is_refused_or_read_as_it_was(tmp_path):
    array, path = np.arange(4096, dtype=np.int32), tmp_path / "in.npz"
    np.savez(path, arg0=array)
    sound, refused = path.read_bytes(), 0
    for place, bit in product(range(256), range(8)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << bit]) + sound[place + 1 :])
        shapes_in(path)
        try:
            (found,) = read_arrays(path, {"arg0": TensorType(i32, [4096])})
        except InputError:
            refused += 1
        else:
            assert np.array_equal(found, array)
    assert refused > 1000

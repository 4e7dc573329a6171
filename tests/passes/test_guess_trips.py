"""The trips of a data-dependent loop are guessed from the program's arrays."""

from xdsl.dialects import scf

from autosched.ir.dialect.trips import GUESSED_TRIPS, marked_trips
from tests.harness import offloaded

UP_TO_A_POSITION = """
func.func @f(%scores: memref<8xi32>, %vocabulary: memref<3000xi32>, %position: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %position step %c1 {
    %x = memref.load %scores[%i] : memref<8xi32>
    linalg.fill ins(%x : i32) outs(%vocabulary : memref<3000xi32>)
  }
  return
}"""


def test_a_loop_of_the_host_has_no_more_trips_than_the_axis_that_it_indexes():
    (loop,) = (op for op in offloaded(UP_TO_A_POSITION).walk() if isinstance(op, scf.ForOp))
    assert marked_trips(loop, GUESSED_TRIPS) == 8

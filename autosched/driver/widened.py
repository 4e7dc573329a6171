"""Recognising the file of a stored run that holds a quantized model's weights as floats.

Release 0.1.0 made such runs, and kept no hash of their files. Today's front end builds another
program from the same file, so the two are compared by their results.
"""

from autosched.computer import check_memory
from autosched.config.config import Config
from autosched.config.presets import first_presets
from autosched.config.workload import Workload, load_workload
from autosched.driver.misreads import describes_run
from autosched.driver.record import Record
from autosched.errors import InputError
from autosched.frontends.load import is_onnx
from autosched.frontends.onnx.reader import constructs_in
from autosched.frontends.program import Program
from autosched.ir.dialect.constants import digest_of, user_arguments
from autosched.ir.dtypes import bytes_of
from autosched.reference.evaluate import evaluate
from autosched.reference.suite import Suite

_QUANTIZED = {"INT8", "UINT8", "INT16", "UINT16", "INT4", "UINT4", "FLOAT16", "BFLOAT16"}


def is_widened(record: Record, config: Config, program: Program) -> bool:
    """Whether the run's own program is the config's `program`, with its weights widened."""
    identity, path = record.identity, config.folder / (config.workload.file or "")
    is_first = identity.files is None and first_presets() in (identity.presets or [first_presets()])
    if not (is_first and is_onnx(path) and describes_run(record, config)):
        return False
    if not _QUANTIZED & constructs_in(path):
        return False
    ours = record.workload(record.with_own_inputs(record.config))
    today = load_workload(config, program)
    return _signature(ours) == _signature(today) and _agree(ours, today)


def _signature(workload: Workload) -> list[object]:
    types = [argument.type for argument in user_arguments(workload.function)]
    inputs = map(digest_of, workload.inputs or ())
    return [types, workload.function.function_type.outputs, *inputs]


def _agree(ours: Workload, today: Workload) -> bool:
    """Compare the constants that both have, and the results on the input sets of both."""
    for name in ours.constants.keys() & today.constants.keys():
        old, new = ours.constants[name], today.constants[name]
        if (old.dtype, old.shape) == (new.dtype, new.shape) and digest_of(old) != digest_of(new):
            return False
    needed = 4 * sum(bytes_of(argument.type) for argument in ours.function.args)
    check_memory(needed, "comparing the run's program with its file")
    count = len(user_arguments(ours.function))
    for one, other in ((ours, today), (today, ours)):
        for inputs in Suite(one.oracle(0)):
            arguments = [*inputs.inputs[:count], *other.constants.values()]
            try:
                if inputs.mismatch(evaluate(other.function, arguments).outputs):
                    return False
            except InputError:  # An index leaves its range in only one of them.
                return False
    return True

"""The files of an exported folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from autosched.ir.dialect import cnm
from autosched.ir.text.mlir import print_function
from autosched.machines.aim.export.description import LAYOUT, TRACE, HostAction, TraceLayout
from autosched.machines.aim.export.operands import Describer
from autosched.machines.aim.export.trace import lines_of
from autosched.machines.aim.layout.code import KernelCode
from autosched.machines.aim.layout.instructions import Barrier, EndOfTrace, unrolled
from autosched.machines.aim.layout.layout import MOST_LAUNCHES, BankLayout
from autosched.machines.family import NotExportable
from autosched.store.schema import FORMAT


def files_of(layout: BankLayout) -> dict[str, bytes]:
    if not layout.is_static:
        raise NotExportable(
            f"a trace is a list of at most {MOST_LAUNCHES:,} launches, and this program has more, "
            "or data decides which of them run"
        )
    describer, actions = Describer(layout), {False: list[HostAction](), True: list[HostAction]()}
    for is_setup, action in _actions(layout):
        actions[is_setup].append(action)
    kernels = [describer.kernel(op) for op in layout.launches]
    description = TraceLayout(
        format=FORMAT,
        gprs=layout.registers,
        zero_gprs=layout.target.counts[0],
        arrays=describer.arrays,
        kernels=kernels,
        setup=actions[True],
        call=actions[False],
    )
    readme = Template(Path(__file__).with_name("README.md.in").read_text(encoding="utf-8"))
    texts = {
        TRACE: "\n".join(_trace(layout, description.call)),
        LAYOUT: description.model_dump_json(indent=1, exclude_none=True),
        "host.mlir": print_function(layout.function).rstrip(),
        "README.md": readme.substitute(layout.chip._asdict()).rstrip(),
    }
    return {name: f"{text}\n".encode() for name, text in texts.items()}


def _actions(layout: BankLayout) -> Iterator[tuple[bool, HostAction]]:
    """Yield what the host does with the device, and whether that is part of set-up."""
    numbers = {op: number for number, op in enumerate(layout.launches)}
    for op, loops in layout.device_ops():
        if isinstance(op, cnm.LaunchOp):
            if layout.launches[op].kernel.cache:
                yield False, HostAction(do="write", kernel=numbers[op], operand="tokens")
            yield False, HostAction(do="run", kernel=numbers[op])
        for move in layout.moves.get(op, ()):
            if not (offset := layout.operand_of(move).offset).bounded:
                raise NotExportable("data decides which part of an array a launch takes")
            action = HostAction(
                do="read" if isinstance(op, cnm.GatherOp) else "write",
                kernel=numbers[move.launch],
                operand=move.operand,
                offset=offset.evaluate(loops.__getitem__),
            )
            yield cnm.SETUP in op.attributes, action


def _trace(layout: BankLayout, call: Sequence[HostAction]) -> Iterator[str]:
    launches, left = list(layout.launches.items()), sum(action.do == "run" for action in call)
    for action in call:
        if action.do == "run":
            op, (kernel, masks, *_) = launches[action.kernel]
            code = KernelCode(kernel, masks, layout.first_rows[op], layout.first_registers[op])
            yield from (line for x in unrolled(code.instructions()) for line in lines_of(x))
            if not (left := left - 1):
                break
            yield from lines_of(Barrier())
        else:
            yield f"# host {action.do}s the {action.operand} of kernel {action.kernel}"
    yield from lines_of(EndOfTrace())

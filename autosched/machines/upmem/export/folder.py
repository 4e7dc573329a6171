"""The files of an exported folder."""

from collections.abc import Sequence

from autosched.formatting import plural
from autosched.ir.dtypes import Array
from autosched.machines.export_folder import constant_files
from autosched.machines.upmem.export import chips
from autosched.machines.upmem.export.dpu_file import dpu_file
from autosched.machines.upmem.export.host_file import host_file, host_header
from autosched.machines.upmem.export.library.headers import routines_header, tasklet_header
from autosched.machines.upmem.export.signature import Parameter, parameters_of
from autosched.machines.upmem.export.templates import emulator_files, filled
from autosched.machines.upmem.export.text import wrapped
from autosched.machines.upmem.layout.layout import DpuLayout


def files_of(layout: DpuLayout, constants: Sequence[Array]) -> dict[str, bytes]:
    """Return the content of each file, given the values of the function's constant arguments."""
    parameters = parameters_of(layout.function)
    texts = {
        "dpu.c": dpu_file(layout),
        "host.c": host_file(layout),
        "host.h": host_header(layout),
        "main.c": _main_file(parameters),
        "routines.h": routines_header(),
        "tasklet.h": tasklet_header(),
        "Makefile": _makefile(layout),
        "README.md": _readme(layout, parameters),
        **emulator_files(),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= constant_files(layout.function, constants)
    return files


def _main_file(parameters: Sequence[Parameter]) -> str:
    def passed(chosen: Sequence[Parameter]) -> str:
        return "".join(
            f", {'' if x.is_pointer else f'*({x.element} *)'}arrays[{parameters.index(x)}].data"
            for x in chosen
        )

    resident = passed([parameter for parameter in parameters if parameter.is_resident])
    rows = (
        f'    {{.name = "{x.name}", .bytes = {x.bytes}, .is_input = {int(not x.is_result)}, '
        f".is_output = {int(x.is_output)}, .is_resident = {int(x.is_resident)}}},\n"
        for x in parameters
    )
    return filled(
        "main.c",
        arrays="".join(rows),
        setup=wrapped(f"if (program_setup(&program, own_folder(argv[0]){resident}) != 0) {{", 1),
        call=wrapped(f"if (program_call(program{passed(parameters)}) != 0) {{", 1),
    )


def _makefile(layout: DpuLayout) -> str:
    target = layout.target
    return filled(
        "Makefile",
        binaries=" ".join(map(str, range(max(len(layout.binaries), 1)))),
        chip=chips.chip_of(target).name,
        tasklets=chips.tasklets_of(layout),
        stack=chips.stack_of(layout),
        mram=target.memory,
        wram=chips.wram_bytes(target),
        tiles=chips.tile_bytes(target),
        dma=target.longest_dma,
        runtime=chips.RUNTIME_BYTES,
    )


def _readme(layout: DpuLayout, parameters: Sequence[Parameter]) -> str:
    rows = (
        f"| `{folder}/{x.name}.bin` | {x.description} | {x.bytes} |"
        for x in parameters
        for folder, is_there in (("IN", not x.is_result), ("OUT", x.is_output))
        if is_there
    )
    return filled(
        "README.md",
        dpus=plural(chips.dpus_of(layout.units, layout.target), "DPU"),
        chip=chips.chip_of(layout.target).name,
        tasklets=plural(chips.tasklets_of(layout), "tasklet"),
        files="\n".join(rows),
    )

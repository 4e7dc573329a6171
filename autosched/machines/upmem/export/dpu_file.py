"""`dpu.c`: every kernel of a program, and the `main` that picks one."""

from collections.abc import Iterator, Sequence

from autosched.formatting import plural
from autosched.ir.analysis.loops import loops_in, trips, unroll_of
from autosched.ir.dialect import cnm
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dtypes import element_of, format_shape, shape_of
from autosched.machines.upmem.constants import LOCKS
from autosched.machines.upmem.export import chips
from autosched.machines.upmem.export.kernel import KernelWriter
from autosched.machines.upmem.export.statements import hint_of
from autosched.machines.upmem.export.text import Writer, comment, plain, quoted, wrapped
from autosched.machines.upmem.export.tiles import LOCK_POOL, TASKLET, label_of, slots_of
from autosched.machines.upmem.layout.dma import clearing_dmas
from autosched.machines.upmem.layout.kernel import KernelLayout, leaves_of
from autosched.machines.upmem.layout.layout import DpuLayout, launch_argument_bytes


def dpu_file(layout: DpuLayout) -> str:
    parts = [_header(layout), _declarations(layout).rstrip(), *_kernels(layout), _main(layout)]
    return "\n\n".join(parts) + "\n"


def _header(layout: DpuLayout) -> str:
    paragraphs = [
        "The DPU side of the program, written by autosched. Each tasklet has a slot of each "
        "operand in the MRAM heap, and computes on tiles of it in the scratchpad. Every row of a "
        "slot starts on a word of 8 bytes, so no two tasklets write into one word."
    ]
    for number, kernel in enumerate(layout.kernels.values()):
        paragraphs += ["", *_in_words(number, kernel, layout)]
    return comment(*paragraphs)


def _in_words(number: int, kernel: KernelLayout, layout: DpuLayout) -> Iterator[str]:
    dpus, tasklets = chips.dpus_of(kernel.units, layout.target), _tasklets(kernel, layout)
    yield f"Launch {number} runs on {plural(dpus, 'DPU')} with {plural(tasklets, 'tasklet')} each."
    if title := title_of([kernel.launch]):
        yield f"- It computes {quoted(title)}."
    for slot in slots_of(kernel):
        placed = kernel.memory[slot]
        shape = f"{format_shape(shape_of(slot.type)) or 1} {element_of(slot.type)}"
        holders = "each tasklet" if placed.sharers == 1 else f"every {placed.sharers} tasklets"
        sentence = (
            f"- {label_of(slot, kernel)} has {shape} for {holders}, from byte {placed.offset}"
        )
        for tile in kernel.tiles.values():
            if tile.mirror and tile.mirror.buffer is slot:
                kind = "shared tiles" if tile.sharers > 1 else "tiles"
                sentence += f", in {kind} of {format_shape(tile.shape)}"
        if slot in shared_outputs(kernel.launch):
            sentence += ", which they update under locks"
        yield sentence + (". It starts as zeros." if slot in kernel.cleared else ".")
    loops = [
        f"{plain(hint_of(loop), 'n')} ({plural(trips(loop), 'trip')}"
        + (f", unrolled by {unroll_of(loop)})" if unroll_of(loop) > 1 else ")")
        for loop in loops_in(kernel.launch)
        if trips(loop) > 1
    ]
    if loops:
        yield f"- It loops over {', '.join(loops)}."


def _tasklets(kernel: KernelLayout, layout: DpuLayout) -> int:
    return leaves_of(kernel.units, layout.target)


def _declarations(layout: DpuLayout) -> str:
    target = layout.target
    zeros = clearing_dmas(target.memory, target).longest // chips.WORD
    text = f"""\
#include <stdint.h>

#include <barrier.h>
#include <defs.h>
#include <dpuruntime.h>
#include <mram.h>

#if NR_TASKLETS != {chips.tasklets_of(layout)}
#error "The layout is for {plural(chips.tasklets_of(layout), "tasklet")}."
#endif

#define HEAP ((__mram_ptr uint8_t *)DPU_MRAM_HEAP_POINTER)
#define DMA_BYTES {target.longest_dma}u

/* For each tasklet, the number of the launch plus 1, where the host must tell it. 0 is idle. */
__host uint16_t launch[{launch_argument_bytes(target) // 2}];

/* After a fault, this tells the host whether a tasklet overflowed its stack. */
__host volatile uint64_t overflowed;

/* The tiles of the kernel that runs: first the shared ones, and then those of each tasklet. */
static __dma_aligned uint8_t scratchpad[{chips.scratchpad_bytes(layout)}] __attribute__((unused));

/* A slot is cleared from here. */
static const __dma_aligned uint64_t zeros[{zeros}] __attribute__((unused)) = {{0}};

#include "tasklet.h"
"""
    if any(map(shared_outputs, layout.kernels)):
        text += f"""
/* An element of a shared output is updated under the lock that its index picks. */
#include <mutex_pool.h>
MUTEX_POOL_INIT({LOCK_POOL}, {LOCKS})
"""
    counts = {
        _tasklets(kernel, layout)
        for kernel in layout.kernels.values()
        if any(tile.sharers > 1 for tile in kernel.tiles.values())
    }
    if counts:
        text += "\n/* The tasklets of a kernel meet before they fill a shared tile, and after. */\n"
    return text + "".join(f"BARRIER_INIT(barrier_of_{n}, {n});\n" for n in sorted(counts))


def _served_by(first: cnm.LaunchOp, layout: DpuLayout) -> list[cnm.LaunchOp]:
    return [launch for launch, served_by in layout.deduplicated.items() if served_by is first]


def _is_shared(launch: cnm.LaunchOp, layout: DpuLayout) -> bool:
    return len(_served_by(layout.deduplicated[launch], layout)) > 1


def _condition(launches: Sequence[cnm.LaunchOp], layout: DpuLayout) -> str | None:
    """Return the preprocessor's test for the binaries of these launches, unless all need them."""
    numbers = [n for n, served in enumerate(layout.binaries) if set(served) & set(launches)]
    is_everywhere = len(numbers) == len(layout.binaries)
    return None if is_everywhere else "#if " + " || ".join(f"BINARY == {n}" for n in numbers)


def _kernels(layout: DpuLayout) -> Iterator[str]:
    for number, (launch, kernel) in enumerate(layout.kernels.items()):
        if not (served := _served_by(launch, layout)):
            continue
        writer, slots = KernelWriter(kernel, layout.target), slots_of(kernel)
        parameters, is_shared = [f"int32_t {TASKLET}"], len(served) > 1
        offsets = {slot: str(kernel.memory[slot].offset) for slot in slots}
        if is_shared:
            offsets = {slot: f"offsets[{position}]" for position, slot in enumerate(slots)}
            parameters.append("const uint32_t *offsets")
        writer.out.line("test_frame();")
        writer.start(offsets)
        writer.block(launch.body.block)
        body = writer.out.text()
        names = (TASKLET, "offsets")[: len(parameters)]
        unused = "".join(f"    (void){name};\n" for name in names if name not in body)
        head = f"static __attribute__((noinline)) void kernel_{number}({', '.join(parameters)}) {{"
        text = f"{wrapped(head)}\n{unused}{body}\n}}"
        condition = _condition(served, layout)
        yield f"{condition}\n{text}\n#endif" if condition else text


def _main(layout: DpuLayout) -> str:
    out, numbers = Writer(), {launch: number for number, launch in enumerate(layout.kernels)}
    out.declare("const int32_t", TASKLET, "(int32_t)me()")
    shared = [x for launch, x in layout.kernels.items() if _is_shared(launch, layout)]
    if shared:  # One array serves all launches, so that the frame does not grow with their number.
        out.line(f"uint32_t offsets[{max(1, *(len(slots_of(x)) for x in shared))}];")
        out.line("(void)offsets;")
    out.line("set_stack_guard();")

    def call(launch: cnm.LaunchOp) -> None:
        kernel, first, arguments = layout.kernels[launch], layout.deduplicated[launch], TASKLET
        if _is_shared(launch, layout):
            for position, slot in enumerate(slots_of(kernel)):
                out.line(f"offsets[{position}] = {kernel.memory[slot].offset};")
            arguments += ", offsets"
        statement = f"kernel_{numbers[first]}({arguments});"
        if _tasklets(kernel, layout) == chips.tasklets_of(layout):
            out.line(statement)
        else:
            with out.block(f"if ({TASKLET} < {_tasklets(kernel, layout)})"):
                out.line(statement)

    if not chips.takes_launch_argument(layout):
        call(next(iter(layout.kernels)))
    elif layout.kernels:
        out.declare("const int32_t", "selected", f"launch[{TASKLET}] - 1")
        if len(layout.kernels) > 1:
            out.line(f"launch[{TASKLET}] = 0;")
        out.line("switch (selected) {")
        for launches in layout.binaries:
            if condition := _condition(launches, layout):
                out.line(condition)
            for launch in launches:
                out.line(f"case {numbers[launch]}:")
                with out.indented():
                    call(launch)
                    out.line("break;")
            if condition:
                out.line("#endif")
        out.line("}")
    out.line("test_stack_guard();")
    out.line("return 0;")
    return f"int main(void) {{\n{out.text()}\n}}"

"""The emulator stops, and names the rule, on each program that a DPU would get wrong."""

import re
import subprocess

import pytest

import autosched
from autosched.machines.upmem.export import emulation
from tests.machines.upmem.export.exported import QUICK, needs_compiler

pytestmark = needs_compiler

WRAM = "(uint8_t *)scratchpad"
ON_THE_DPU = [
    (f"mram_read(heap + 4, {WRAM}, 8);", "misaligned DMA: the MRAM offset 4"),
    (f"mram_write({WRAM} + 4, heap, 8);", "misaligned DMA: the WRAM address"),
    (f"mram_read(heap, {WRAM}, 12);", "misaligned DMA: the length 12"),
    (f"mram_read(heap, {WRAM}, 0);", "DMA of a wrong size"),
    (f"mram_read(heap, {WRAM}, 264);", "DMA of a wrong size: 264 bytes are not 8 to 256"),
    (f"mram_write({WRAM}, heap + (1 << 20) - 8, 16);", "DMA out of bounds.*leave the MRAM"),
    (f"mram_read(heap - 8, {WRAM}, 8);", "DMA out of bounds.*leave the MRAM"),
    (f"mram_read(heap, {WRAM} + sizeof scratchpad - 8, 16);", "DMA out of bounds.*WRAM"),
    ("if (me() > 0) barrier_wait(&of_four);", "wrong barrier count: 3 tasklets"),
    ("barrier_wait(&of_two);", "wrong barrier count: more tasklets"),
]
ON_THE_HOST = [
    ("dpu_broadcast_to(set, HEAP, 4, data, 8, 0);", "misaligned transfer: the MRAM offset 4"),
    ("dpu_prepare_xfer(set, data); dpu_push_xfer(set, 1, HEAP, 0, 12, 0);", "misaligned transfer"),
    ("dpu_broadcast_to(set, HEAP, (1 << 20) - 8, data, 16, 0);", "transfer out of bounds"),
    ('dpu_broadcast_to(set, "launch", 4, data, 8, 0);', "transfer out of bounds.*leave launch"),
    ('dpu_broadcast_to(set, "launch", 2, data, 4, 0);', "misaligned transfer"),
    ('dpu_broadcast_to(set, "lunch", 0, data, 8, 0);', "unknown symbol"),
    ("dpu_prepare_xfer(set, data); dpu_prepare_xfer(set, data);", "transfer prepared twice"),
    ("dpu_alloc(1, NULL, &set); dpu_launch(set, DPU_SYNCHRONOUS);", "no program: DPU 0"),
]
RULES = [*ON_THE_DPU, *ON_THE_HOST]
SHOW_GARBAGE = len(RULES)


def cases(statements, start=0):
    return "\n".join(f"case {n}: {code} break;" for n, (code, _) in enumerate(statements, start))


def build(folder, scratchpad, *settings):
    """Replace the program of an exported folder by one that breaks the rule of its argument."""
    workload = {"einsum": "i->i", "sizes": {"i": 16}, "dtype": "i32"}
    autosched.export({"workload": workload, "target": "tiny"}, folder)
    (folder / "host.c").write_text("typedef int nothing;\n")
    (folder / "dpu.c").write_text(f"""
        #include <barrier.h>
        #include <defs.h>
        #include <mram.h>
        __host uint64_t launch, overflowed;
        static __dma_aligned uint8_t scratchpad[{scratchpad}];
        static const uint64_t zeros[1] = {{0}};
        BARRIER_INIT(of_two, 2);
        BARRIER_INIT(of_four, 4);
        int main(void) {{
            __mram_ptr uint8_t *heap = DPU_MRAM_HEAP_POINTER;
            switch (launch) {{
            {cases(ON_THE_DPU)}
            default: if (me() == 0) mram_write(scratchpad, heap, 8);
            }}
            return 0;
        }}""")
    (folder / "main.c").write_text(f"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <dpu.h>
        #define HEAP DPU_MRAM_HEAP_POINTER_NAME
        int main(int argc, char **argv) {{
            struct dpu_set_t set;
            uint64_t rule = (uint64_t)atoi(argv[argc - 1]), data[2] = {{0}};
            dpu_alloc(1, NULL, &set);
            dpu_load(set, "dpu-0", NULL);
            dpu_broadcast_to(set, "launch", 0, &rule, 8, DPU_XFER_DEFAULT);
            dpu_launch(set, DPU_SYNCHRONOUS);
            switch (rule) {{
            {cases(ON_THE_HOST, len(ON_THE_DPU))}
            }}
            dpu_prepare_xfer(set, data);
            dpu_push_xfer(set, DPU_XFER_FROM_DPU, HEAP, 0, 16, DPU_XFER_DEFAULT);
            printf("%d %d\\n", data[0] != 0, data[1] != 0);
            return dpu_free(set);
        }}""")
    emulation.build(folder, QUICK, *settings)
    return lambda n: subprocess.run([folder / "emulated", str(n)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def breaking(tmp_path_factory):
    return build(tmp_path_factory.mktemp("rules"), 512)


@pytest.mark.parametrize("rule", range(len(RULES)))
def test_a_broken_rule_is_named(rule, breaking):
    done = breaking(rule)
    assert done.returncode == 3
    assert re.fullmatch(f"emulator: {RULES[rule][1]}.*\n", done.stderr)


def test_fresh_memory_holds_garbage_and_the_last_line_is_no_time(breaking):
    first, last = breaking(SHOW_GARBAGE).stdout.splitlines()
    assert first == "1 1"
    assert last.startswith("emulated, so no time above is a DPU's")


@pytest.mark.parametrize(
    ("scratchpad", "stack", "cause"),
    [(4104, 64, "the tiles take 4104"), (512, 16200, "the stacks")],
)
def test_too_much_scratchpad_is_refused(scratchpad, stack, cause, tmp_path):
    layout = f"LAYOUT=-DNR_TASKLETS=4 -DSTACK_SIZE_DEFAULT={stack}"
    done = build(tmp_path, scratchpad, layout)(SHOW_GARBAGE)
    assert done.returncode == 3
    assert "too much scratchpad" in done.stderr and cause in done.stderr


def test_too_many_tasklets_are_refused(tmp_path):
    done = build(tmp_path, 512, "LAYOUT=-DNR_TASKLETS=25 -DSTACK_SIZE_DEFAULT=64")(SHOW_GARBAGE)
    assert done.returncode == 3 and "too many tasklets" in done.stderr

"""The scheduled and the lowered IR of a finalist, kept as text until the run's folder has them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from xdsl.dialects import func

from autosched.digests import text_digest
from autosched.files import write_file
from autosched.ir.analysis.memo import read_only
from autosched.ir.text.mlir import parse_function, print_function, verify
from autosched.progress import phase
from autosched.runner.evaluator import Evaluator, Rewritten
from autosched.runner.meanwhile import meanwhile
from autosched.schedule.schedule import Schedule
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import IR_FILES
from autosched.store.kept import KeptBytes

Texts = Callable[[], Sequence[str]]
"""It gives the scheduled and the lowered IR, once they are printed."""


class KeptIR:
    def __init__(self, checkpoints: Checkpoints, program: str | None, schedule: Schedule) -> None:
        """`program` is the digest of the run's `program.mlir`."""
        key = f"{program} {text_digest(str(schedule))}"
        self._places = [KeptBytes(checkpoints, "finals", f"{name} {key}") for name in IR_FILES]

    def texts(self) -> list[str] | None:
        contents = [content.decode() for place in self._places if (content := place.find())]
        return contents if len(contents) == len(self._places) else None

    @contextmanager
    def printing(self, rewritten: Rewritten, is_large: bool) -> Iterator[Texts]:
        """Check and print the IR. Other cores do that for a large program, and keep the texts."""

        def text_of(function: func.FuncOp, place: KeptBytes) -> str:
            if function is rewritten.lowered:
                read_only()(verify)(function)
            text = print_function(function)
            if is_large:
                place.keep(text.encode())
            return text

        with ExitStack() as stack:
            works = (partial(text_of, *x) for x in zip(rewritten, self._places, strict=True))
            texts = [stack.enter_context(meanwhile(x, is_large, keeps=True)) for x in works]
            yield lambda: [text() for text in texts]


class FinalistsIR(ExitStack):
    """Gives the evaluator the IR of each finalist that is asked for, and has it printed."""

    def __init__(self, whole: Evaluator, checkpoints: Checkpoints, program: str | None) -> None:
        super().__init__()
        self._whole, self._kept = whole, partial(KeptIR, checkpoints, program)
        self._texts: dict[Schedule, Texts] = {}

    def prepare(self, schedule: Schedule) -> Texts:
        if schedule not in self._texts:
            whole, kept = self._whole, self._kept(schedule)
            if texts := kept.texts():
                whole.hold(schedule, lambda: Rewritten(*map(parse_function, texts)))
                self._texts[schedule] = lambda: texts
            else:
                rewritten = whole.hold(schedule, partial(Rewritten.of, whole.function, schedule))
                self._texts[schedule] = self.enter_context(kept.printing(rewritten, whole.is_large))
        return self._texts[schedule]


def write_ir(texts: Texts, folder: Path) -> None:
    phase("writing the winner")
    for name, text in zip(IR_FILES, texts(), strict=True):
        write_file(folder / name, text)

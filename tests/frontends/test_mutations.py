"""A valid MLIR file with one thing changed gives a result or a located message."""

import random
import re
from pathlib import Path

import pytest

import autosched
from autosched import InputError
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.passes.offload import offload
from tests.harness import execute, random_inputs, seeds

FOLDER = Path(__file__).parent / "mutated"
SAMPLES = [path.read_text() for path in sorted(FOLDER.glob("*.mlir"))]
TOKEN = re.compile(r"(?<=x)[a-z]+\d+|\d+|[%@#^]?[a-zA-Z_][\w.]*?(?=\W|$)|%\d+|->|\S")
WORDS = ["0", "1", "-1", "7", "?", "i1", "f16", "index", "i32", "tensor", "memref", "true", "{a}"]
PYTHON_WORDS = re.compile(
    r"object (has|is)|NoneType|list index|tuple index|zip\(\)|unpack \(|range\(\)|empty sequence"
    r"|not in list|Traceback|pop from"
)


def kind_of(token):
    return "number" if token.isdigit() else token[0] if token[0] in "%@#" else token.isalpha()


def mutated(text, generator):
    """Delete, repeat or replace a token or a line. Most replacements keep the token's kind."""
    if generator.random() < 0.15:
        lines = text.splitlines()
        at = generator.randrange(len(lines))
        lines[at : at + 1] = generator.choice([[], [lines[at]] * 2, [generator.choice(lines)]])
        return "\n".join(lines)
    tokens = list(TOKEN.finditer(text))
    words = [token for token in tokens if len(token[0]) > 1 or token[0].isalnum()]
    chosen = generator.choice(words if generator.random() < 0.85 else tokens)
    alike = [token[0] for token in tokens if kind_of(token[0]) == kind_of(chosen[0])]
    choices = [*generator.choices(alike, k=4), generator.choice(WORDS), "", f"{chosen[0]}, " * 2]
    return (
        text[: chosen.start()] + generator.choice(choices).removesuffix(", ") + text[chosen.end() :]
    )


def outcome(path):
    for program in read_programs(path, Request(every=True)):
        offload(program.function)
        execute(program.function, random_inputs(program.function, 0))


@pytest.mark.parametrize("number", range(len(SAMPLES)))
def test_the_samples_are_valid(number, tmp_path):
    (path := tmp_path / "m.mlir").write_text(SAMPLES[number])
    assert "cnm.compute" in autosched.apply(path)


@pytest.mark.parametrize("seed", seeds())
def test_a_mutant_runs_or_is_refused_with_its_place(seed, tmp_path):
    generator, path = random.Random(seed), tmp_path / "m.mlir"
    for sample in generator.sample(SAMPLES, 2):
        path.write_text(text := mutated(sample, generator))
        try:
            outcome(path)
        except InputError as error:
            message = str(error)
            is_located = re.match(rf"{re.escape(str(path))}:(\d+:\d+: | the file)", message)
            assert is_located, f"{message}\n{text}"
            assert not PYTHON_WORDS.search(message), f"{message}\n{text}"

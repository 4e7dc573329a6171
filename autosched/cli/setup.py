"""The commands that help to write a config."""

import json
import shlex
from pathlib import Path

import click

from autosched.cli.paths import PATH
from autosched.errors import InputError, cause
from autosched.files import write_output
from autosched.formatting import format_bytes

_TEMPLATE = Path(__file__).parents[1] / "config" / "template.yaml"
_SCHEMA_COPY = "autosched.schema.json"
"""The name by which the template finds it."""


@click.command()
@click.argument("file", type=PATH, default="config.yaml")
def init(file: Path) -> None:
    """Write a commented config, and its schema beside it, for editors."""
    if file.exists() or file.is_symlink():
        raise InputError(f"{file}: it exists, and is left as it is; name another file")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as config:
            config.write(_TEMPLATE.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: cannot write it: {cause(error)}") from None
    if not (copy := file.with_name(_SCHEMA_COPY)).exists():
        write_output(copy, _schema_text())
    click.echo(f"Wrote {file}. Next: autosched tune {shlex.quote(str(file))}")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a config."""
    click.echo(_schema_text(), nl=False)


def _schema_text() -> str:
    from autosched.config.schema import schema

    return json.dumps(schema(), indent=1) + "\n"


@click.command("list")
def list_presets() -> None:
    """Show the built-in targets and spaces."""
    from autosched.config.presets import SPACES, built_in_spaces, resolve_space, resolve_target
    from autosched.documents import Document
    from autosched.machines.registry import built_in_targets

    nowhere, indent = Document(None, "autosched"), " " * 16
    folder = None
    for name, path in built_in_targets().items():
        if path.parent != folder:  # Each family has its own.
            click.echo(f"Targets, in {(folder := path.parent)}:")
        target = resolve_target(name, nowhere, path.parent)
        parts = [" x ".join(f"{level.name}[{level.count}]" for level in target.hierarchy)]
        parts += [
            f"{format_bytes(size)} {kind} a {level.name}"
            for level in target.hierarchy
            for kind, size in (("memory", level.memory), ("scratchpad", level.scratchpad))
            if size
        ]
        parts += [] if target.costs else ["no device model"]
        click.echo(f"  {name:<14}{_heading(path)}\n{indent}{', '.join(parts)}")
    click.echo(f"\nSpaces, in {SPACES}:")
    for name, path in built_in_spaces().items():
        space = resolve_space(name, nowhere, SPACES)
        choices = f"allow: [{', '.join(space.allow)}], factors: {space.factors}"
        click.echo(f"  {name:<14}{_heading(path)}\n{indent}{choices}")


def _heading(path: Path) -> str:
    """Return the comment that a built-in file begins with, if any."""
    return path.read_text(encoding="utf-8").splitlines()[0].partition("# ")[2]

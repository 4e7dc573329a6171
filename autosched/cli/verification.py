"""The command `verify`."""

import sys
from pathlib import Path

import click

import autosched
from autosched.cli.paths import PATH
from autosched.formatting import plural


@click.command()
@click.argument("program", type=PATH)
@click.argument("other", type=PATH)
@click.option("--function", metavar="F", help="The function to use, if there are several.")
@click.option("--seed", type=int, default=0, metavar="N", help="The seed of the inputs.")
def verify(program: Path, other: Path, function: str | None, seed: int) -> None:
    """Check that OTHER, a program with the same signature, computes what PROGRAM does."""
    verdict = autosched.verify(program, other, function=function, seed=seed)
    if not verdict:
        is_misread = verdict.onnx_reader == "differs"
        subject = "" if is_misread else f"{other} differs from {program}: "
        click.echo(f"{subject}{verdict.difference}")
        sys.exit(1)
    click.echo(f"{other} agrees with {program} on {plural(verdict.input_sets, 'input set')}.")
    if verdict.onnx_reader == "agrees":
        click.echo(f"onnxruntime agrees with the reference of {program}.")
    for weakness in verdict.weak_checks:
        click.echo(f"The check is weak: {weakness}.")

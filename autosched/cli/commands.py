"""The commands. Heavy modules are imported inside them, so that `--help` is quick.

A command passes its `options` on to the public function, whose parameters have the same names.
"""

import json
import sys
from pathlib import Path
from typing import Any, Literal

import click

import autosched
from autosched.cli.interrupts import unwrapped_interrupts
from autosched.cli.paths import PATH
from autosched.cli.setup import init, list_presets, schema
from autosched.cli.sweep import sweep
from autosched.errors import InputError, VerificationError
from autosched.files import write_output
from autosched.formatting import plural

_function = click.option(
    "--function", metavar="F", help="The function to use, if there are several."
)
_target = click.option(
    "--target", metavar="T", help="A built-in target or a file, in place of the config's."
)
_LOWERINGS = ("cnm", "device", "loops")


class _Commands(click.Group):
    """Exit status: 0 done, 2 the user's input is wrong, 1 anything else."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with unwrapped_interrupts():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            sys.exit(1)
        except (InputError, VerificationError, OSError, MemoryError) as error:
            unsaid = "it ran out of memory" if isinstance(error, MemoryError) else repr(error)
            click.echo(f"error: {str(error) or unsaid}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)


class _Apply(click.Command):
    """A bare `--lower` must not take the file after it for its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], ""], strict=False)
        spelled = [f"{a}=cnm" if a == "--lower" and b not in _LOWERINGS else a for a, b in pairs]
        return super().parse_args(ctx, spelled)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="autosched")
def main() -> None:
    """Find fast, verified schedules for compute-near-memory programs."""


for _command in (init, list_presets, schema, sweep):
    main.add_command(_command)


@main.command()
@click.argument("config", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", help="The run folder.")
@click.option(
    "--trials", type=int, metavar="N", help="Distinct candidates to have measured in all."
)
@click.option("--jobs", type=int, metavar="N", help="Candidates to measure at a time.")
@click.option("--seed", type=int, metavar="N", help="The seed of the sampler and the inputs.")
@click.option(
    "--set", "settings", multiple=True, metavar="KEY.PATH=VALUE", help="Change a key of the config."
)
def tune(config: Path, settings: tuple[str, ...], **options: Any) -> None:
    """Search for the best schedule. Run again to resume or extend."""
    from autosched.cli.progress import announce, phases, progress_bar
    from autosched.config.overrides import parse_override
    from autosched.progress import phase

    overrides = dict(map(parse_override, settings))
    model = announce(config, overrides)
    click.get_current_context().with_resource(phases(bool(model)))
    phase("reading %s", model or config)

    from autosched.cli.display import outcome
    from autosched.computer import collect_rarely_until_exit
    from autosched.driver.run import Interrupted

    collect_rarely_until_exit()
    try:
        with progress_bar() as progress:
            result = autosched.tune(config, overrides=overrides, progress=progress, **options)
    except Interrupted as interrupted:
        click.echo(f"\n{outcome(interrupted.result)}")
        click.echo("The same command resumes the run.")
        raise
    click.echo(outcome(result))
    compared = result.summary["compare"].values()
    if result.schedule is None and all(row["occupancy"] is None for row in compared):
        raise VerificationError(
            "there is no winner, and no schedule was compared; ask for some trials with --trials"
        )


@main.command()
@click.argument("program", type=PATH)
@_function
@click.option("--schedule", type=PATH, metavar="S", help="A transform script to apply first.")
@click.option("--inputs", type=PATH, metavar="IN.npz", required=True, help="arg0, arg1…")
@click.option(
    "--outputs",
    type=PATH,
    metavar="OUT.npz",
    required=True,
    help="result0…, and argN for memrefs.",
)
def run(program: Path, inputs: Path, outputs: Path, **options: Any) -> None:
    """Run an MLIR or ONNX file or a config's workload on the numpy backend."""
    from autosched.frontends.arrays import as_npz

    write_output(outputs, as_npz(autosched.run(program, inputs, **options)))


@main.command(cls=_Apply)
@click.argument("program", type=PATH)
@click.argument("schedule", type=PATH, required=False)
@_function
@click.option(
    "--lower",
    type=click.Choice(_LOWERINGS),
    metavar="[device|loops]",
    help="Lower to the granular cnm ops, to those with their device layout, or to plain loops.",
)
@_target
@click.option("--generic", is_flag=True, help="Print MLIR's generic form.")
@click.option("--trace", is_flag=True, help="Print the IR after each step, to stderr.")
@click.option("-o", "output", type=PATH, metavar="FILE", help="Write here, and not to stdout.")
def apply(
    lower: Literal["cnm", "device", "loops"] | None,
    trace: bool,
    output: Path | None,
    **options: Any,
) -> None:
    """Rewrite an MLIR or ONNX file or a config's workload, and print the MLIR."""
    show = (lambda text: click.echo(text, err=True)) if trace else None
    constants = None
    if output and (output.is_file() or not output.exists()):
        constants = output.with_name("constants.npz")
    text = autosched.apply(lower=lower or False, trace=show, constants=constants, **options)
    if output is None:
        click.echo(text, nl=False)
    else:
        write_output(output, text)


@main.command()
@click.argument("source", type=PATH)
@click.option("-o", "output", type=PATH, metavar="DIR", required=True, help="The folder to write.")
@click.option("--schedule", type=PATH, metavar="S", help="A transform script to apply first.")
@_function
@_target
@click.option("--check", is_flag=True, help="Also build the emulated program, and verify it.")
def export(source: Path, output: Path, check: bool, **options: Any) -> None:
    """Write a run's winner, or a program, as C for UPMEM or as a trace for AiM."""
    autosched.export(source, output, check=check, **options)
    verdict = "; on the emulator it agrees with the reference" if check else ""
    click.echo(f"wrote {output}{verdict}")


@main.command()
@click.argument("program", type=PATH)
@_function
@click.option("--json", "as_json", is_flag=True, help="Print the analysis as JSON.")
@click.option("--plot", type=PATH, metavar="FILE", help="Draw both graphs, as PNG, SVG or PDF.")
def explain(program: Path, function: str | None, as_json: bool, plot: Path | None) -> None:
    """Show a program's IterDomain classes, what may be spread or fused, and why."""
    from autosched.cli.explanation import explanation, size_of_space

    format = plot.suffix[1:].lower() if plot else "png"
    if format not in ("png", "svg", "pdf"):
        raise InputError(f"{plot}: the name of a plot must end in .png, .svg or .pdf")
    analysis = autosched.explain(program, function=function)
    if plot:
        from autosched.plots.graph import MAX_ROWS, graph_picture

        if max(len(analysis.graph["tensors"]), len(analysis.graph["classes"])) > MAX_ROWS:
            raise InputError(f"{program}: a plot is limited to {MAX_ROWS} tensors and classes")
        write_output(plot, graph_picture(analysis.graph, format))
    if as_json:
        click.echo(json.dumps(analysis.summary, indent=2))
    else:
        click.echo(explanation(analysis.graph))
        click.echo(size_of_space(analysis.summary), nl=False)


@main.command()
@click.argument("times", type=PATH, metavar="[TIMES.csv]", required=False)
@click.option("--target", required=True, metavar="T", help="A built-in target, or a file.")
@click.option("-o", "output", type=PATH, metavar="FILE", help="Fit, and write the target here.")
@click.option("--predict", type=PATH, metavar="OUT.csv", help="Add modelled times, with no fit.")
@click.option("--keep", multiple=True, metavar="NAME", help="Leave a constant out of the fit.")
@click.option("--host", is_flag=True, help="Measure the host's constants on this computer.")
def calibrate(
    times: Path | None,
    target: str,
    output: Path | None,
    predict: Path | None,
    keep: tuple[str, ...],
    host: bool,
) -> None:
    """Fit a target's cost constants to times that were measured on hardware."""
    if host and not (output or predict):
        raise InputError("--host needs -o FILE, for the target that it writes")
    if (output is None) == (predict is None):
        raise InputError("give either -o FILE, to fit, or --predict OUT.csv")
    if predict:
        if times is None or host:
            raise InputError("--predict takes a file of times, and no --host")
        write_output(predict, autosched.predict(times, target))
    elif output:
        from autosched.cli.calibration import findings

        click.echo(findings(autosched.calibrate(times, target, output, keep=keep, host=host)))


@main.command()
@click.argument("program", type=PATH)
@click.argument("other", type=PATH)
@_function
@click.option("--seed", type=int, default=0, metavar="N", help="The seed of the inputs.")
def verify(program: Path, other: Path, function: str | None, seed: int) -> None:
    """Check that OTHER, a program with the same signature, computes what PROGRAM does."""
    verdict = autosched.verify(program, other, function=function, seed=seed)
    if not verdict:
        is_misread = "differs" in (verdict.onnx_reader, verdict.torch_reader)
        subject = "" if is_misread else f"{other} differs from {program}: "
        click.echo(f"{subject}{verdict.difference}")
        sys.exit(1)
    click.echo(f"{other} agrees with {program} on {plural(verdict.input_sets, 'input set')}.")
    for name, state in (("onnxruntime", verdict.onnx_reader), ("PyTorch", verdict.torch_reader)):
        if state == "agrees":
            click.echo(f"{name} agrees with the reference of {program}.")
    for weakness in verdict.weak_checks:
        click.echo(f"The check is weak: {weakness}.")


@main.command()
@click.argument("folders", type=PATH, metavar="DIR...", nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", help="By default the first DIR.")
@click.option(
    "--format",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    default="png",
    help="Of the files in plots/.",
)
def report(folders: tuple[Path, ...], **options: Any) -> None:
    """Draw a run or a sweep, or compare runs: plots/ and report.html."""
    click.echo(autosched.report(*folders, **options))

"""Run autosched, or its tests, from a checkout that has nothing installed.

python3 bootstrap.py tune config.yaml    any autosched command
python3 bootstrap.py test [ARGS]         pytest
python3 bootstrap.py lint                ruff, pyright and the import rules
python3 bootstrap.py torch               add PyTorch and transformers, for models and their tests

Each installs the locked packages that it needs into `.venv`, once.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(BIN / "python")
PIP = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
TORCH = "torch==2.13.0"


def install(group: str) -> None:
    lock, installed = ROOT / "requirements" / f"{group}.lock", VENV / f"{group}.lock"
    if installed.exists() and installed.read_text() == lock.read_text():
        return
    print(f"installing requirements/{lock.name} into {VENV.name}", file=sys.stderr)
    if not shutil.which("pip", path=BIN):
        venv.create(VENV, with_pip=True)
    editable = ["--editable", str(ROOT)] if group == "run" else []
    run([*PIP, "--no-deps", "--requirement", str(lock), *editable])
    shutil.copy(lock, installed)


def run(command: list[str], folder: Path | None = None) -> None:
    process = subprocess.Popen(command, cwd=folder)
    while process.poll() is None:
        try:
            process.wait()
        except KeyboardInterrupt:  # The command got it too, and finishes its files first.
            continue
    if process.returncode:
        sys.exit(process.returncode)


def main(arguments: list[str]) -> None:
    # Packages are installed uncompiled, which is quicker, so Python must keep what it compiles.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install("run")
    if arguments[:1] == ["test"]:
        install("test")
        run([PYTHON, "-m", "pytest", "--quiet", "--numprocesses=auto", *arguments[1:]], ROOT)
    elif arguments == ["torch"]:
        install("torch")
        # It is not locked, since what it needs depends on which of its builds pip finds.
        run([*PIP, TORCH])
    elif arguments == ["lint"]:
        install("test")
        install("lint")
        run([PYTHON, "-m", "ruff", "check"], ROOT)
        run([PYTHON, "-m", "ruff", "format", "--check"], ROOT)
        run([PYTHON, "-m", "pyright", "--pythonpath", PYTHON], ROOT)
        run([str(BIN / "lint-imports")], ROOT)
    else:
        run([PYTHON, "-m", "autosched", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])

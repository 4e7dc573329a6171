"""Sweep folders with invented times."""

import csv
import itertools
import json


def grid(**values):
    keys = [key.replace("__", ".") for key in values]
    return [dict(zip(keys, cell, strict=True)) for cell in itertools.product(*values.values())]


def write_sweep(folder, cells, seconds, objective="device", machines=("one",), **columns):
    """`seconds` gives a cell's time, or None if it failed. The baseline takes twice as long.

    Each of the further `columns` is a function of the cell too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    keys = list(dict.fromkeys(key for cell in cells for key in cell))
    time, entries = f"{objective}_s", []
    with (folder / "summary.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        header = ["cell", "state", "objective", time, f"baseline_{time}", "machine"]
        writer.writerow([*header, *columns])
        for n, cell in enumerate(cells):
            best, name = seconds(cell), f"cells/{n:03}"
            state, problem = ("complete", None) if best else ("failed", "it does not <fit>")
            entries.append({"name": name, "keys": cell, "state": state, "problem": problem})
            machine = machines[n % len(machines)]
            further = (column(cell) for column in columns.values())
            writer.writerow([name, state, objective, best, best and 2 * best, machine, *further])
    (folder / "sweep.json").write_text(json.dumps({"format": 1, "keys": keys, "cells": entries}))
    return folder

"""Whether a stored run is a run of a config, and whether its modelled times are up to date."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from autosched.config.config import Config
from autosched.config.presets import (
    Presets,
    first_presets,
    present_presets,
    resolve_space,
    resolve_target,
)
from autosched.errors import InputError
from autosched.machines.registry import machine_of
from autosched.objectives.base import Objective
from autosched.objectives.device import MODEL_VERSION
from autosched.space.settings import Space
from autosched.store.identity import Identity, Origin
from autosched.targets.target import Target

T = TypeVar("T")


class RunIdentity:
    """The identity of the run that a config asks for. Runs and sweeps both compare by it."""

    def __init__(self, config: Config, objective: Objective, origin: Origin) -> None:
        self._config, self._objective = config, objective
        sections, place = config.sections, (config.document, config.folder)
        self._target_with = partial(resolve_target, sections.target, *place)
        self._space_with = partial(resolve_space, sections.space, *place)
        costs = config.target.costs
        model = costs and [config.machine.values, config.workload.operand_bits]
        self.present = Identity(
            **origin.model_dump(),
            target=_levels(config.target),
            space=config.space.model_dump_json(),
            objective=objective.name,
            command=json.dumps(objective.command) if objective.command else None,
            device_model=json.dumps(model, sort_keys=True),  # pyright: ignore[reportCallIssue]
            model_version=MODEL_VERSION,
            presets=[present_presets()],
        )

    def changes(self, stored: Identity) -> list[str]:
        """Name what the user has changed since a run was stored.

        A change to a built-in target or space is ours and does not count. So the config is also
        read with the built-in ones that the run has recorded.
        """
        config, present = self._config, self.present
        targets = [config.target, *_as_before(stored, self._target_with)]
        spaces = [config.space, *_as_before(stored, self._space_with)]
        targets = [target for target in targets if _levels(target) == stored.target]
        is_same = {
            "workload": stored.workload == present.workload,
            "target": bool(targets),
            "space": any(_is_same_space(space, stored) for space in spaces),
            "objective": stored.objective == present.objective,
            "command": stored.command in (None, present.command) or present.command is None,
            "device model": not self._objective.needs_model
            or any(self._has_same_costs(target, stored) for target in targets),
        }
        return [name for name, same in is_same.items() if not same]

    def _has_same_costs(self, target: Target, stored: Identity) -> bool:
        values, operand_bits = json.loads(stored.device_model or "null") or ({}, None)
        given = _costs(target)
        defaults = {name: rule.default for name, rule in self._config.machine.constants.items()}
        if stored.model_version == MODEL_VERSION:  # Another version may have other defaults.
            given |= {name: x for name, x in machine_of(target).values.items() if name in values}
        return operand_bits == self._config.workload.operand_bits and all(
            values.get(name, defaults[name]) == value for name, value in given.items()
        )

    def needs_repricing(self, stored: Identity) -> bool:
        """Whether a stored run's modelled times, and what fits, may be out of date."""
        present = self.present
        if (stored.model_version, stored.target) != (present.model_version, present.target):
            return True
        if stored.program not in (None, present.program):  # It was damaged, and is made anew.
            return True
        if stored.device_model is None:  # Release 0.1.0 recorded it only where it decided.
            first = _as_before(stored, self._target_with)
            return any(_costs(old) != _costs(self._config.target) for old in first)
        return stored.device_model != present.device_model

    def succeeding(self, stored: Identity) -> Identity:
        """Return the present identity, with what only the stored one knows."""
        history = stored.presets or [first_presets()]
        history = history + [new for new in self.present.presets if new not in history]
        command = self.present.command or stored.command
        return self.present.model_copy(update={"presets": history, "command": command})


def _levels(target: Target) -> str:
    return target.model_dump_json(include={"family", "hierarchy"}, exclude_defaults=True)


def _costs(target: Target) -> dict[str, float]:
    return {name: constant.value for name, constant in (target.costs or {}).items()}


def _is_same_space(space: Space, stored: Identity) -> bool:
    """A setting that is newer than the stored run does not count."""
    settings = space.model_dump(mode="json")
    return all(settings.get(key) == value for key, value in json.loads(stored.space).items())


def _as_before(stored: Identity, resolve: Callable[[Presets], T]) -> Iterator[T]:
    for presets in stored.presets or [first_presets()]:
        if presets != present_presets():
            with suppress(InputError):  # The config uses something that did not exist then.
                yield resolve(presets)

"""Finding a model's layers, and which of them compute the same function of their weights.

The model takes one step on tensors without data. Two layers are equal if they make the same
calls to PyTorch, so a layer that behaves by its number is told from the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from torch import Tensor, nn
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

from autosched.frontends.torch.child import root_cause
from autosched.frontends.torch.exporter.attention import StepCache
from autosched.frontends.torch.exporter.tensors import tensors_in


@dataclass(frozen=True)
class LayerCall:
    path: str
    module: nn.Module
    arguments: tuple[Sequence[Any], dict[str, Any]]
    """By position, and by name."""
    result: Any
    trace: str
    """All that the layer did. Equal layers have equal traces."""


def record_layers(
    model: nn.Module, cache: StepCache, step: Callable[[], object]
) -> list[LayerCall]:
    """Take the step, and return the call of each layer."""
    calls: list[LayerCall] = []

    def record(path: str, layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        weights = chain(layer.named_parameters(), layer.named_buffers())
        with _Tracer([*enumerate(tensors_in((args, kwargs))), *weights]) as tracer:
            result = type(layer).forward(layer, *args, **kwargs)
        new = cache.entries[len(calls)].new
        if len(new) != 2:
            raise ValueError(f"{path} does not add one key and one value to the cache")
        tracer.note(result, new)
        calls.append(LayerCall(path, layer, (args, kwargs), result, "\n".join(tracer.lines)))
        return result

    layers = _layers_of(model, len(cache.entries))
    for path, layer in layers.items():
        layer.forward = partial(record, path, layer)
    try:
        step()
    except RuntimeError as error:  # For one, its control flow depends on data.
        place = f" past {calls[-1].path}" if calls else ""
        raise ValueError(f"PyTorch cannot trace it{place}: {root_cause(error)}") from None
    for layer in layers.values():
        del layer.forward
    if [call.path for call in calls] != list(layers):
        raise ValueError("it does not run each of its layers once, in order")
    return calls


def _layers_of(model: nn.Module, count: int) -> dict[str, nn.Module]:
    for path, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return {f"{path}.{number}": layer for number, layer in enumerate(module)}
    raise ValueError(f"it has no list of {count} layers")


class _Tracer(TorchFunctionMode):
    """It writes down each call to PyTorch, and names each tensor by where it came from."""

    def __init__(self, known: Sequence[tuple[object, Tensor]]) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._names = {id(tensor): str(name) for name, tensor in known}
        self._alive = [tensor for _, tensor in known]
        """They keep their ids from being used again."""
        self.note(self._alive)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        for number, tensor in enumerate(tensors_in(result)):
            self._names.setdefault(id(tensor), f"%{len(self.lines)}.{number}")
            self._alive.append(tensor)
        self.note(func, args, kwargs)
        return result

    def note(self, *values: Any) -> None:
        self.lines.append(repr(map_aggregate(values, self._described)))

    def _described(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return self._names.get(id(value), id(value)), value.dtype, value.shape

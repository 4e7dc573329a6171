"""Running an ONNX model in onnxruntime, in the way that a program which generates text does."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from autosched.ir.dtypes import Array
from autosched.reference.onnx_nodes import ModelFacts

_PAST_KEY, _PAST_VALUE, _TOTAL = 3, 4, 6
"""Inputs of `GroupQueryAttention`."""


class Session:
    """Its methods raise onnxruntime's errors, which have no common base."""

    def __init__(self, model: ModelFacts, exact_products: bool = False) -> None:
        """`exact_products` keeps products of uint8 and int8 from saturating, as they do on AVX2."""
        self._attentions = model.attentions
        self._runtime: Any = import_module("onnxruntime")
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Its optimizer replaces groups of nodes by kernels that round in other places.
        levels = self._runtime.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_DISABLE_ALL
        if exact_products:  # One of the optimizer's passes makes the weights unsigned.
            options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = self._runtime.InferenceSession(
            str(model.path), options, providers=["CPUExecutionProvider"]
        )

    def feeds(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """Name the inputs. Any further arrays are left out."""
        return {info.name: x for info, x in zip(self._session.get_inputs(), inputs, strict=False)}

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = self.feeds(inputs)
        for names, _ in self._attentions:
            if names[_TOTAL] in feeds and names[_PAST_KEY] in feeds:
                # A cache of fixed size only needs this to be no less than any sample's length.
                total, capacity = feeds[names[_TOTAL]], feeds[names[_PAST_KEY]].shape[2]
                feeds[names[_TOTAL]] = np.full_like(total, max(total.max(), capacity))
        outputs = [info.name for info in self._session.get_outputs()]
        results = dict(zip(outputs, map(np.asarray, self._session.run(None, feeds)), strict=True))
        pasts = {
            present: past
            for names, (_, *presents) in self._attentions
            for past, present in zip(names[_PAST_KEY : _PAST_VALUE + 1], presents, strict=False)
            if past in feeds and present in results and feeds[past].shape == results[present].shape
        }
        return self._run_in_place(feeds, pasts) if pasts else list(results.values())

    def _run_in_place(self, feeds: Mapping[str, Array], pasts: Mapping[str, str]) -> list[Array]:
        """Let each cache of fixed size share its past's buffer, so that its other rows stay."""
        binding, wrap = self._session.io_binding(), self._runtime.OrtValue.ortvalue_from_numpy
        values = {name: wrap(array.copy()) for name, array in feeds.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        for info in self._session.get_outputs():
            if info.name in pasts:
                binding.bind_ortvalue_output(info.name, values[pasts[info.name]])
            else:
                binding.bind_output(info.name)
        self._session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

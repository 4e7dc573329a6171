"""Why the winner wins and whether to go on looking, in words, for `tune` and for the report."""

from collections.abc import Callable, Iterator, Mapping

from autosched.formatting import (
    format_bytes,
    format_count,
    format_energy,
    format_rate,
    format_ratio,
    format_time,
)
from autosched.store.groups import is_model
from autosched.store.measures import HOST_ALONE, WORDS, Dimension, modelled_measure
from autosched.store.result import PHASES, ScheduleRow, Summary
from autosched.store.result_tables import row_cell, time_cell
from autosched.store.result_types import Rates
from autosched.store.trial import MEASURES

_LIMITS = {
    "instructions": "the instructions of its kernels",
    "dma": "the DMAs of its kernels",
    "transfers": "transfers between host and device",
    "launches": "starting its kernels",
    "host": "the host's own work",
}
_KERNEL = {
    "instructions": "instructions",
    "dma": "DMA",
    "waiting": "waiting",
    "launches": "launches",
}
_ENERGY_PARTS = {
    "host_j": "host",
    "standby_j": "device's standby",
    "activity_j": "device's commands and link",
}
_ABLATED = {x: f"choice of {x}" for x in ("host or device", "recomputing", "narrowing")}


def space_in_words(summary: Summary) -> str:
    return f"a space of {format_count(summary.space_size or 0, summary.space_is_counted)}"


def is_tuned_for_device(summary: Summary) -> bool:
    """Whether the device model alone has chosen the winner. Such a result has a headline."""
    return MEASURES[summary.objective] in (("device_s",), ("energy_j",))


def token_rates(summary: Summary) -> list[str]:
    """Say how many tokens a second a language model reaches, with the device and without it."""
    best, rate = summary.best, summary.tokens_per_s
    if not (rate and best and best.device_s):
        return []
    kind = summary.device_is or "modelled"
    tuned = f"{format_rate(rate)}{'*' if best.is_time_extrapolated else ''} tokens a second"
    where = "with nothing offloaded" if best.occupancy == 0 else "with the device"
    line = f"The model reaches {tuned} {where} ({kind})"
    if summary.host_only_s and (best.occupancy != 0 or host_advice(summary)):
        on_host = rate * best.device_s / summary.host_only_s
        line += f", and {format_rate(on_host)} on the host alone (modelled)"
    return [f"{line}."]


def headline(summary: Summary) -> Iterator[str]:
    """Yield the winner's device time or energy, beside the baseline's and the host's.

    A model is compared with the host alone. Nobody would run it under the baseline.
    """
    if not (best := summary.best) or (seconds := best.device_s) is None:
        return
    if not seconds:
        yield "On these inputs no op runs, so the best schedule takes no time."
        return
    time = f"{time_cell(seconds, best.is_time_extrapolated)} ({summary.device_is or 'modelled'})"
    if summary.objective == "energy":
        if best.energy_j:
            yield f"The best schedule takes {row_cell('energy_j', best)} a call (modelled)."
            yield from _against_rivals(summary, best)
        host = summary.host_only_s if best.occupancy else None
        against = f", against {format_time(host)} on the host alone" if host else ""
        yield f"Its device time is {time}{against}."
        yield from token_rates(summary)
        return
    yield from token_rates(summary)
    yield f"The best schedule's device time is {time}."
    yield from _against_rivals(summary, best)


def _against_rivals(summary: Summary, best: ScheduleRow) -> Iterator[str]:
    measure = modelled_measure(summary.objective)
    own, words = getattr(best, measure), WORDS[measure].dimension
    if summary.baseline_wins:
        yield f"The baseline wins: no other schedule that was tried {words.verb} {words.less}."
    elif not is_model(summary) and (baseline := getattr(summary.baseline, measure, None)):
        yield f"{_comparison(words, own, 'the baseline', baseline)}."
    if advice := host_advice(summary):
        yield advice
    elif best.occupancy == 0:
        yield "It is the host alone: no schedule that was found gains from the device."
    elif host := getattr(summary, HOST_ALONE[measure]):
        yield f"{_comparison(words, own, 'the host alone', host)} (modelled)."


def _comparison(words: Dimension, own: float, rival: str, theirs: float) -> str:
    ratio, way = max(theirs / own, own / theirs), words.less if own < theirs else words.more
    relation = f"{words.same} as" if ratio < 1.005 else f"{format_ratio(ratio)} {way} than"
    return f"It {words.verb} {relation} {rival}, which takes {words.format(theirs)}"


def host_advice(summary: Summary) -> str | None:
    """Say so if offloading does not pay."""
    best, measure = summary.best, modelled_measure(summary.objective)
    host, own = getattr(summary, HOST_ALONE[measure]), getattr(best, measure, None)
    if not (host and best and own and host < own * (1 - 1e-6)):
        return None
    # Under wall time both sides are numpy, so a hybrid space alone would not help.
    keys = "space: hybrid" + (" and objective: simulated" if summary.objective == "wall" else "")
    advice = "" if best.on_host else f" With {keys}, the search chooses a side for each op."
    words = WORDS[measure].dimension
    return (
        f"The host alone {words.verb} {words.less}, by {format_ratio(own / host)}: "
        f"it takes {words.format(host)} (modelled).{advice}"
    )


def limit(summary: Summary) -> Iterator[str]:
    """Yield what limits the winner, and where its time goes."""
    if (best := summary.best) and best.device_s and (parts := best.device_breakdown):
        if best.limited_by:
            subject = "Its time" if summary.objective == "energy" else "It"
            yield f"{subject} is limited by {_LIMITS[best.limited_by]}."
        phases = {x: f"{x} {format_time(time)}" for x in PHASES if (time := parts[f"{x}_s"])}
        if summary.why and (starting := summary.why["kernel"]["launches_s"]):
            phases["kernel"] += f" ({format_time(starting)} to start)"
        yield f"Its device time: {', '.join(phases.values())}."
        if setup := parts.get("setup_s"):
            yield f"Scattering the resident operands takes a further {format_time(setup)}, once."
        yield from _energy(summary, best)


def _energy(summary: Summary, best: ScheduleRow) -> Iterator[str]:
    """Yield the winner's energy, or its parts if the headline has given the total."""
    if not (best.energy_j and (parts := best.energy_breakdown)):
        return
    if summary.objective == "energy":
        named = (
            f"{name} {format_energy(x)}" for k, name in _ENERGY_PARTS.items() if (x := parts[k])
        )
        yield f"Its energy: {', '.join(named)}."
        return
    basis = "modelled, from assumed powers" if summary.energy_is_assumed else "modelled"
    line = f"Its energy is {format_energy(best.energy_j)} ({basis})"
    if best.occupancy and (host := summary.host_only_j):
        line += f", against {format_energy(host)} on the host alone"
    yield f"{line}."


def reasons(summary: Summary) -> Iterator[str]:
    """Yield a sentence at a time. Every time in them is a device time."""
    best = summary.best
    if best is None or not (best.device_s and best.device_breakdown):
        return
    parts = best.device_breakdown
    yield from limit(summary)
    host, is_in_headline = summary.host_only_s, is_tuned_for_device(summary)
    if host and host > best.device_s * (1 + 1e-6) and not is_in_headline:
        yield f"The host alone would take {format_time(host)}."
    if (why := summary.why) and parts["kernel_s"]:
        times = ((word, why["kernel"][f"{key}_s"]) for key, word in _KERNEL.items())
        split = (f"{word} {format_time(seconds)}" for word, seconds in times if seconds)
        yield f"Its kernel time: {', '.join(split)}."
        work, dma = why["operations"], why["dma_bytes"]
        rate = float(f"{work['per_s'] / 1e9:.3g}")
        operations = f"{rate:,g} G operations/s"
        operations += ", the host's included" if best.on_host else _of_peak(work)
        moved = f"{format_bytes(dma['per_s'])}/s by DMA{_of_peak(dma)}"
        yield f"A call does {operations}{f', and {moved}' if dma['count'] else ''}."
    if why:
        yield from _ablation(why["set_back"], format_time)
        yield from _ablation(why.get("set_back_j", {}), format_energy)
    yield from _distances(summary, best.device_s)


def _ablation(prices: Mapping[str, float], shown: Callable[[float], str]) -> Iterator[str]:
    if prices:
        (choice, price), *others = ((_ABLATED.get(k, k), shown(x)) for k, x in prices.items())
        more = "".join(f"; with the baseline's {name}, {own}" for name, own in others)
        yield f"Ablation: with the baseline's {choice} it takes {price}{more}."


def _of_peak(rates: Rates) -> str:
    return f" ({rates['per_s'] / peak:.1%} of the peak)" if (peak := rates["peak_per_s"]) else ""


def _distances(summary: Summary, seconds: float) -> Iterator[str]:
    is_energy, best = summary.objective == "energy", summary.best
    floor, own = (
        (summary.floor_j, best and best.energy_j) if is_energy else (summary.floor_s, seconds)
    )
    if summary.optimal:
        measure = "energy" if is_energy else "device time"
        yield f"It is optimal: no point of the space has a lower {measure}."
    elif summary.depends_on_data:
        yield "Data decides its time, so no search can prove it optimal."
    elif floor and own:
        yield (
            f"It is not proved optimal: a point of the space may be up to "
            f"{1 - floor / own:.1%} {'lower in energy' if is_energy else 'faster'}. "
            "A longer search.timeout lets the proof go on."
        )
    elif proved := sum(task.optimal for task in summary.tasks):
        yield f"{proved} of {len(summary.tasks)} tasks are proved optimal, each by itself."
    if is_energy:  # The bounds below are on time, which this search has not minimized.
        return
    if bound := summary.bound_s:
        yield (
            f"No schedule can beat {format_time(bound)}, wherever its ops run; "
            f"the best takes {format_ratio(seconds / bound)} that."
        )
    if (device := summary.device_bound_s) and device > (bound or 0) and seconds >= device:
        yield (
            f"With every op on the device, none can beat {format_time(device)}; "
            f"the best takes {format_ratio(seconds / device)} that."
        )

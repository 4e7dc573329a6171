"""What `explain` prints."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from autosched.formatting import format_count
from autosched.store.remarks import refusals_in_words

AnalysisPart = Mapping[str, Any]


def explanation(summary: AnalysisPart) -> str:
    sections = {
        "Classes, outermost first": map(_class, summary["classes"]),
        "Extent classes": (
            f"{e['name']} = {e['extent'] or '?'}: {', '.join(e['classes'])}"
            for e in summary["extent_classes"]
        ),
        "Edges": (
            f"{e['type']}: {', '.join(e['from'])} -> {', '.join(e['to']) or 'a scalar'} ({e['op']})"
            for e in summary["edges"]
        ),
        "Self-mappings": map(_self_mapping, summary["self_mappings"]),
        "Barriers": (
            f"{b['place']}: {b['op']} has no rule, so no class reaches {', '.join(b['results'])}"
            for b in summary["barriers"]
        ),
        "Spreading": (line for op in summary["ops"] for line in _spreading(op)),
        "Fusion": (line for pair in summary["compute_at"] for line in _fusion(pair)),
    }
    text = [f"{title}\n{_indented(lines) or '  none'}" for title, lines in sections.items()]
    if loops := [f"{x['place']}: it {x['outcome']}: {x['reason']}" for x in summary["loops"]]:
        text.append(f"Loops\n{_indented(loops)}")
    if "workgroup_shape" in summary:
        shapes = [summary["workgroup_shape"], *summary.get("other_workgroup_shapes", ())]
        stated = ", ".join("x".join(map(str, shape)) for shape in shapes)
        text.append(f"workgroupShape\n  {stated} in the file; the config's target decides")
    return "\n\n".join(text)


def size_of_space(summary: AnalysisPart) -> str:
    if "space_size" not in summary:
        return ""
    count = format_count(summary["space_size"], summary.get("space_is_counted", True))
    size = summary.get("space_problem") or f"{count} candidates"
    refusals = "".join(f"  {line}\n" for line in refusals_in_words(summary.get("refused", {})))
    return f"\nSpace\n  {size}\n{refusals}"


def _indented(lines: Iterable[str]) -> str:
    wrap = textwrap.TextWrapper(100, "  ", "      ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrap.fill, lines))


def _class(found: AnalysisPart) -> str:
    ops, kind = found["ops"], found["kind"]
    special = {k: [op for op in ops if ops[op] == k] for k in ("reduction", "scan", "sequential")}
    if any(special.values()) and set(ops.values()) != {kind}:
        kind = "; ".join(f"{k} in {', '.join(names)}" for k, names in special.items() if names)
    members = " ".join(found["members"]) or f"a loop of {', '.join(ops)}"
    return f"{found['name']} ({kind}, extent {found['extent'] or '?'}): {members}"


def _self_mapping(found: AnalysisPart) -> str:
    return (
        f"{found['op']} would run over {found['class']} twice to make "
        f"{', '.join(found['results'])}. It reads {found['axis']} from the copy {found['copy']}, "
        f"so the class is recomputed as {found['recomputed_as']}, and the two spread independently."
    )


def _spreading(op: AnalysisPart) -> Iterator[str]:
    free = ", ".join(found["name"] for found in op["classes"] if found["spread"])
    verdict = f"may spread {free}" if free else "no class is parallel"
    yield f"{op['name']} = {', '.join(op['results'])} ({op['op']}, {op['place']}): {verdict}"
    for found in op["classes"]:
        if not found["spread"]:
            yield f"  not {found['name']}: {found['reason']}"


def _fusion(pair: AnalysisPart) -> Iterator[str]:
    free = ", ".join(found["name"] for found in pair["classes"] if found["fusable"])
    verdict = f"may fuse at {free}" if free else "cannot fuse at any class"
    if pair["after"]:
        yield f"{pair['producer']} into {pair['consumer']}: fuse {', '.join(pair['after'])} first"
        return
    yield f"{pair['producer']} into {pair['consumer']}: {verdict}"
    for found in pair["classes"]:
        if not found["fusable"]:
            cost = (
                found["recomputes"]
                and f"; computing it there would recompute {found['recomputes']}"
            )
            yield f"  not at {found['name']}: {found['reason']}{cost or ''}"

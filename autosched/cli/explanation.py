"""What `explain` prints."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from autosched.files import format_count

Entry = Mapping[str, Any]


def explanation(summary: Entry) -> str:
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
    if "space_size" in summary:
        size = summary.get("space_problem") or f"{format_count(summary['space_size'])} candidates"
        text.append(f"Space\n  {size}")
    return "\n\n".join(text)


def _indented(lines: Iterable[str]) -> str:
    wrap = textwrap.TextWrapper(100, "  ", "      ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrap.fill, lines))


def _class(found: Entry) -> str:
    kinds = found["ops"]
    special = [op for op, kind in kinds.items() if kind != "parallel"]
    where = f" in {', '.join(special)}" if 0 < len(special) < len(kinds) else ""
    members = " ".join(found["members"]) or f"a loop of {', '.join(kinds)}"
    return f"{found['name']} ({found['kind']}{where}, extent {found['extent'] or '?'}): {members}"


def _self_mapping(found: Entry) -> str:
    return (
        f"{found['op']} would run over {found['class']} twice to make "
        f"{', '.join(found['results'])}. It reads {found['axis']} from the copy {found['copy']}, "
        f"so the class is recomputed as {found['recomputed_as']}, and the two spread independently."
    )


def _spreading(op: Entry) -> Iterator[str]:
    free = ", ".join(found["name"] for found in op["classes"] if found["spread"]) or "no class"
    results = ", ".join(op["results"])
    yield f"{op['name']} = {results} ({op['op']}, {op['place']}): may spread {free}"
    for found in op["classes"]:
        if not found["spread"]:
            yield f"  not {found['name']}: {found['reason']}"


def _fusion(pair: Entry) -> Iterator[str]:
    free = ", ".join(found["name"] for found in pair["classes"] if found["fusable"]) or "no class"
    yield f"{pair['producer']} into {pair['consumer']}: may fuse at {free}"
    for found in pair["classes"]:
        if not found["fusable"]:
            cost = (
                f"recomputes {found['recomputes']}" if found["recomputes"] else "recomputes nothing"
            )
            there = f"; computing it there {cost}" if found["legal"] else ""
            yield f"  not at {found['name']}: {found['reason']}{there}"

"""A graph as plain data, from which `explain` makes its text, JSON and picture."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from autosched.domains.classes import classes_of
from autosched.domains.compute_at import compute_at, kinds_of
from autosched.domains.dependence import Kind
from autosched.domains.graph import ArrayNode, Domain, SelfMapping, Site
from autosched.domains.legality import why_not_lift
from autosched.domains.naming import Names
from autosched.domains.rules import LoopRule
from autosched.ir.analysis.loops import loop_name, loops_in
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.text.mlir import op_name, place_of

_OBSTACLES = {
    Kind.REDUCTION: "it is reduced, so each leaf needs a partial result; use split_reduction",
    Kind.SCAN: "it carries a running total, so each leaf needs an offset; use split_scan",
    Kind.SEQUENTIAL: "its iterations may depend on each other, and cannot be reordered",
}


@read_only()
def report(names: Names, computes: Mapping[str, ComputeOp]) -> dict[str, Any]:
    """`computes` are those of the offloaded program, if it can be offloaded."""
    graph = names.graph
    permissive, producers = graph.permissive(), {n: s for s in graph.sites for n in s.outputs}
    edges = {
        (
            edge.relation,
            *(tuple(map(names.class_of, e)) for e in (edge.sources, edge.targets)),
        ): edge
        for edge in reversed(graph.edges)
    }
    return {
        "format": 1,
        "classes": [_class(names, name, computes) for name in names.members],
        "extent_classes": [
            {
                "name": f"e{number}",
                "extent": graph.extent_of(names.members[group[0]][0]),
                "classes": group,
                "members": [member for name in group for member in _axes(names, name)],
            }
            for number, group in enumerate(
                _grouped(names, lambda d: graph.extents.sets.find(graph.extent_key(d)))
            )
        ],
        "permissive_classes": _grouped(names, permissive.find),
        "edges": [
            {
                "type": str(relation),
                "from": list(sources),
                "to": list(targets),
                "op": names.of(edge.site),
            }
            for (relation, sources, targets), edge in reversed(edges.items())
        ],
        "self_mappings": [_self_mapping(names, found) for found in graph.self_mappings],
        "tensors": [_tensor(names, node, producers.get(node)) for node in graph.nodes],
        "ops": [
            _op(names, site, computes.get(names.of(site)))
            for site in graph.sites
            if isinstance(site.rule, LoopRule)
        ],
        "compute_at": [
            {
                "producer": names.of(producer),
                "consumer": names.of(consumer),
                "after": after,
                "classes": [vars(position) for position in positions],
            }
            for producer, consumer, positions, after in compute_at(names, computes)
        ],
        "barriers": [
            {
                "op": op_name(site.op),
                "place": place_of(site.op),
                "results": list(map(names.of, site.outputs)),
            }
            for site in graph.sites
            if site.rule is None
        ],
    }


def _grouped(names: Names, key: Callable[[Domain], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name, members in names.members.items():
        groups.setdefault(key(members[0]), []).append(name)
    return list(groups.values())


def _axes(names: Names, name: str) -> list[str]:
    return [names.member(d) for d in names.members[name] if isinstance(d.owner, ArrayNode)]


def _class(names: Names, name: str, computes: Mapping[str, ComputeOp]) -> dict[str, Any]:
    members, graph = names.members[name], names.graph
    extent = graph.extent_of(members[0])
    loops = [
        (owner, owner.rule, loop)
        for owner, loop in members
        if isinstance(owner, Site) and isinstance(owner.rule, LoopRule)
    ]
    kinds = {names.of(site): str(rule.kinds[loop]) for site, rule, loop in loops}
    for op in (op for op in kinds if op in computes):  # Only loads and stores show a scan.
        if any(c.name == name and c.kind == Kind.SCAN for c in classes_of(computes[op])):
            kinds[op] = str(Kind.SCAN)
    if any(rule.reduces[n] and kinds[names.of(site)] != Kind.SCAN for site, rule, n in loops):
        kind = Kind.REDUCTION
    elif Kind.SEQUENTIAL in kinds.values():
        kind = Kind.SEQUENTIAL
    elif Kind.SCAN in kinds.values():
        kind = Kind.SCAN
    else:
        stands_in = not loops or graph.exact.find(members[0]) in names.broadcast
        kind = Kind.BROADCAST if extent == 1 and stands_in else Kind.PARALLEL
    return {
        "name": name,
        "members": _axes(names, name),
        "extent": extent,
        "kind": str(kind),
        "ops": kinds,
    }


def _self_mapping(names: Names, found: SelfMapping) -> dict[str, Any]:
    site = found.loop.owner
    assert isinstance(site, Site)
    return {
        "op": names.of(site),
        "results": list(map(names.of, site.outputs)),
        "axis": names.member(found.axis),
        "class": names.class_of(found.axis),
        "recomputed_as": names.class_of(found.loop),
        "copy": names.of(found.copy),
    }


def _tensor(names: Names, node: ArrayNode, site: Site | None) -> dict[str, Any]:
    inputs = [node.original] if node.original else site.inputs if site else []
    return {
        "name": names.of(node),
        "type": str(node.value.type),
        "classes": names.classes_of(node),
        "op": "recomputed" if node.original else site and names.of(site),
        "inputs": [names.of(source) for source in dict.fromkeys(inputs) if source is not node],
    }


def _op(names: Names, site: Site, compute: ComputeOp | None) -> dict[str, Any]:
    kinds = kinds_of(names, site)
    reasons = {name: _OBSTACLES.get(kind) for name, kind in kinds.items()}
    if compute is not None:
        kinds |= {found.name: found.kind for found in classes_of(compute) if found.name in kinds}
        reasons |= dict.fromkeys(compute.dim_names)
        for loop in loops_in(compute):
            if (name := loop_name(loop)) in kinds:
                reason = why_not_lift(compute, loop)
                reasons[name] = reason and reason.partition(": ")[2]
    return {
        "name": names.of(site),
        "op": op_name(site.op),
        "place": place_of(site.op),
        "results": list(map(names.of, site.outputs)),
        "classes": [
            {"name": name, "kind": str(kind), "spread": not reasons[name], "reason": reasons[name]}
            for name, kind in kinds.items()
        ],
    }

"""A graph in Graphviz's language."""

from collections import defaultdict
from collections.abc import Iterator

from backbeat.cli.output import one_line
from backbeat.cli.pictures import caption, group_ids
from backbeat.rules.graph import Graph
from backbeat.rules.outline import Entry, outline


def picture(dag_id: str, graph: Graph) -> str:
    settings = [f"graph [label={_quoted(dag_id)} labelloc=t rankdir=LR]", "node [shape=box style=rounded]"]
    body = (f"\t{line}" for line in (*settings, *_nodes(graph), *_edges(graph)))
    return "\n".join([f"digraph {_quoted(dag_id)} {{", *body, "}"])


def _nodes(graph: Graph) -> Iterator[str]:
    members: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in outline(graph, group_ids(graph)):
        members[entry.parent_id].append(entry)

    def within(group_id: str | None) -> Iterator[str]:
        for entry in members[group_id]:
            label = f"label={_quoted(caption(graph, entry))}"
            if entry.is_group:
                yield f"subgraph {_quoted(f'cluster_{entry.id}')} {{"
                yield from (f"\t{line}" for line in (label, *within(entry.id)))
                yield "}"
            else:
                yield f"{_quoted(entry.id)} [{label}]"

    return within(None)


def _edges(graph: Graph) -> Iterator[str]:
    labels = {(each.upstream, each.downstream): f" [label={_quoted(each.label)}]" for each in graph.labels}
    for task in graph.tasks:
        for parent in task.upstream:
            yield f"{_quoted(parent)} -> {_quoted(task.task_id)}{labels.get((parent, task.task_id), '')}"


def _quoted(text: str) -> str:
    return '"' + one_line(text).replace("\\", "\\\\").replace('"', '\\"') + '"'

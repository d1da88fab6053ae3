"""A DAG's graph as text, SVG or DOT, with every group open."""

from backbeat.cli.output import one_line
from backbeat.rules.graph import Graph
from backbeat.rules.outline import Entry


def group_ids(graph: Graph) -> set[str]:
    return {group.group_id for group in graph.groups}


def caption(graph: Graph, entry: Entry) -> str:
    """Brackets mark a mapped task, as in Airflow."""
    is_mapped = not entry.is_group and graph.by_id[entry.id].expansion is not None
    return one_line(entry.label) + (" [ ]" if is_mapped else "")

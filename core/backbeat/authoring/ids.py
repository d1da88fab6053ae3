"""The ids of one DAG's tasks and groups, which share one namespace."""

from backbeat.authoring.exceptions import DuplicateTaskIdFound


class Ids:
    def __init__(self, dag_id: str) -> None:
        self._dag_id = dag_id
        self._taken: set[str] = set()
        self._highest_suffix: dict[str, int] = {}

    def claim(self, node_id: str) -> None:
        if node_id in self._taken:
            raise DuplicateTaskIdFound(f"DAG {self._dag_id!r} already has a task or group with the id {node_id!r}.")
        self._taken.add(node_id)
        stem, suffix = _split(node_id)
        if suffix > self._highest_suffix.get(stem, 0):
            self._highest_suffix[stem] = suffix

    def unused(self, node_id: str) -> str:
        """The id itself if it is free, and otherwise its stem with the highest suffix so far plus one."""
        if node_id not in self._taken:
            return node_id
        stem, _ = _split(node_id)
        return f"{stem}__{self._highest_suffix.get(stem, 0) + 1}"


def _split(node_id: str) -> tuple[str, int]:
    stem, separator, suffix = node_id.rpartition("__")
    return (stem, int(suffix)) if separator and suffix.isdecimal() else (node_id, 0)

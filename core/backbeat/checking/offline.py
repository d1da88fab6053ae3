"""What a DAG file sees of an installation while it is checked: an empty one, of its own."""

from typing import Any, NoReturn

from backbeat.errors import BackbeatError


class EmptyRuntime:
    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        self.missing_variables: list[str] = []

    def get_variable(self, key: str) -> str | None:
        if key not in self._variables:
            self.missing_variables.append(key)
        return self._variables.get(key)

    def set_variable(self, key: str, value: str, _description: str | None) -> None:
        self._variables[key] = value

    def delete_variable(self, key: str) -> bool:
        return self._variables.pop(key, None) is not None

    def __getattr__(self, name: str) -> Any:
        """The rest of `Runtime`: every search finds nothing, and every change is refused."""

        def refuse(*_: object) -> NoReturn:
            raise BackbeatError(f"The file calls {name} at its top level, so it would do that at every parse.")

        for prefix, nothing in (("find_", []), ("count_", 0), ("get_", None), ("mask", None)):
            if name.startswith(prefix):
                return lambda *_: nothing
        return refuse

"""Rendering templated fields: Jinja in strings, template files, and references to other tasks' outputs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from backbeat.authoring.references import SCALARS, Reference

if TYPE_CHECKING:
    import jinja2

    from backbeat.authoring.context import Context
    from backbeat.authoring.dag import DAG


class LiteralValue(Reference):
    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Context) -> Any:
        return self.value


def literal(value: Any) -> Any:
    """Keep a value in a templated field from being rendered, or taken for the name of a template file."""
    return LiteralValue(value)


def has_template_syntax(text: str) -> bool:
    return "{" in text and ("{{" in text or "{%" in text or "{#" in text)


class Templater:
    """An object with templated fields: an operator or a notifier."""

    template_fields: Collection[str] = ()
    template_ext: Sequence[str] = ()
    """A string that ends in one of these names a template file, beside the DAG file or on its search path."""
    render_template_as_native_obj: bool | None = None
    """None leaves it to the DAG."""
    pulled_arguments: Collection[object] = ()
    """The mapped arguments that are data from XComs, and so neither templates nor the names of template files."""

    def get_dag(self) -> DAG | None:
        return None

    def get_template_env(self, dag: DAG | None = None) -> jinja2.Environment:
        if dag := dag or self.get_dag():
            return dag.get_template_env(native=self.render_template_as_native_obj)
        from backbeat.authoring import jinja

        return jinja.environment(None, native=False)

    def prepare_template(self) -> None:
        """Called once template files have been read into their fields, before anything is rendered."""

    def resolve_template_files(self) -> None:
        if self.template_ext:
            for name in self.template_fields:
                value = getattr(self, name, None)
                if any(value is pulled for pulled in self.pulled_arguments):
                    continue
                if isinstance(value, list):
                    setattr(self, name, [self._source_of(item) for item in value])
                elif self._names_a_file(value):
                    setattr(self, name, self._source_of(value))
        self.prepare_template()

    def render_template_fields(self, context: Context, jinja_env: jinja2.Environment | None = None) -> None:
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def render_template(
        self,
        content: Any,
        context: Context,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """`content` with its templates rendered at any depth, but for the objects whose ids are in `seen_oids`."""
        seen = set() if seen_oids is None else seen_oids
        if type(content) in SCALARS or id(content) in seen:
            return content
        if isinstance(content, str):
            return self._render_text(content, context, jinja_env)
        if isinstance(content, Reference):
            return content.resolve(context)
        if isinstance(content, dict):
            return {key: self.render_template(item, context, jinja_env, seen) for key, item in content.items()}
        if isinstance(content, (list, tuple, set)):
            return _like(content, [self.render_template(item, context, jinja_env, seen) for item in content])
        if isinstance(content, PurePath) and has_template_syntax(str(content)):
            return type(content)(self._render_text(str(content), context, jinja_env))
        self._render_nested_template_fields(content, context, jinja_env, seen)
        return content

    # Providers call and override the next two, so they keep Airflow's names and arguments.

    def _render_nested_template_fields(
        self, content: Any, context: Context, jinja_env: jinja2.Environment | None, seen_oids: set[int]
    ) -> None:
        if id(content) not in seen_oids and not isinstance(content, type):
            seen_oids.add(id(content))
            fields = getattr(content, "template_fields", ())
            self._do_render_template_fields(content, fields, context, jinja_env, seen_oids)

    def _do_render_template_fields(
        self,
        parent: Any,
        template_fields: Iterable[str],
        context: Context,
        jinja_env: jinja2.Environment | None,
        seen_oids: set[int],
    ) -> None:
        for name in template_fields:
            value = getattr(parent, name)
            if value is None or (type(value) in (str, list, tuple, dict) and not value):
                continue
            try:
                if callable(value):
                    rendered = value(context=context, jinja_env=jinja_env or self.get_template_env(context.get("dag")))
                else:
                    rendered = self.render_template(value, context, jinja_env, seen_oids)
            except Exception as error:
                error.add_note(f"This happened while rendering the field {name!r}.")
                raise
            if rendered is not value:
                setattr(parent, name, rendered)

    def _names_a_file(self, value: object) -> bool:
        return isinstance(value, str) and value.endswith(tuple(self.template_ext))

    def _source_of(self, value: Any) -> Any:
        """A missing file is left for rendering to report."""
        if not self._names_a_file(value):
            return value
        import jinja2

        env = self.get_template_env()
        try:
            return env.loader.get_source(env, value)[0] if env.loader else value
        except jinja2.TemplateNotFound:
            return value

    def _render_text(self, text: str, context: Context, env: jinja2.Environment | None) -> Any:
        dag = self.get_dag() or context.get("dag")
        is_file = self._names_a_file(text)
        if not is_file and env is None and self._is_plain(text, dag):
            return text.removesuffix("\n")
        from backbeat.authoring import jinja

        env = env or self.get_template_env(dag)
        return jinja.render(env.get_template(text) if is_file else jinja.compile_text(env, text), context)

    def _is_plain(self, text: str, dag: DAG | None) -> bool:
        """Whether Jinja would do no more than drop a final newline. It also rewrites other line endings."""
        if has_template_syntax(text) or "\r" in text or self.render_template_as_native_obj:
            return False
        if type(self).get_template_env is not Templater.get_template_env:
            return False
        return dag is None or not (dag.render_template_as_native_obj or dag.jinja_environment_kwargs)


def _like(original: list[Any] | tuple[Any, ...] | set[Any], items: list[Any]) -> Any:
    if isinstance(original, list):
        return items
    if isinstance(original, set):
        return set(items)
    return getattr(type(original), "_make", tuple)(items)

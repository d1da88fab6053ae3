"""Values as people read them. Whatever returns `Markup` has escaped the text that it was given."""

import inspect
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

import msgspec
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer
from pygments.lexers.special import TextLexer

from backbeat.engine.assets import keys_of
from backbeat.rules import timetables
from backbeat.rules.dag import DagSpec
from backbeat.rules.schedule import Never
from backbeat_web.pages.states import shares

Style = Literal["full", "ago", "day", "clock"]

ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?\+00:00"

_MAX_HIGHLIGHTED = 100_000
_STATE_NAMES = {"none": "no status"}
_NOTHING = Markup('<span class="faint">&ndash;</span>')
_SENTENCE_PARTS = re.compile(rf"`([^`]+)`|\b({ISO_TIME})")

# Raw HTML stays text, links to scripts are refused, and no image is fetched.
_markdown = MarkdownIt("js-default").disable("image")


def moment(value: datetime | None, style: Style = "full") -> Markup:
    """A script rewrites it in the viewer's zone."""
    if value is None:
        return _NOTHING
    iso = value.astimezone(UTC).isoformat(timespec="milliseconds")
    return Markup(f'<time datetime="{iso}" data-style="{style}">{iso[:10]} {iso[11:19]} UTC</time>')


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{1 if 0 < seconds < 0.01 else 0}f} ms"
    if seconds < 60:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(int(seconds), 60)
    text = f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
    return text.partition(" 0 ")[0]


def elapsed(timed: Any) -> Markup:
    """Of anything that has a `start_date` and an `end_date`. Until it has ended, a script keeps it counting."""
    if timed is None or timed.start_date is None:
        return _NOTHING
    if timed.end_date is None:
        return Markup(f'<time datetime="{timed.start_date.isoformat()}" data-style="since"></time>')
    return escape(duration(max((timed.end_date - timed.start_date).total_seconds(), 0)))


def state_name(state: str) -> str:
    return _STATE_NAMES.get(state) or state.replace("_", " ")


def tally(counts: Mapping[str, int]) -> str:
    """One instance's state, or how many of several are in each."""
    if sum(counts.values()) == 1:
        return state_name(*counts)
    return ", ".join(f"{share.amount:,} {state_name(share.state)}" for share in shares(counts))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def schedule(spec: DagSpec) -> str:
    """Empty for a DAG that only runs when it is triggered."""
    assets = sorted(key.partition(":")[2] for key in keys_of(spec.assets))
    timed = [] if isinstance(spec.schedule, Never) else [timetables.summary(spec.schedule)]
    return ", ".join(timed + assets)


def sentence(text: str) -> Markup:
    """One of the engine's messages, with its commands set as code and its times in the viewer's zone."""

    def marked(match: re.Match[str]) -> str:
        if match[1]:
            return f"<code>{match[1]}</code>"
        try:
            return moment(datetime.fromisoformat(match[2]))
        except ValueError:
            return match[2]

    return Markup(_SENTENCE_PARTS.sub(marked, str(escape(text))))


def pretty_json(text: str) -> str:
    """Only the spacing changes. Python's NaN and Infinity are not JSON, so a text with them is left as it is."""
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def as_text(json_text: str) -> str:
    """A string without its quotes and escapes, so that SQL or a script reads as it ran."""
    return msgspec.json.decode(json_text, type=str) if json_text.startswith('"') else pretty_json(json_text)


@lru_cache(maxsize=64)
def markdown(text: str) -> Markup:
    return Markup(_markdown.render(inspect.cleandoc(text)))


@lru_cache(maxsize=64)
def highlighted(source: str) -> Markup:
    """Each line has the id `line-N`."""
    lexer = (PythonLexer if len(source) <= _MAX_HIGHLIGHTED else TextLexer)(stripnl=False)
    return Markup(pygments.highlight(source, lexer, HtmlFormatter(linespans="line", cssclass="source")))

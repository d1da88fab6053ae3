"""The manual says nothing that the product does not do."""

import ast
import contextlib
import re

import pytest

from backbeat.settings import PREFIX, Settings
from tests.docs.commands import commands_in, mistake
from tests.docs.pages import PAGES, Block, Page
from tests.docs.reader import Reader, follow
from tests.support.programs import ROOT

LANGUAGES = {"sh", "python", "text", "yaml", "ini", "json", "sql", "mermaid"}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.full
@each([page for page in PAGES if any(block.runs for block in page.blocks)])
def test_the_examples_work(page, tmp_path):
    follow(page, tmp_path)


@each(PAGES)
def test_a_block_that_is_not_run_says_why(page):
    for block in page.blocks:
        assert block.language in LANGUAGES, block.place
        assert block.argument or block.marker in (None, "dag", "output"), block.place


@each(PAGES)
def test_commands_are_ones_that_the_parser_takes(page):
    shell = [(block.text, True) for block in page.blocks if block.language == "sh"]
    prose = [(code, False) for code in page.inline_code]
    found = [(words, mistake(words, whole=whole)) for text, whole in shell + prose for words in commands_in(text)]
    assert [(" ".join(words), problem) for words, problem in found if problem] == []


@each(PAGES)
def test_python_that_is_not_run_is_still_python(page):
    for block in page.blocks:
        if block.language == "python":
            ast.parse(block.text, block.place)


@each(PAGES)
def test_settings_that_are_named_exist(page):
    assert {name.lower() for name in re.findall(rf"\b{PREFIX}([A-Z_]+)", page.text)} <= {*Settings.__struct_fields__}


@each(PAGES)
def test_relative_links_lead_somewhere(page):
    for link in page.relative_links:
        name, _, anchor = link.partition("#")
        target = (page.path.parent / name).resolve() if name else page.path
        assert target.exists(), link
        assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_lists_every_page():
    readme = Page(ROOT / "README.md")
    listed = {link.partition("#")[0] for link in readme.relative_links}
    assert {page.name for page in PAGES} - listed == {readme.name}


@pytest.mark.parametrize(
    ("shell", "problem"),
    [
        ("backbeat dags lsit", "No such command"),
        ("A=1 .venv/bin/backbeat dags list \\\n --colour | head", "No such option"),
        ("docker compose exec -T scheduler backbeat dags trigger  # which?", "Missing: dag_id"),
        ('echo "$(backbeat version now)"', "Too many arguments: now"),
    ],
)
def test_a_wrong_command_is_noticed(shell, problem):
    [words] = commands_in(shell)
    assert problem in mistake(words, whole=True)


@pytest.mark.parametrize(
    ("language", "marker", "text"),
    [("sh", None, "false | cat\ntrue"), ("python", None, "1 / 0"), ("text", "output", "two ... one")],
)
def test_an_example_that_does_not_work_is_noticed(language, marker, text, tmp_path):
    reader = Reader(tmp_path, contextlib.ExitStack())
    reader.do(Block("here", "sh", "echo one two", None, None))

    with pytest.raises(AssertionError):
        reader.do(Block("here", language, text, marker, None))

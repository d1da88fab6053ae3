import pytest

from backbeat.scanning import scan

FILES = {"etl.py", "latest.py", "tests/a.py", "team/etl.py", "team/old/a.py", "größe.py"}


def ignored(folder, rules, *, syntax, where="."):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / where / ".airflowignore").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    return FILES - scan(folder, syntax=syntax)[0].keys()


@pytest.mark.parametrize(
    ("rules", "where", "expected"),
    [
        ("^tests$", ".", {"tests/a.py"}),
        ("tests/", ".", {"tests/a.py"}),
        ("test  # anywhere in the path", ".", {"tests/a.py", "latest.py"}),
        ("^team/old", "team", {"team/old/a.py"}),
        ("etl", "team", {"team/etl.py"}),
        ("**/old/*.py", ".", {"team/old/a.py"}),
    ],
)
def test_a_regexp_is_searched_for_in_the_path_from_the_dag_folder(tmp_path, rules, where, expected):
    assert ignored(tmp_path, rules, syntax="regexp", where=where) == expected


@pytest.mark.parametrize(
    ("rules", "where", "expected"),
    [
        ("test*", ".", {"tests/a.py"}),
        ("/etl.py", "team", {"team/etl.py"}),
        ("team/*\n!team/etl.py", ".", {"team/old/a.py"}),
        ("!\nold\\\netl.py", ".", {"etl.py", "team/etl.py"}),
    ],
)
def test_a_glob_is_read_as_git_reads_it(tmp_path, rules, where, expected):
    assert ignored(tmp_path, rules, syntax="glob", where=where) == expected


def test_a_deeper_file_can_take_back_a_glob(tmp_path):
    (tmp_path / ".airflowignore").write_text("etl.py")
    assert ignored(tmp_path, "!etl.py", syntax="glob", where="team") == {"etl.py"}


@pytest.mark.parametrize("syntax", ["regexp", "glob"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, syntax):
    assert ignored(tmp_path, "\ufeffold \r\n\r\ngröße.py", syntax=syntax) == {"team/old/a.py", "größe.py"}

"""`backbeat variables`, `connections` and `pools`, and their files."""

import json
import stat

import pytest

from backbeat.engine.vault import VariableRecord
from backbeat.rules.records import ConnectionRecord

WAREHOUSE = ConnectionRecord("wh", "postgres", None, "db", "0123", "p@ss #1", "sales", 5432, '{"sslmode": "require"}')
WAREHOUSE_URI = "postgres://0123:p%40ss%20%231@db:5432/sales?sslmode=require"
WAREHOUSE_JSON = (
    '{"conn_type": "postgres", "description": null, "login": "0123", "password": "p@ss #1", "host": "db", '
    '"port": 5432, "schema": "sales", "extra": "{\\"sslmode\\": \\"require\\"}"}'
)
WAREHOUSE_YAML = """
wh:
  conn_type: postgres
  description:
  host: db
  login: 0123
  password: "p@ss #1"
  schema: sales
  port: 5432
  extra_dejson: {sslmode: require}
"""


@pytest.fixture
def cli(idle_cli):
    return idle_cli


@pytest.fixture
def vault(idle):
    empty(idle.client.vault)
    return idle.client.vault


def empty(vault):
    for variable in vault.variables():
        vault.delete_variable(variable.key)
    for connection in vault.connections():
        vault.delete_connection(connection.conn_id)


def values(vault):
    return {each.key: each.value for each in vault.variables()}


def saved(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def test_a_variable_is_set_read_and_deleted(cli, vault):
    cli("variables set offset -5 --description hours")
    cli("variables set offset -6")
    assert cli.rows("variables list") == [{"key": "offset"}]
    assert cli.rows("variables list --show-values") == [{"key": "offset", "val": "-6", "description": "hours"}]
    assert cli("variables get offset", env={"AIRFLOW_VAR_OFFSET": "1"}).stdout == "1\n"
    assert "Did you mean 'offset'?" in cli.refusal("variables get ofset")
    assert "No such option" in cli.refusal("variables set offset -server")
    cli("variables delete offset")
    assert cli("variables get offset --default 0").stdout == "0\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.json", '\ufeff{"city": "Zürich", "release": "1.10", "none": "", "rows": [1]}\r\n'),
        ("v.JSON", '{"city": "Zürich", "release": "1.10", "none": "", "rows": [1]}'.encode("utf-16")),
        ("v.json", '{"city": {"value": "Zürich", "description": "x"}, "release": "1.10", "none": "", "rows": [1]}'),
        ("v.yml", "# Ours\ncity: Zürich\nrelease: 1.10\nnone:\nrows:\n  - 1\n"),
        (".env", '\ufeffexport city = "Zürich"\r\n\r\nrelease=1.10 # pinned\r\nnone=\r\nrows="[\\n  1\\n]"'),
        (
            ".env.local",
            "UID=5\nAIRFLOW_VAR_CITY=Zürich\nAIRFLOW_VAR_RELEASE=1.10\nAIRFLOW_VAR_NONE=\nAIRFLOW_VAR_ROWS='[\n  1\n]'",
        ),
    ],
)
def test_variables_are_the_same_however_the_file_was_saved(cli, vault, tmp_path, name, text):
    cli("variables import", saved(tmp_path, name, text))
    assert values(vault) == {"city": "Zürich", "release": "1.10", "none": "", "rows": "[\n  1\n]"}


def test_a_key_that_is_stored_already_can_be_kept_or_stop_the_import(cli, vault):
    cli("variables set old 1")
    file = '{"old": 2, "new": 3}'
    assert "'old'" in cli.refusal("variables import - -a fail", stdin=file)
    assert values(vault) == {"old": "1"}
    cli("variables import - -a skip", stdin=file)
    assert values(vault) == {"old": "1", "new": "3"}


@pytest.mark.parametrize("name", ["v.json", "v.yaml"])
def test_exported_variables_come_back_to_the_letter(cli, vault, tmp_path, name):
    texts = [
        "1.10",
        "12",
        "no",
        "null",
        "NaN",
        '"quoted"',
        '{"a":1}',
        '{\n  "a": 1\n}',
        '{\n  "value": 1\n}',
        "é\n#",
        "",
    ]
    variables = [VariableRecord(f"k{n:02}", text) for n, text in enumerate(texts)] + [VariableRecord("z", "007", "why")]
    vault.set_variables(variables)
    cli("variables export", tmp_path / name)
    empty(vault)
    cli("variables import", tmp_path / name)
    assert vault.variables() == variables
    assert json.loads(cli("variables export - --no-descriptions").stdout)["z"] == "007"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", f'{{"wh": {WAREHOUSE_JSON}}}'),
        ("c.json", f'{{"wh": ["{WAREHOUSE_URI}"]}}'),
        ("c.yaml", WAREHOUSE_YAML),
        ("c.yaml", f"wh:\n  uri: {WAREHOUSE_URI}\n"),
        ("c.env", f"wh={WAREHOUSE_URI}\n"),
        ("c.env", f"wh={WAREHOUSE_JSON}\n"),
        (".env", f"AIRFLOW_UID=5\nexport AIRFLOW_CONN_WH='{WAREHOUSE_JSON}'\n"),
    ],
)
def test_a_connection_is_the_same_in_each_of_airflows_forms(cli, vault, tmp_path, name, text):
    cli("connections import", saved(tmp_path, name, text))
    assert vault.connections() == [WAREHOUSE]


@pytest.mark.parametrize("target", ["c.json", "c.yaml", "c.env", "c.env --serialization-format json"])
def test_exported_connections_come_back_and_only_their_owner_can_read_the_file(cli, vault, tmp_path, target):
    name, *options = target.split()
    file = saved(tmp_path, name, "")
    file.chmod(0o644)
    vault.set_connections([WAREHOUSE])
    cli("connections export", file, *options)
    empty(vault)
    cli("connections import", file)
    assert vault.connections() == [WAREHOUSE]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [file]


def test_an_export_that_cannot_be_written_leaves_the_old_file(cli, vault, tmp_path):
    cli("variables set poem", "two\nlines")
    file = saved(tmp_path, "v.env", "old=1")
    assert "'poem' cannot be written" in cli.refusal("variables export", file)
    assert file.read_text() == "old=1"


def test_a_connection_that_a_uri_would_change_is_not_exported_as_one(cli, vault):
    vault.set_connections([ConnectionRecord("erp", "jdbc", host="jdbc:postgresql://db:5432/erp", login="me")])
    assert "'erp' cannot be written as a URI" in cli.refusal("connections export - --file-format env")
    assert "db:5432/erp" in cli("connections export - --file-format env --serialization-format json").stdout


def test_an_object_that_is_taken_for_a_value_and_its_description_is_named(cli, vault):
    file = '{"limit": {"value": 1, "description": "rows"}, "plain": 2}'
    assert "'limit'" in cli("variables import -", stdin=file).stderr
    assert values(vault) == {"limit": "1", "plain": "2"}


def test_a_connection_is_replaced_only_when_asked_and_listed_without_secrets(cli, vault):
    cli("connections add wh --conn-uri", WAREHOUSE_URI)
    assert "--overwrite" in cli.refusal("connections add wh --conn-type http")
    assert "left alone: 'wh'" in cli("connections import -", stdin='{"wh": "http://other"}').stderr
    assert cli.rows("connections get wh")[0]["password"] == "p@ss #1"
    assert "ss" not in cli("connections list -o json").stdout
    assert "%231" not in cli("connections list --show-values --hide-sensitive").stdout

    cli("connections add wh --conn-type http --conn-port 81 --overwrite")
    assert vault.connections() == [ConnectionRecord("wh", "http", port=81)]
    cli("connections delete wh")
    assert "no Connection 'wh'" in cli.refusal("connections get wh")


@pytest.mark.parametrize(
    ("kind", "name", "text", "complaint"),
    [
        ("variables", "v.json", '{"good": 1,\n "bad": "hush",}', "Line 2"),
        ("variables", "v.json", '{"good": 1, "good": "hush"}', "'good' more than once"),
        ("variables", "v.json", '{"good": 1, "": "hush"}', "The name ''"),
        ("variables", "v.json", '{"good": 1, "bad": "hush\\ud800"}', "'bad'"),
        ("variables", "v.json", '["good"]', "mapping from names"),
        ("variables", "v.json", "[" * 100_000, "nested too deeply"),
        ("variables", "v.yaml", "good: 1\ngood: hush", "'good' more than once"),
        ("variables", "v.yaml", "good: 1\nbad: [hush", "Line 2"),
        ("variables", "v.yaml", "good: 1\nbad: [!!int hush]", "YAML"),
        ("variables", "v.yaml", "good: 1\nbad: *hush", "Line 2"),
        ("variables", "v.env", "good=1\n\nhush", "Line 3"),
        ("variables", "v.env", "good=hush ü".encode("latin-1"), "not UTF-8"),
        ("variables", "v.txt", "good=1", "--file-format"),
        ("connections", "c.env", "good=http://a\nbad=http://me:hush/@b:x\nworse=hush", "'bad'"),
        (
            "connections",
            "c.yaml",
            "good: http://a\nbad: {pasword: hush}",
            "'bad' cannot be used: it has no field 'pasword'",
        ),
        ("pools", "p.json", '{"good": {"slots": 1}, "bad": {"slots": "many"}}', "'bad'"),
        ("pools", "p.json", '{"good": {"slots": 1}, "bad": {"slots": -2}}', "'bad'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_entry_is_named_and_nothing_is_imported(idle, cli, vault, tmp_path, kind, name, text, complaint):
    message = cli.refusal(f"{kind} import", saved(tmp_path, name, text))
    assert complaint in message
    assert "hush" not in message
    assert vault.variables() + vault.connections() == []
    assert "good" not in [pool.name for pool in idle.client.pools()]


def test_pools_are_set_exported_deleted_and_imported(cli, tmp_path):
    cli("pools set warehouse 3 'three at a time' --include-deferred")
    [pool] = cli.rows("pools get warehouse")
    assert (pool["slots"], pool["description"]) == (3, "three at a time")
    cli("pools export", tmp_path / "pools.json")
    assert "no limit" in cli("pools set warehouse -1").stdout
    cli("pools delete warehouse")
    assert "warehouse" not in cli("pools list").stdout
    cli("pools import", tmp_path / "pools.json")
    assert cli.rows("pools get warehouse") == [pool]

from backbeat.rules.records import ConnectionRecord
from tests.surroundings.outcomes import result, states


def test_a_stored_variable_reaches_tasks_templates_and_the_top_of_a_file(cluster):
    cluster.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import Variable

        with DAG("sets_variables", schedule=None):
            @task
            def store():
                Variable.set("tables", ["orders", "people"], serialize_json=True)
                Variable.set("short_lived", 1)
                assert Variable.setdefault("short_lived", 2) == "1"
                assert [Variable.delete("short_lived") for _ in range(2)] == [1, 0]
            store()
    """)
    run = cluster.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import Variable

        with DAG("reads_variables", schedule=None):
            for table in Variable.get("tables", deserialize_json=True):
                task(task_id=table)(lambda text: text)("{{ var.json.tables[1] }} {{ var.value.get('short_lived', 0) }}")
            task(task_id="missing")(lambda text: text)("{{ var.value.short_lived }}")
    """)
    assert states(run) == {"orders": "success", "people": "success", "missing": "failed"}
    assert result(run, "orders") == "people 0"
    assert "Variable short_lived does not exist." in run.log("missing")


def test_a_stored_connection_reaches_hooks_and_its_password_is_masked(cluster):
    cluster.client.set_connection(ConnectionRecord("stored", "postgres", host="db", password="stored-pass"))
    run = cluster.run("""
        from airflow.sdk import DAG, BaseHook, task

        with DAG("reads_connection"):
            task(task_id="show")(lambda: print(BaseHook.get_connection("stored").get_uri()))()
    """)
    assert "postgres://:***@db" in run.log("show")


def test_the_backend_comes_before_the_environment_and_both_serve_connections(configured):
    run = configured.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.hooks.base import BaseHook

        with DAG("looks_up", schedule=None):
            @task
            def look(rendered):
                shop = BaseHook.get_connection("shop")
                return [rendered, shop.extra_dejson, len(shop.password), BaseHook.get_connection("api").port]
            look("{{ var.value.in_vault_too }}, {{ var.json.regions.first }}, {{ conn.bastion.host }}")
    """)
    assert result(run, "look") == ["from the vault, north, bastion", {"sslmode": "require"}, 9, 80]


def test_secrets_stay_out_of_logs_errors_and_rendered_fields(configured):
    run = configured.run("""
        from airflow import DAG
        from airflow.decorators import task
        from airflow.hooks.base import BaseHook
        from airflow.models import Variable
        from airflow.operators.bash import BashOperator
        from airflow.utils.log.secrets_masker import mask_secret

        TOKEN = Variable.get("api_token")

        with DAG("spills", schedule=None):
            BashOperator(task_id="shell", bash_command="echo key={{ conn.api.extra_dejson.api_key }}; echo done")

            @task
            def python():
                mask_secret("made-up")
                shop = BaseHook.get_connection("shop")
                print(TOKEN, "made-up", shop.get_uri())
                raise ValueError(shop.password)
            python()
    """)
    assert "key=***" in run.log("shell")
    assert run.tries("shell")[0].rendered["bash_command"] == '"echo key=***; echo done"'
    assert "*** *** postgres://reader:***@db:5432/shop" in run.log("python")
    assert [task.error for task in run.tasks() if task.error] == ["ValueError: ***"]
    assert not any(secret in run.log("shell") + run.log("python") for secret in ("key-67890", "ss-word", "token-12345"))


def test_a_secret_is_masked_before_an_error_is_joined_into_a_line_or_a_field_is_cut_short(cluster):
    cluster.client.set_variable("signing_private_key", "first-half\nsecond-half" + "x" * 300)
    run = cluster.run("""
        from airflow.sdk import DAG, task

        with DAG("spills_a_long_key"):
            @task
            def sign(text):
                raise ValueError(text.lstrip("."))
            sign("." * 4000 + "{{ var.value.signing_private_key }}")
    """)
    assert run.tasks()[0].error == "ValueError: ***"
    assert "half" not in run.tries("sign")[0].rendered["op_args"]


def test_a_plugins_macros_and_modules_and_airflows_settings_are_there(configured):
    run = configured.run("""
        from airflow import DAG
        from airflow.configuration import conf
        from airflow.decorators import task
        from vault import Vault

        with DAG("uses_plugins", schedule=None):
            task(task_id="say")(lambda text: [text, Vault.__name__, conf.get("core", "dags_folder")])(
                "{{ macros.words.shout('hi') }}"
            )
    """)
    assert result(run, "say") == ["HI", "Vault", str(configured.dags_folder)]

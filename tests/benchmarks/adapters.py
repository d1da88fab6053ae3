"""How each peer is configured, started, given a run and checked."""

import base64
import os
import secrets
import subprocess
from pathlib import Path

from apps import shapes
from lab import HERE, HOST, ensure_venv, http

APPS = HERE / "apps"


class Peer:
    lock: str  # locks/LOCK.txt
    package: str  # the distribution whose version is reported
    poll: float  # seconds; --poll overrides it
    list_command: tuple
    done_tasks: str  # SQL after "select count(*) from"
    done_runs: str

    def __init__(self, lab, poll=None):
        self.lab, self.poll, self.venv = lab, poll or self.poll, self.install()
        ask = f"import importlib.metadata as m; print(m.version({self.package!r}))"
        self.version = lab.call(self.venv / "bin/python", "-c", ask).strip()
        lab.env.update(PATH=f"{self.venv / 'bin'}:{lab.env['PATH']}", PYTHONPATH=str(APPS), PEERS_POLL=str(self.poll))

    def install(self):
        return ensure_venv(self.lock)

    def prepare(self):
        """Start the stores, write the configuration, migrate. Not timed."""

    def start(self):
        """Start the peer's processes and return once it accepts runs."""

    def submit(self, shape):
        """Submit one run without waiting for it."""

    def recorded(self):
        """How many runs and tasks the peer itself has recorded as successful."""
        return self.lab.count(self.done_runs), self.lab.count(self.done_tasks)


class Piped(Peer):
    """A peer driven through its Python client, which answers each line with one line."""

    def open_client(self, *argv):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.client = self.lab.spawn("client", *argv, **pipes)

    def ask(self, line):
        print(line, file=self.client.stdin)
        if not (reply := self.client.stdout.readline()):
            raise RuntimeError(self.lab.log("client").read_text()[-3000:])
        return reply

    def submit(self, shape):
        self.ask(shape)


def write_dags(folder):
    folder.mkdir(parents=True)
    for shape in shapes.NAMES:
        (folder / f"{shape}.py").write_text(f"from airflow_app import build\n\ndag = build({shape!r})\n")


class Backbeat(Piped):
    """Default settings, on the DAG files that Airflow gets. BACKBEAT_VENV names the venv (default .venv)."""

    package, poll = "backbeat", None
    list_command = ("backbeat", "dags", "list")

    def install(self):
        return Path(os.environ.get("BACKBEAT_VENV", ".venv")).absolute()

    def prepare(self):
        lab = self.lab
        write_dags(lab.dir / "dags")
        lab.env.update(
            BACKBEAT_HOME=str(lab.dir / "home"),
            BACKBEAT_DAGS_FOLDER=str(lab.dir / "dags"),
            BACKBEAT_DATABASE_URL=f"postgresql://{lab.postgres()}",
            BACKBEAT_BROKER_URL=f"{lab.redis()}/0",
        )
        lab.call("backbeat", "db", "migrate")

    def start(self):
        self.lab.spawn("scheduler", "backbeat", "scheduler")
        self.lab.spawn("worker", "backbeat", "worker", "--concurrency", shapes.SLOTS)
        self.lab.spawn("webserver", "backbeat", "webserver", "--port", self.lab.port())
        self.open_client("python", APPS / "backbeat_client.py")
        self.recorded()

    def recorded(self):
        return tuple(map(int, self.ask("recorded").split()))


class BareCelery(Piped):
    """The floor, not an orchestrator: a canvas with no database, no logs and no process per task."""

    lock, package, poll = "celery", "celery", None
    list_command = ("celery", "--version")
    recorded = None

    def prepare(self):
        self.lab.env["PEERS_REDIS"] = self.lab.redis()

    def start(self):
        flags = ("-c", shapes.SLOTS, "-E", "-l", "info", "--without-mingle", "--without-gossip")
        self.lab.spawn("worker", "celery", "-A", "celery_app", "worker", *flags)
        self.open_client("python", "-c", "import celery_app; celery_app.client()")
        self.lab.wait_log("worker", " ready.")


class Airflow(Peer):
    package, poll = "apache-airflow", 0.05
    list_command = ("airflow", "dags", "list")
    done_tasks = "task_instance where state = 'success'"
    done_runs = "dag_run where state = 'success'"

    def prepare(self):
        lab = self.lab
        self.port, database, redis = lab.port(), lab.postgres(), lab.redis()
        dags = lab.dir / "airflow" / "dags"
        write_dags(dags)
        settings = {
            "database.sql_alchemy_conn": f"postgresql+psycopg2://{database}",
            "core.executor": "CeleryExecutor",
            "core.load_examples": False,
            "core.dags_are_paused_at_creation": False,
            "core.hostname_callable": "socket.gethostname",
            "core.parallelism": 512,
            "core.max_active_tasks_per_dag": 512,
            "core.max_active_runs_per_dag": 512,
            "core.default_pool_task_slot_count": 512,
            "scheduler.scheduler_idle_sleep_time": self.poll,
            "scheduler.max_tis_per_query": 512,
            "scheduler.max_dagruns_per_loop_to_schedule": 100,
            "celery.broker_url": f"{redis}/0",
            "celery.result_backend": f"{redis}/1",
            "celery.worker_concurrency": shapes.SLOTS,
            "celery.worker_prefetch_multiplier": 4,
            "celery.sync_parallelism": 1,
            **self.settings(),
        }
        lab.env["AIRFLOW_HOME"] = str(dags.parent)
        lab.env.update({"AIRFLOW__" + k.upper().replace(".", "__"): str(v) for k, v in settings.items()})
        lab.call("airflow", "db", "migrate")

    def start_executor(self):
        lab = self.lab  # the log servers are skipped because they listen on every interface
        lab.spawn("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        lab.spawn("worker", "airflow", "celery", "worker", "--skip-serve-logs", "--without-mingle", "--without-gossip")
        lab.wait_log("worker", " ready.")
        lab.wait("DAGs", lambda: lab.count("serialized_dag") >= len(shapes.NAMES), every=0.25)


class Airflow3(Airflow):
    lock = "airflow3"

    def settings(self):
        return {
            "api.host": HOST,
            "api.port": self.port,
            "api.base_url": f"http://{HOST}:{self.port}",
            "api_auth.jwt_secret": secrets.token_hex(32),
            "core.execution_api_server_url": f"http://{HOST}:{self.port}/execution/",
            "core.simple_auth_manager_all_admins": True,
            "dag_processor.min_file_process_interval": 3600,
            # A finished task often keeps its slot for this long (default 5).
            "workers.min_heartbeat_interval": 1,
        }

    def start(self):
        self.lab.spawn("api", "airflow", "api-server")
        self.lab.spawn("dag-processor", "airflow", "dag-processor")
        self.start_executor()
        token = self.lab.wait("the API", lambda: http(self.port, "/auth/token"))["access_token"]
        self.headers = {"Authorization": f"Bearer {token}"}

    def submit(self, shape):
        http(self.port, f"/api/v2/dags/{shape}/dagRuns", {"logical_date": None}, self.headers)


class Airflow2(Airflow):
    lock = "airflow2"

    def settings(self):
        return {
            "webserver.web_server_host": HOST,
            "webserver.web_server_port": self.port,
            "webserver.base_url": f"http://{HOST}:{self.port}",
            "webserver.workers": 1,
            "api.auth_backends": "airflow.providers.fab.auth_manager.api.auth.backend.basic_auth",
            "scheduler.min_file_process_interval": 3600,
            "scheduler.schedule_after_task_execution": False,
        }

    def prepare(self):
        super().prepare()
        # Basic auth hashes the password on every request; keep that out of the figures.
        (self.lab.dir / "airflow" / "webserver_config.py").write_text(
            "AUTH_TYPE = 1\nFAB_PASSWORD_HASH_METHOD = 'pbkdf2:sha256:1'\n"
        )
        password = secrets.token_hex(8)
        user = ["-u", "peers", "-p", password, "-r", "Admin", "-f", "p", "-l", "p", "-e", "peers@example.invalid"]
        self.lab.call("airflow", "users", "create", *user)
        self.headers = {"Authorization": "Basic " + base64.b64encode(f"peers:{password}".encode()).decode()}

    def start(self):
        self.lab.spawn("webserver", "airflow", "webserver")
        self.start_executor()
        self.lab.wait("the API", lambda: http(self.port, "/health"))

    def submit(self, shape):
        http(self.port, f"/api/v1/dags/{shape}/dagRuns", {}, self.headers)


class Dbos(Piped):
    """Every task is a workflow, sent over a DBOS queue to a separate worker process."""

    lock, package, poll = "dbos", "dbos", 0.005
    workflow, queues = "queued", {"runs": 8, "tasks": shapes.SLOTS}
    done_tasks = "dbos.workflow_status where name = 'task' and status = 'SUCCESS' and executor_id = 'tasks'"
    done_runs = "dbos.workflow_status where name <> 'task' and status = 'SUCCESS'"

    def prepare(self):
        url = self.lab.env["PEERS_DB"] = f"postgresql://{self.lab.postgres()}"
        self.list_command = ("dbos", "workflow", "list", "-s", url)
        self.lab.call("dbos", "migrate", "-s", url)

    def start(self):
        app = ("python", APPS / "dbos_app.py")
        for queue, concurrency in self.queues.items():
            self.lab.spawn(queue, *app, "serve", queue, concurrency)
        self.open_client(*app, "client", self.workflow)
        for queue in self.queues:
            self.lab.wait_log(queue, "serving")


class DbosSteps(Dbos):
    """Not distributed: tasks are checkpointed steps, run in order inside the run's own thread."""

    workflow, queues = "steps", {"runs": shapes.SLOTS}
    done_tasks = "dbos.operation_outputs where function_name = 'step' and error is null"


PEERS = {
    "backbeat": Backbeat,
    "celery": BareCelery,
    "airflow3": Airflow3,
    "airflow2": Airflow2,
    "dbos": Dbos,
    "dbos-steps": DbosSteps,
}

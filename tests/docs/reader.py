"""Does what a page says, as a reader with a new account on a machine would."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from backbeat.ports import is_listening
from tests.support.cluster import Cluster
from tests.support.network import free_port
from tests.support.programs import BACKBEAT, ROOT, Program, environment
from tests.support.wait import PATIENCE, until


def follow(page, home):
    blocks = [block for block in page.blocks if block.runs]
    with contextlib.ExitStack() as stack:
        reader = Reader(home, stack)
        if not any(block.marker == "keeps running" for block in blocks):
            reader.start_backbeat(web=any("127.0.0.1:8080" in block.text for block in blocks))
        for block in blocks:
            print(f"--- {block.place}")
            reader.do(block)


class Reader:
    def __init__(self, home, stack):
        self._home = home
        self._stack = stack
        self._ports = {"8080": str(free_port()), "5555": str(free_port())}
        self._output = ""
        self._env = environment(
            home / "backbeat",
            HOME=home,
            PWD=home,
            PATH=f"{Path(BACKBEAT).parent}{os.pathsep}{os.environ['PATH']}",
            XDG_CACHE_HOME=os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"),
            no_proxy="127.0.0.1",
        )

    def start_backbeat(self, *, web):
        shutil.copytree(ROOT / "examples" / "dags", self._home / "backbeat" / "dags")
        self._cluster = self._stack.enter_context(Cluster(self._home / "backbeat", env=self._env))
        self._cluster.client.sync()
        if web:
            self._cluster.start_cli("webserver", "--port", self._ports["8080"])
            until(lambda: is_listening(int(self._ports["8080"])))

    def do(self, block):
        text = self._on_free_ports(block.text)
        match block.marker, block.language:
            case "file", _:
                self._save(block.argument, text)
            case "dag", _:
                self._run_dags(text)
            case "output", _:
                self._expect(text)
            case "keeps running", _:
                self._keep_running(text, block.argument)
            case None, "python":
                self._run([sys.executable, "-c", text])
            case None, "sh":
                self._run_shell(text)

    def _save(self, name, text):
        (self._home / name).parent.mkdir(parents=True, exist_ok=True)
        (self._home / name).write_text(text, encoding="utf-8")

    def _run_dags(self, source):
        client = self._cluster.client
        runs = [client.test(dag_id) for dag_id in self._cluster.add(source, unpause=False)]
        client.wait(runs, timeout=PATIENCE)
        assert {task.state for run in runs for task in run.tasks()} == {"success"}

    def _expect(self, text):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in text.split("..."))
        assert re.search(pattern, " ".join(self._output.split())), (
            f"The page shows:\n{text}\nIt printed:\n{self._output}"
        )

    def _keep_running(self, script, ready):
        program = Program(["bash", "-ec", script], self._env, self._home / "service.log", cwd=self._env["PWD"])
        self._stack.enter_context(program)
        self._stack.callback(program.wait)
        self._stack.callback(program.press_ctrl_c)
        program.wait_for(self._on_free_ports(ready))
        self._output = program.log

    def _run_shell(self, script):
        """Its variables and its folder last, as they would in one terminal."""
        saved = self._home / ".environment"
        self._run(["bash", "-eao", "pipefail", "-c", f"trap 'env -0 >\"$0\"' EXIT\n{script}", saved])
        self._env = dict(entry.split("=", 1) for entry in saved.read_text().split("\0") if entry)

    def _run(self, command):
        result = subprocess.run(
            command,
            env=self._env,
            cwd=self._env["PWD"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=2 * PATIENCE,
        )
        print(result.stdout)
        assert result.returncode == 0, f"Exit status {result.returncode}"
        self._output = result.stdout

    def _on_free_ports(self, text):
        """The usual ports may be taken, by the developer's own Backbeat for one."""
        defaults = {"standalone": "--port 8080 --flower-port 5555", "webserver": "--port 8080", "flower": "--port 5555"}
        text = re.sub(rf"\bbackbeat ({'|'.join(defaults)})\b", lambda found: f"{found[0]} {defaults[found[1]]}", text)
        return re.sub(r"\b(8080|5555)\b", lambda found: self._ports[found[0]], text)

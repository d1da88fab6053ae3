"""Running Backbeat's programs as a user would."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.wait import PATIENCE, until

ROOT = Path(__file__).parents[2]
BACKBEAT = str(Path(sys.executable).with_name("backbeat"))

# No signal to the test run reaches a program in a session of its own. On Linux, this has it told of the run's end.
_ENDING_WITH_US = [setpriv, "--pdeathsig", "TERM"] if (setpriv := shutil.which("setpriv")) else []


def environment(home, **variables):
    """This process's environment, with none of the developer's own Backbeat, Airflow or pytest settings."""
    personal = ("BACKBEAT_", "AIRFLOW_", "PYTEST_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(personal)}
    return inherited | {"BACKBEAT_HOME": str(home)} | {name: str(value) for name, value in variables.items()}


def backbeat(*arguments, env, check=True):
    """Run the command to its end. With `check`, it must succeed."""
    result = subprocess.run(
        [BACKBEAT, *map(str, arguments)],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert not (check and result.returncode), f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


class Program:
    """A program in the background, leading its own process group as a terminal's foreground job does."""

    def __init__(self, command, env, log_file, **options):
        self.log_file = log_file
        with log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*_ENDING_WITH_US, *map(str, command)],
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self.process.pid

    @property
    def alive(self):
        return self.process.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_for(self, text):
        """Wait until it has printed `text`."""
        until(lambda: text in self.log or not self.alive)
        assert text in self.log, self.log

    def wait(self, timeout=PATIENCE):
        """Wait until it ends, and return its exit status."""
        self.process.wait(timeout)
        self.process.stdin.close()
        return self.process.returncode

    def send(self, number):
        self.process.send_signal(number)

    def press_ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def stop(self):
        """Ask it to end, twice if it is busy, and kill it if it does not."""
        for _ in range(2):
            self.process.terminate()
            try:
                return self.wait(timeout=10)
            except subprocess.TimeoutExpired:
                continue
        return self.kill()

    def kill(self):
        self.process.kill()
        return self.wait()

"""Signals that come at a bad moment."""

import subprocess
import sys
import textwrap

from tests.support.wait import PATIENCE


def run_python(source, folder):
    command = [
        sys.executable,
        "-c",
        "import signal, time\nfrom backbeat.interrupts import *\n" + textwrap.dedent(source),
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


def test_a_signal_waits_for_the_end_of_an_uninterrupted_block(tmp_path):
    source = """
        signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        with uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            print("finished")
    """
    assert run_python(source, tmp_path).stdout.split() == ["finished", "handled"]


def test_a_program_started_in_such_a_block_does_not_inherit_an_ignored_ctrl_c(tmp_path):
    source = """
        import subprocess
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with uninterrupted():
            server = subprocess.Popen(["sleep", "30"])
        server.send_signal(signal.SIGINT)
        print(server.wait(), signal.getsignal(signal.SIGINT).name)
    """
    assert run_python(source, tmp_path).stdout.split() == ["-2", "SIG_IGN"]


def test_an_import_cannot_swallow_the_term_that_stops_a_service(tmp_path):
    (tmp_path / "careless.py").write_text(
        "import contextlib, signal\nwith contextlib.suppress(BaseException):\n    signal.raise_signal(signal.SIGTERM)\n"
    )
    source = """
        signal.signal(signal.SIGTERM, interrupt_between_imports)
        try:
            import careless
            time.sleep(30)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(source, tmp_path).stdout == "stopped\n"

import subprocess


def is_alive(pid):
    """A zombie has ended, whether or not anyone has collected it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")

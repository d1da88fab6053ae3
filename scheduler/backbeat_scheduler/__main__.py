import argparse

from backbeat.installation import open_installation
from backbeat.installation.probes import answer_probes
from backbeat.installation.service import run_program
from backbeat.settings import Settings
from backbeat_scheduler.beat import Beat


def main(arguments: argparse.Namespace) -> None:
    with open_installation(Settings.load(), connections=4) as installation:
        if not arguments.scope:
            answer_probes(installation.settings, installation.servers, "database", "broker")
        Beat(installation, arguments.scope).run()


run_program(argparse.ArgumentParser(prog="backbeat scheduler"), main)

"""How a backfill is getting on: a bar on a terminal, plain lines elsewhere, and a summary at the end."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from datetime import time as time_of_day

import click
from rich import progress

from backbeat.cli.output import counted, remark
from backbeat.cli.runs import failure_of
from backbeat.client import Run
from backbeat.rules import zones
from backbeat.rules.states import FINISHED_RUN_STATES, RunState
from backbeat.store.backfills import BackfillRecord


def date_label(moment: datetime, zone: str) -> str:
    """In the DAG's zone, as one would type it."""
    local = moment.astimezone(zones.zone(zone))
    return local.date().isoformat() if local.time() == time_of_day.min else local.isoformat()


class BackfillProgress:
    def __init__(self, backfill: BackfillRecord, runs: list[Run], zone: str) -> None:
        self._backfill = backfill
        self._runs = runs
        self._zone = zone
        self._began = time.monotonic()
        self.awaited = [run for run in runs if run.record.state not in FINISHED_RUN_STATES]
        self._earlier = len(runs) - len(self.awaited)
        self._states = Counter(run.record.state for run in runs if run.record.state in FINISHED_RUN_STATES)
        self._heard: dict[int, RunState] = {}
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("[red]{task.fields[failed]}"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            disable=not sys.stdout.isatty(),
        )
        self._line = self._bar.add_task("", total=len(runs), completed=self.done, failed="")

    @property
    def done(self) -> int:
        return self._states.total()

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        dates = sorted(run.logical_date for run in self._runs if run.logical_date)
        earlier = f" {self._earlier:,} finished earlier." if self._earlier else ""
        click.echo(
            f"Backfill {self._backfill.id} of {self._backfill.dag_id}: {counted(len(dates), 'date')} from "
            f"{date_label(dates[0], self._zone)} to {date_label(dates[-1], self._zone)}, "
            f"{self._backfill.max_active_runs} at a time.{earlier}"
        )
        with contextlib.nullcontext() if self._bar.disable else self._bar:
            yield

    def ended(self, run: Run) -> None:
        """A failed date that is cleared meanwhile ends a second time."""
        if before := self._heard.get(run.record.id):
            self._states[before] -= 1
        self._heard[run.record.id] = run.record.state
        self._states[run.record.state] += 1
        failed = self._states[RunState.FAILED]
        self._bar.update(self._line, completed=self.done, failed=f"{failed:,} failed" if failed else "")
        if self._bar.disable:
            click.echo(f"[{self.done}/{len(self._runs)}] {self._label(run)} {run.record.state}")

    def notice(self, text: str) -> None:
        if self._bar.disable:
            remark(text)
        else:
            self._bar.console.print(text, markup=False, highlight=False, emoji=False)

    def summarise(self) -> bool:
        """Print how it went, and return whether every date succeeded."""
        succeeded, failed = self._states[RunState.SUCCESS], self._states[RunState.FAILED]
        dropped = len(self._runs) - self.done
        cancelled = f", {dropped:,} cancelled" if dropped else ""
        click.echo(f"{succeeded:,} succeeded, {failed:,} failed{cancelled}, in {time.monotonic() - self._began:.1f} s.")
        for run in self._runs:
            if run.record.state is RunState.FAILED:
                click.echo(f"  {self._label(run)}  {failure_of(run)}")
        if failed:
            click.echo("To run the failed dates again, repeat the command with --reprocess-behavior failed.")
        elif not self.awaited:
            click.echo("Nothing was left to run. To run these dates again, add --reprocess-behavior completed.")
        return succeeded == len(self._runs)

    def _label(self, run: Run) -> str:
        return date_label(run.logical_date or run.record.run_after, self._zone)

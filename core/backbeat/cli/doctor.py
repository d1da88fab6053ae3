"""`backbeat doctor`."""

import sys

import click

from backbeat.cli.output import fields_of, one_line, output_option, show_rows


@click.command()
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@output_option
def doctor(strict: bool, output: str) -> None:
    """Check the installation, and say how to mend what is wrong.

    It looks at the database, its schema, key and spare connections, the broker, the DAG folder, the schedulers and
    each queue's workers. The exit status is 1 if there is a problem, which is what stops work.
    """
    from backbeat.client.doctor import examine
    from backbeat.settings import Settings

    findings = list(examine(Settings.load()))
    if output in ("json", "yaml"):
        show_rows([fields_of(each, "check status detail remedy") for each in findings], output, if_empty="")
    else:
        width = max(len(each.check) for each in findings)
        for each in findings:
            click.echo(one_line(f"{each.status:8} {each.check:{width}}  {each.detail}"))
            if each.remedy:
                click.echo(f"{'':8} {'':{width}}  {one_line(each.remedy)}")
    sys.exit(any(each.status == "problem" or (strict and each.status == "warning") for each in findings))

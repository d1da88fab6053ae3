"""`backbeat providers`: Apache's packages of hooks and operators for outside systems."""

import click

from backbeat.cli.output import output_option, remark, show_rows


@click.group()
def providers() -> None:
    """Install and list Apache's provider packages."""


@providers.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--unpinned", is_flag=True, help="Let libraries be at other versions than the tested ones.")
def install(names: tuple[str, ...], unpinned: bool) -> None:
    """Install providers, with their libraries and without Airflow.

    They go into the Python environment that Backbeat runs in. A name may have extras or a version:

    \b
      backbeat providers install postgres cncf-kubernetes 'amazon[aiobotocore]'
    """
    from backbeat.providers import installing

    for note in installing.install(names, pinned=not unpinned):
        remark(f"Note: {note}")
    click.echo(f"Installed {', '.join(names)}.")


@providers.command("list")
@output_option
def list_providers(output: str) -> None:
    """List the providers that are installed or tested."""
    from backbeat.providers.catalog import PACKAGE_PREFIX, tested_versions
    from backbeat.providers.environment import installed_providers

    here, tested = installed_providers(), tested_versions()
    rows = [
        {"name": name, "version": here.get(name), "tested": tested.get(name), "package_name": PACKAGE_PREFIX + name}
        for name in sorted({*here, *tested} - {"standard"})
    ]
    show_rows(rows, output, if_empty="")

"""`kinesight doctor`"""

import sys

import click

_COLOURS = {"ok": "green", "none": None, "FAIL": "red"}


@click.command("doctor")
@click.option(
    "--plugins",
    multiple=True,
    metavar="TEXT",
    help="Also check the runtimes that this .py file or module registers. May repeat.",
)
def command(plugins: tuple[str, ...]) -> None:
    """Check this machine, and say how to fix what is wrong. Exits with 1 if anything is."""
    from kinesight.core.plugins import load_plugins
    from kinesight.service.doctor import examine

    load_plugins(plugins)
    failed = False
    for topic, finding in examine():
        verdict = click.style(f"{finding.verdict:<6}", fg=_COLOURS[finding.verdict])
        click.echo(f"{verdict}{topic:<13} {finding.text}")
        if finding.fix:
            click.echo(f"{'':20}-> {finding.fix}")
        failed |= finding.verdict == "FAIL"
    sys.exit(int(failed))

"""`kinesight doctor`"""

import sys

import click

_COLOURS = {"ok": "green", "none": None, "FAIL": "red"}


@click.command("doctor")
def command() -> None:
    """Check this machine, and say how to fix what is wrong. Exits with 1 if anything is."""
    from kinesight.service.doctor import examine

    failed = False
    for topic, finding in examine():
        verdict = click.style(f"{finding.verdict:<6}", fg=_COLOURS[finding.verdict])
        click.echo(f"{verdict}{topic:<14}{finding.text}")
        if finding.fix:
            click.echo(f"{'':20}-> {finding.fix}")
        failed |= finding.verdict == "FAIL"
    sys.exit(int(failed))

"""The `dpvar` command. Each command imports what it needs when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from dpvar.version import __version__
from dpvar_service.cli import census, districts, estimate, keys, servers, study, tables, verify
from dpvar_service.cli.failures import explained

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    census.census,
    census.annotate,
    estimate.estimate,
    districts.districts,
    tables.inspect,
    tables.simulate,
    study.study,
    servers.serve,
    servers.worker,
    verify.verify,
):
    app.command()(command)
app.add_typer(census.cache, name="cache")
app.add_typer(keys.app, name="keys")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dpvar {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Error bars for differentially private counts, at no cost in privacy budget."""


def main() -> None:
    with explained():
        app(prog_name="dpvar")

"""The `jbp` command. JAX is imported only once a command runs, so that help is instant."""

import atexit
import gc
from typing import Annotated

import typer

import jbp
from jbp.cli import cluster, predict, studies, train

app = typer.Typer(
    help="Train thousands of seeded backprop networks at once, each an experimental subject.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    train.train, predict.predict, studies.expressions, studies.megamix, studies.holons, studies.expertise,
    cluster.check, cluster.merge,
):  # fmt: skip
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jbp {jbp.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Most of a short command is importing, and looking for garbage among what that makes adds a quarter.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="jbp")

"""The `jbp` command. JAX is imported only once a command runs, so that help is instant."""

import typer

from jbp.cli.scaling import commands as device_commands
from jbp.cli.training import train_command
from jbp.cli.vision import commands as vision_commands

app = typer.Typer(
    help="Train thousands of seeded backprop networks at once, each an experimental subject.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (*train_command.COMMANDS, *vision_commands.COMMANDS, *device_commands.COMMANDS):
    app.command()(command)  # type: ignore[type-var]

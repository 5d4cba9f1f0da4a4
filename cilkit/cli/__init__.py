"""The command line: a file for each command, and what they share in `shared`.

A command imports its stage when it runs, so that `--help` does not wait for torch.
"""

import sys
import time
from typing import Annotated, NoReturn

import typer

from cilkit import __version__, plugins
from cilkit.cli import help, out_of_memory, terminal
from cilkit.cli.commands import (
    audit,
    calibrate,
    calibrate_beta,
    classes,
    eval,
    export,
    history,
    import_classifier,
    increment,
    inspect,
    keep_exemplars,
    learn,
    merge,
    predict,
    report,
    run,
    sample,
    serve,
    slda_stream,
    train_base,
    train_gan,
    undo,
    upgrade,
)
from cilkit.cli.flags import Command
from cilkit.cli.torchrun import leave, taking_part
from cilkit.errors import DivergedError, ExportError, InputError
from cilkit.runtime import ranks

_FAILED = 1
_WRONG_INPUT = 2
_INTERRUPTED = 130
_SECONDS_FOR_THE_LEADER = 5

# As `--help` lists them. A command is named after its function.
_COMMANDS: dict[str, list[Command]] = {
    "Everyday": [
        learn.learn,
        import_classifier.import_,
        upgrade.upgrade,
        predict.predict,
        serve.serve,
        eval.eval,
        calibrate.calibrate,
        history.history,
        undo.undo,
        classes.classes,
        inspect.inspect,
    ],
    "Streaming and training": [
        slda_stream.slda_stream,
        train_base.train_base,
        increment.increment,
        calibrate_beta.calibrate_beta,
        keep_exemplars.keep_exemplars,
        train_gan.train_gan,
        sample.sample,
    ],
    "Sharing a model": [export.export, merge.merge, audit.audit],
    "Experiments": [run.run, report.report],
}

app = typer.Typer(
    cls=help.Group,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for _heading, _commands in _COMMANDS.items():
    for _command in _commands:
        _name = _command.__name__.rstrip("_").replace("_", "-")  # `import` is a keyword
        app.command(_name, cls=help.Command, rich_help_panel=_heading)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cilkit {__version__}")
        raise typer.Exit


@app.callback()
def cilkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Teach an image classifier new classes without its old training data."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or else in `sys.argv`, and exit with its code."""
    terminal.escape_what_cannot_be_encoded()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with taking_part(words[0] if words else ""), terminal.reporting():
            app(arguments, prog_name="cilkit")
    except SystemExit as stopped:
        _before_exit(stopped.code)
        raise
    except Exception as error:
        if message := out_of_memory.explain(error):
            _fail(message, _FAILED)
        if isinstance(error, ModuleNotFoundError) and not plugins.has_torch():
            error = plugins.needs_torch(f"cilkit {words[0]}")
        if isinstance(error, InputError):
            _fail(str(error), _WRONG_INPUT)
        if isinstance(error, DivergedError | ExportError | OSError):
            _fail(str(error), _FAILED)
        raise  # a bug, for which the traceback is the most useful report


def _before_exit(code: object) -> None:
    if code == _INTERRUPTED and ranks.leads():
        terminal.say(
            "Interrupted. To carry on from a stage's last checkpoint, repeat it with --resume."
        )
    if not code:
        leave()
    elif not ranks.leads():  # torchrun would stop the first process before it has said why
        time.sleep(_SECONDS_FOR_THE_LEADER)


def _fail(message: str, code: int) -> NoReturn:
    if ranks.first_to_fail():
        terminal.say(f"Error: {message}")
    sys.exit(code)

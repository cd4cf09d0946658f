"""The `mnist-demo` command. Subcommands import their dependencies lazily, for fast start-up."""

import logging
import sys

import click

from mnist_demo.cli.evaluation import evaluate_model
from mnist_demo.cli.management import (
    delete_resource,
    export_dataset,
    import_dataset,
    list_resources,
)
from mnist_demo.cli.model_import import import_model
from mnist_demo.cli.prediction import predict_paths
from mnist_demo.cli.training import launch_tensorboard, train_model
from mnist_demo.errors import UserError, format_error


def main() -> None:
    """Run the CLI. An expected failure prints one sentence and exits with a non-zero code."""
    for stream in (sys.stdout, sys.stderr):  # a class name may be outside the terminal's encoding
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    configure_logging()
    try:
        sys.exit(command_group(standalone_mode=False))
    except click.ClickException as error:
        sys.exit(error.format_message())
    except click.Abort:
        sys.exit("Interrupted.")
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:
        path_suffix = f" ({error.filename})" if error.filename else ""
        sys.exit(f"{format_error(error).removesuffix('.')}{path_suffix}.")


def configure_logging() -> None:
    """Write this package's warnings to stderr, with their level and module."""
    # The root logger is left unconfigured: TensorFlow and Streamlit install their own handlers,
    # and a root handler would duplicate their messages.
    package_logger = logging.getLogger("mnist_demo")
    if not package_logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
        package_logger.addHandler(handler)


@click.command("serve")
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the first free from 8501.")
@click.option("--classroom", is_flag=True, help="Let phones on the same network join.")
@click.option("--new-key", is_flag=True, help="Replace the teacher's stored key first.")
def serve_app(port: int | None, classroom: bool, new_key: bool) -> None:
    """Serve the app."""
    from mnist_demo.classroom.teacher_key import renew_teacher_key
    from mnist_demo.ui.server import launch_server

    if new_key:
        renew_teacher_key()
    launch_server(port, classroom)


@click.group(
    commands=[
        serve_app,
        predict_paths,
        evaluate_model,
        train_model,
        launch_tensorboard,
        import_dataset,
        import_model,
        export_dataset,
        delete_resource,
        list_resources,
    ],
    invoke_without_command=True,
)
@click.version_option(package_name="mnist-demo")
@click.pass_context
def command_group(context: click.Context) -> None:
    """Show a class how a neural network reads handwriting. With no command, serves the app."""
    if context.invoked_subcommand is None:
        context.invoke(serve_app)

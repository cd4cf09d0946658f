"""Execute a run in the current process with a progress bar, as `mnist-demo train` does."""

import signal
import sys
import threading
from contextlib import ExitStack

from tqdm import tqdm

from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import list_model_cards
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.queue import get_training_lock, list_active_runs, lock_queue
from mnist_demo.runs.run import Run, RunStatus
from mnist_demo.utils.processes import suppress_native_stderr

PROGRESS_INTERVAL_SECONDS = 0.25


def train_in_foreground(run_config: RunConfig) -> ModelCard:
    """Train and register a model. The run joins the shared queue, so the Train page shows it.

    Args:
        run_config: The recipe, the datasets and the model name.

    Raises:
        UserError: If `run_config` is invalid, or the run ends without a model.

    Example:
        model_card = train_in_foreground(RunConfig("mlp", Recipe(dense="64"), ("mnist",)))
    """
    with ExitStack() as stack:
        with lock_queue() as enqueue_run:
            run = enqueue_run(run_config)
            stack.enter_context(run.claim())
        stack.callback(_record_interruption, run)
        # Imported lazily, so that validation does not wait for TensorFlow.
        with suppress_native_stderr():
            from mnist_demo.training.job import execute_run, warm_up_tensorflow
            from mnist_demo.training.keras_state import preserve_keras_state
        stack.enter_context(preserve_keras_state())
        warm_up_tensorflow()
        if len(list_active_runs()) > 1:
            print("Waiting for another run to end.", file=sys.stderr)
        stack.enter_context(get_training_lock())
        # Ctrl-C stops the run and keeps the model, like the Stop button on the Train page.
        if threading.current_thread() is threading.main_thread():  # only it receives signals
            previous_handler = signal.signal(signal.SIGINT, lambda *_: run.set_flag("stop"))
            stack.callback(signal.signal, signal.SIGINT, previous_handler)
        end_event = threading.Event()
        progress_thread = threading.Thread(
            target=_display_progress, args=(run, plan_run(run_config).step_count, end_event)
        )
        progress_thread.start()
        stack.callback(progress_thread.join)
        stack.callback(end_event.set)
        status = execute_run(run)
    if not status.model_id:
        raise UserError(status.error_message or "The run was stopped before its first step.")
    model_cards, _ = list_model_cards()
    return next(model_card for model_card in model_cards if model_card.id == status.model_id)


def _record_interruption(run: Run) -> None:
    if not run.has_outcome():  # Ctrl-C arrived before training started
        run.write_outcome(RunStatus("stopped"))


def _display_progress(run: Run, step_count: int, end_event: threading.Event) -> None:
    description = run.config.model_name
    with tqdm(total=step_count, unit="step", desc=description, file=sys.stderr) as progress_bar:
        has_ended = False
        while not has_ended:
            has_ended = end_event.wait(PROGRESS_INTERVAL_SECONDS)
            history = run.read_history()
            if history and (point := history[-1]).step > progress_bar.n:
                progress_bar.set_postfix_str(
                    f"epoch {point.epoch:.3g}, loss {point.train_metrics.get('loss', 0):.3f}, "
                    f"train {point.train_metrics.get('accuracy', 0):.1%}, "
                    f"validation {point.validation_metrics['accuracy']:.1%}",
                    refresh=False,
                )
                progress_bar.update(point.step - progress_bar.n)

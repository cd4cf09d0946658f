"""The worker process: executes queued runs at low priority until it is idle or the server exits."""

import gc
import os
import signal
import sys
import threading
import time

from mnist_demo.models.registry import silence_litert_banner
from mnist_demo.runs.queue import get_next_run, get_training_lock, lock_queue
from mnist_demo.utils.processes import lower_process_priority, suppress_native_stderr

IDLE_TIMEOUT_SECONDS = 600
QUEUE_POLL_SECONDS = 0.05
# At 19, a busy computer gives the worker 1% of a core, and a student's time limit passes unused.
WORKER_NICENESS = 10


def process_queue() -> None:
    """Execute runs one at a time, until the queue has been empty for `IDLE_TIMEOUT_SECONDS`."""
    with suppress_native_stderr():
        import keras

        from mnist_demo.training.job import execute_run, warm_up_tensorflow
    silence_litert_banner()
    warm_up_tensorflow()
    idle_start_time = time.monotonic()
    while time.monotonic() - idle_start_time < IDLE_TIMEOUT_SECONDS:
        if not get_next_run():
            time.sleep(QUEUE_POLL_SECONDS)
            continue
        with get_training_lock():
            with lock_queue():  # the CLI enqueues and claims its own run under this lock
                run = get_next_run()
            if run:
                with run.claim():
                    execute_run(run)
                keras.utils.clear_session(free_memory=False)
                gc.collect()  # the graph of a run holds a copy of the dataset
        idle_start_time = time.monotonic()


def exit_with_parent(parent_pipe: int) -> None:
    """Exit when the server closes `parent_pipe`. The next server requeues the current run."""
    os.read(parent_pipe, 1)
    os._exit(0)


def main() -> None:
    # Before TensorFlow starts its threads, which inherit the priority.
    lower_process_priority(niceness=WORKER_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl-C and closes the pipe
    # Move the pipe off standard input: on Windows, a pending read on it blocks imports.
    parent_pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=exit_with_parent, args=(parent_pipe,), daemon=True).start()
    process_queue()


if __name__ == "__main__":
    main()

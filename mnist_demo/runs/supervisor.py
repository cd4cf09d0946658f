"""Start the training worker process on demand, and handle its exit."""

import logging
import signal
import subprocess
import threading
import time
from functools import cache

from mnist_demo.runs.queue import get_next_run, list_runs
from mnist_demo.runs.run import RunStatus
from mnist_demo.utils.processes import start_module_process

logger = logging.getLogger(__name__)

TRAINING_WORKER_MODULE = "mnist_demo.training.worker"
SHUTDOWN_GRACE_SECONDS = 3
# A closed terminal (SIGHUP, which Windows lacks) or a shutdown signals the worker with the server.
_SHUTDOWN_EXIT_CODES = (-1, -signal.SIGINT, -signal.SIGTERM)


class WorkerSupervisor:
    """Owns the server's training worker, and restarts it while runs are queued."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        """Start the worker unless it is running.

        Pages call this before a run is submitted, because importing TensorFlow takes seconds.
        """
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = self.start_worker()

    def resume_queue(self) -> None:
        """Start the worker if a run is queued, as it may be when the server starts."""
        if get_next_run():
            self.ensure_running()

    def start_worker(self) -> subprocess.Popen[bytes]:
        """Start a worker process and a thread that monitors it."""
        # The worker exits at end of file on its stdin, which occurs however this process ends.
        process = start_module_process(TRAINING_WORKER_MODULE, stdin=subprocess.PIPE)
        threading.Thread(target=self.monitor_worker, args=(process,), daemon=True).start()
        return process

    def monitor_worker(self, process: subprocess.Popen[bytes]) -> None:
        """Wait until `process` exits, then restart the worker or fail the queued runs."""
        start_time = time.time()
        exit_code = process.wait()
        if exit_code != 0:
            logger.warning("The training worker exited with code %d.", exit_code)
        if exit_code in _SHUTDOWN_EXIT_CODES:
            time.sleep(SHUTDOWN_GRACE_SECONDS)  # if the server is exiting too, it ends this thread
        elif exit_code != 0 and not any(run.has_started_since(start_time) for run in list_runs()):
            # A worker that crashes before its first run, as in a broken installation, would crash
            # again after every restart.
            status = RunStatus("failed", "The training process could not start: see the terminal.")
            while run := get_next_run():
                run.write_outcome(status)
        self.resume_queue()


_creation_lock = threading.Lock()  # `cache` alone lets concurrent first calls create two instances
_get_cached_supervisor = cache(WorkerSupervisor)


def get_worker_supervisor() -> WorkerSupervisor:
    """Return the supervisor that all sessions of this process share."""
    with _creation_lock:
        return _get_cached_supervisor()

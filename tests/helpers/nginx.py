"""Run a real nginx on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.helpers.server import wait_until

_TEMPORARY_PATH_KINDS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def require_program(name):
    """Return the path of a program. Without it the test is skipped, or fails in CI."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        abort_test = pytest.fail if os.environ.get("CI") else pytest.skip
        abort_test(f"{name} not found: install it.")
    return path


def create_certificate(directory, hostname):
    """Write a self-signed `hostname`.crt and `hostname`.key, which also cover 127.0.0.1."""
    arguments = (
        f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={hostname} "
        f"-addext subjectAltName=DNS:{hostname},IP:127.0.0.1 "
        f"-keyout {hostname}.key -out {hostname}.crt"
    )
    command = [require_program("openssl"), *arguments.split()]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / f"{hostname}.crt"


@contextmanager
def run_nginx(directory, port, server_block):
    """Run nginx in `directory` with one `server` block that listens on `port`."""
    temporary_paths = "".join(f"{kind}_temp_path {kind};" for kind in _TEMPORARY_PATH_KINDS)
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events { worker_connections 1024; }"
        f"http {{ access_log off; {temporary_paths}\n{server_block}\n}}"
    )
    command = [require_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: process.poll() is not None or _is_listening(port))
            assert process.poll() is None, "nginx exited: see its standard error"
            yield
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0

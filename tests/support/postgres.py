"""A real, temporary PostgreSQL server for tests and benchmarks.

with Postgres() as server:
    store = Store(server.new_database())
"""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

_START_SECONDS = 60


@cache
def programs():
    """The folder with the server's programs, or None. Debian keeps it off the PATH."""
    folders = []
    if found := shutil.which("initdb"):
        folders.append(Path(found).resolve().parent)
    if config := shutil.which("pg_config"):
        answer = subprocess.run([config, "--bindir"], capture_output=True, text=True).stdout
        folders += map(Path, answer.splitlines())
    folders += sorted(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin"), reverse=True)
    whole = (f for f in folders if (f / "initdb").exists() and (f / "postgres").exists())
    return next(whole, None)


def missing():
    """Why no server can be started here, or None."""
    if programs() is None:
        return "PostgreSQL is not installed (on Debian: apt-get install postgresql)"
    if find_spec("psycopg") is None:
        return 'psycopg is not installed (pip install "ctxmode[postgres]")'
    return None


def require(also_missing=None):
    """Skip the test where PostgreSQL is missing, or fail it under CTXMODE_REQUIRE_ALL=1."""
    import pytest

    if reason := missing() or also_missing:
        if os.environ.get("CTXMODE_REQUIRE_ALL") == "1":
            pytest.fail(f"{reason}, and CTXMODE_REQUIRE_ALL=1 forbids skipping", pytrace=False)
        pytest.skip(reason)


class Postgres:
    """A server on a loopback port. `settings` are the server's own, such as `fsync="off"`."""

    def __init__(self, **settings):
        if reason := missing():
            raise RuntimeError(reason)
        self.password = secrets.token_hex(12)
        self._settings = settings
        self._numbers = count(1)
        self._process = None
        self._account = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ctxmode-postgres-"))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop(crash=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _create(self):
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        options = ["--username=ctxmode", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        if self._run("initdb", "-D", "data", "--encoding=UTF8", "--no-locale", *options).wait():
            raise RuntimeError(f"initdb failed:\n{self.log()}")

    def _run(self, program, *arguments):
        return self.run(programs() / program, *arguments)

    def run(self, *command):
        """In the server's folder, as its user."""
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **self._account
            )

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        """Start the server, on the port it had before, and wait until it answers."""
        import psycopg

        place = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (place | self._settings).items()]
        self._process = self._run("postgres", "-D", "data", *options)
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                time.sleep(0.03)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")

    def stop(self, *, crash=False):
        """With `crash`, without a checkpoint, so that the next start has to recover."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._process = None

    def url(self, database="postgres"):
        return f"postgresql://ctxmode:{self.password}@127.0.0.1:{self.port}/{database}"

    def connect(self, url=None):
        """A plain psycopg connection that commits each statement."""
        import psycopg

        return psycopg.connect(url or self.url(), autocommit=True)

    def new_database(self):
        """The URL of an empty database."""
        name = f"db{os.getpid()}_{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

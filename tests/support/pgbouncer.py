"""A real PgBouncer in transaction mode, in front of a temporary PostgreSQL."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

SETTINGS = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = {connections}
max_client_conn = 500
server_round_robin = 1
"""


def program():
    """Debian keeps it off an ordinary user's PATH."""
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def in_front_of(server, connections=3):
    """Yields a function from one of the server's URLs to the same through PgBouncer."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = SETTINGS.format(server=server.port, port=port, connections=connections)
    (server.folder / "pgbouncer.ini").write_text(settings)
    (server.folder / "users").write_text(f'"ctxmode" "{server.password}"\n')
    with server.run(program(), "pgbouncer.ini") as process:
        try:
            _wait_for(port, process, server)
            yield lambda url: url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()


def _wait_for(port: int, process: subprocess.Popen, server):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        if process.poll() is not None:
            break
        time.sleep(0.05)
    raise RuntimeError(f"PgBouncer did not start:\n{server.log()}")

"""A real PostgreSQL of our own on loopback, for tests and benchmarks. It can be stopped and started again."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path


def find_programs():
    """The folder that holds the server's programs, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class PostgresServer:
    def __init__(self, *, fsync=False):
        self.password = secrets.token_hex(12)
        self._fsync = fsync
        self._process = None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="context-mcp-postgres-"))
        self._options = {"cwd": self._folder}
        (self._folder / "password").write_text(self.password)
        if os.name == "posix" and os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            import pwd

            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            os.chown(self._folder / "password", nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["-D", "data", "-U", "context", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        try:
            command = [find_programs() / "initdb", *options, "--no-locale", "--no-sync"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._options)
            # Chosen only now: during initdb's seconds, another test process could have been given the same port.
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.port = free.getsockname()[1]
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    @property
    def url(self):
        return f"postgresql://context:{self.password}@127.0.0.1:{self.port}/postgres"

    def new_store(self):
        """The URL of an empty schema."""
        name = f"store_{secrets.token_hex(6)}"
        self.query(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def query(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def disconnect_all(self):
        self.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'context-mcp'")

    def start(self):
        """Returns once it takes connections."""
        import psycopg

        if self._process is not None:
            return
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        settings += [f"fsync={'on' if self._fsync else 'off'}", "shared_buffers=32MB"]
        command = [find_programs() / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.query("SELECT 1")
                return
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"PostgreSQL did not start: {(self._folder / 'log').read_text()}") from None
                time.sleep(0.02)

    def stop(self, *, crash=False):
        """End every connection at once; with `crash`, without a checkpoint too."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(60)
            self._process = None

"""Outside programs that some tests need."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def missing(what):
    if os.environ.get("STOPGEN_REQUIRE_ALL"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    """A real server in a temporary folder, on loopback."""

    PASSWORD = "s3cret-Pw"

    def __enter__(self):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        if found is None:
            missing("the PostgreSQL server")
        self._programs, self.port, self._databases = Path(found).resolve().parent, free_port(), 0
        self._folder = Path(tempfile.mkdtemp(prefix="stopgen-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self._folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._call(
            "initdb",
            "-U",
            "tester",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c unix_socket_directories= -p {self.port}"
        self._call("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash: no checkpoint, and no goodbye to the clients."""
        self._call("pg_ctl", "stop", "--wait", "-m", "immediate")

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://tester:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        self._databases += 1
        with psycopg.connect(self.url(), autocommit=True) as server:
            server.execute(f"CREATE DATABASE test{self._databases}")
        return self.url(f"test{self._databases}")

    @contextmanager
    def pooled(self):
        """A new database's URL through pgbouncer, which shares two sessions by transaction."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            missing("pgbouncer")
        direct, port = self.new_database(), free_port()
        (self._folder / "users.txt").write_text(f'"tester" "{self.PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        command = [program, "--quiet", "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as pooler:
            try:
                while not _is_listening(port):
                    assert pooler.poll() is None, "pgbouncer did not start"
                    time.sleep(0.02)
                yield direct.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _call(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )

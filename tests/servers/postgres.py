"""A PostgreSQL server."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.servers import accepts, free_port, has_docker, missing, wait_for

# PostgreSQL and PgBouncer refuse to run as root.
USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


class Server:
    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(8)

    def url(self, database):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class LocalServer(Server):
    """It can be stopped and started again with its data."""

    def __init__(self, programs, folder):
        super().__init__()
        self.programs, self._folder = programs, Path(folder)
        if USER:
            shutil.chown(folder, USER)
        (self._folder / "password").write_text(self.password)
        self._run("initdb", "-U", "postgres", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password", "--no-sync")

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self._folder}")

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=USER, check=True, stdout=subprocess.DEVNULL)


class ContainerServer(Server):
    def start(self):
        from testcontainers.core.container import DockerContainer

        self._container = DockerContainer("postgres:17").with_env("POSTGRES_PASSWORD", self.password)
        self._container.with_bind_ports(5432, ("127.0.0.1", self.port)).start()
        wait_for(self.answers, "PostgreSQL to answer")

    def stop(self):
        self._container.stop()


def local_programs():
    """Debian keeps them off the PATH."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb:
        missing("PostgreSQL needs its server programs (Debian: apt-get install postgresql)")
    return Path(initdb).parent


@contextmanager
def running_postgres(local=False):
    """A test that restarts the server needs a `local` one."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = ContainerServer() if not local and has_docker() else LocalServer(local_programs(), folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running_pgbouncer(server):
    """It pools by transaction, over two sessions, so that clients keep meeting each other's. Gives its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        missing("PgBouncer is not installed (Debian: apt-get install pgbouncer)")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"postgres" "{server.password}"\n')
        Path(folder, "settings.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", "settings.ini"], cwd=folder, user=USER) as process:
            try:
                wait_for(lambda: accepts(port), "PgBouncer to listen")
                yield port
            finally:
                process.kill()


def restored_copy(url, server, folder):
    """A backup made as the docs say, restored into a new database."""
    copy, programs = server.new_database(), local_programs()
    subprocess.run([programs / "pg_dump", "--format=custom", "-f", folder / "dump", url], check=True)
    subprocess.run([programs / "pg_restore", "-d", copy, folder / "dump"], check=True)
    return copy

"""Commands in processes of their own, forked from a server that has done the slow imports."""

import contextlib
import multiprocessing
import os
import signal
import socket
import sys

import psutil

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["fsldep.apps.jobs", "spacy", "wandb", "torch._dynamo", "processes"])


def _main(arguments, environment, folder, log):
    from fsldep.apps import cli
    from fsldep.runtime import ranks

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(file, 1)
    os.dup2(file, 2)
    multiprocessing.set_start_method("fork", force=True)
    ranks.START_METHOD = "fork"
    ranks._SILENCE /= int(environment.get("IMPATIENCE", 1))
    sys.argv = ["fsldep", *arguments]
    cli.main()


class Job:
    def __init__(self, arguments, environment, folder, log):
        changed = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)} | environment
        environment = {name: value for name, value in changed.items() if value is not None}
        self.log = folder / log
        given = [*map(str, arguments)], environment, folder, self.log
        self.process = SERVER.Process(target=_main, args=given)
        self.process.start()
        self.pid = self.process.pid

    def children(self):
        return psutil.Process(self.pid).children()

    def output(self, code=0):
        """Once it has ended with this status, and with no traceback."""
        self.process.join(150)
        text = self.log.read_text()
        assert self.process.exitcode == code, text
        assert "Traceback" not in text, text
        return text

    def kill_all(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

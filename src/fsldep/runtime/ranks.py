"""Start the ranks of a job, or join those that torchrun or SLURM started."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
import torch.distributed as dist
import torch.multiprocessing
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.utilities import rank_zero_only

from fsldep.errors import FsldepError
from fsldep.models.replicas import RANK_TIMEOUT
from fsldep.runtime.signals import Interrupted, Signals

_SILENCE = timedelta(seconds=40)  # after which a rank counts as dead
START_METHOD = "spawn"
_MAX_MESSAGE = 4000  # characters, which fit in a pipe
_CHUNK = 2**26  # bytes of a file that are sent at once
_RUNNING, _DONE, _FAILED = 0, 1, 2


@dataclass(frozen=True)
class Ranks:
    """This process's place among the processes of its job. By default it is the only one."""

    environment: ClusterEnvironment = field(default_factory=LightningEnvironment)
    rank: int = 0
    count: int = 1
    nodes: int = 1

    @classmethod
    def detect(cls) -> Self:
        """Read the place from the variables that torchrun, srun or `launch` has set."""
        environment: ClusterEnvironment
        if "LOCAL_WORLD_SIZE" in os.environ:  # set by torchrun, and by `launch`
            environment = TorchElasticEnvironment()
            nodes = environment.world_size() // int(os.environ["LOCAL_WORLD_SIZE"])
        elif SLURMEnvironment.detect() and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
            environment = SLURMEnvironment(auto_requeue=False)
            nodes = int(os.environ["SLURM_NNODES"])
        else:
            return cls()
        return cls(environment, environment.global_rank(), environment.world_size(), nodes)

    def broadcast(self, value: Any) -> Any:
        """Return the first rank's value on every rank. The others wait for it without limit."""
        box = [value]
        if self.count > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def greatest(self, values: list[int]) -> list[int]:
        """Return each value's maximum over the ranks."""
        shared = torch.tensor(values, dtype=torch.int32)
        if self.count > 1:
            dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    @contextmanager
    def share_file(self, path: Path | None) -> Iterator[Path | None]:
        """Yield a path to the first rank's file. Other nodes get a copy, as their disks differ."""
        if path is None or self.nodes == 1:
            yield path
        elif self.rank == 0:
            with path.open("rb") as file:
                while self.broadcast(file.read(_CHUNK)):
                    pass
            yield path
        else:
            with TemporaryDirectory() as scratch:
                with (path := Path(scratch, path.name)).open("wb") as copy:
                    copy.writelines(iter(lambda: self.broadcast(None), b""))
                yield path

    @contextmanager
    def join(
        self, backend: str = "gloo", send_error: Callable[[str], None] | None = None
    ) -> Iterator[None]:
        """Connect the ranks. They then wait for each other without limit, and stop if one does.

        `send_error` takes an error's message to the process that started the ranks.
        """
        rank_zero_only.rank = self.rank  # type: ignore[attr-defined]
        if self.count == 1:
            yield
            return
        os.environ["MASTER_ADDR"] = self.environment.main_address
        os.environ["MASTER_PORT"] = str(self.environment.main_port)
        dist.init_process_group(
            backend, rank=self.rank, world_size=self.count, timeout=RANK_TIMEOUT
        )
        heartbeat, outcome = _Heartbeat(self), _FAILED
        heartbeat.start()
        try:
            yield
            outcome = _DONE
        except Interrupted:
            outcome = _DONE
            raise
        except (FsldepError, OSError) as error:
            if not send_error:
                raise
            send_error(str(error)[:_MAX_MESSAGE])  # now, as the others' end soon ends this rank too
            sys.exit(1)
        finally:
            heartbeat.state = outcome
            heartbeat.join()
        dist.destroy_process_group()


class _Heartbeat(threading.Thread):
    """Exchanges the ranks' states twice a second, and ends this process if another has failed.

    It exits by itself because a rank that is stuck in a collective cannot be interrupted.
    """

    def __init__(self, ranks: Ranks) -> None:
        super().__init__(daemon=True)
        self.ranks, self.state = ranks, _RUNNING
        self.group = dist.new_group(backend="gloo", timeout=_SILENCE)

    def run(self) -> None:
        while True:
            states = torch.zeros(self.ranks.count, dtype=torch.int32)
            states[self.ranks.rank] = self.state
            try:
                dist.all_reduce(states, group=self.group)
            except RuntimeError:
                cause = "another rank died or stopped answering. The last checkpoint is intact."
                message = f"error: rank {self.ranks.rank} is stopping: {cause}"
                print(message, file=sys.stderr, flush=True)
                os._exit(1)
            if states[self.ranks.rank] == _FAILED or (states == _DONE).all():
                return
            if (states == _FAILED).any():
                os._exit(1)  # that rank says why
            time.sleep(0.5)


def launch(count: int, work: Callable[..., None], *arguments: Any) -> None:
    """Run `work(send_error, *arguments)` on `count` new local ranks, and wait for them.

    Lightning's launcher would run the command line again, and so start a whole sweep on each rank.
    """
    environment = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(LightningEnvironment().main_port),
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
    }
    threads = max(1, torch.get_num_threads() // count)
    failures = torch.multiprocessing.get_context(START_METHOD).SimpleQueue()
    given = environment, threads, failures, work, arguments
    ranks = torch.multiprocessing.start_processes(
        _run_rank, given, count, join=False, start_method=START_METHOD
    )
    signals = Signals()

    def pass_on(number: int) -> None:
        if not signals.ends(number):
            signals.deliver(number)
            return
        for process in ranks.processes:
            process.terminate()  # not SIGINT, which a terminal has sent them once already

    signals.hold(pass_on)
    try:
        while not ranks.join(grace_period=10):
            pass
    except torch.multiprocessing.ProcessExitedException as error:
        if signals.pending:
            raise Interrupted(signals.pending) from None
        if not failures.empty():
            raise FsldepError(failures.get()) from None
        if error.signal_name:
            message = f"Rank {error.error_index} was killed by {error.signal_name}."
            raise FsldepError(message) from None
        sys.exit(error.exit_code)
    finally:
        signals.release()


def _run_rank(
    rank: int,
    environment: dict[str, str],
    threads: int,
    failures: "SimpleQueue[str]",
    work: Callable[..., None],
    arguments: tuple[object, ...],
) -> None:
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank))
    torch.set_num_threads(threads)
    work(failures.put, *arguments)

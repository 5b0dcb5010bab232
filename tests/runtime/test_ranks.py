"""Several CPU ranks, started in each way that users start them."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch
import toy
from conftest import ROOT, metrics, prepared
from spies import assert_equal_ranks, spy

import fsldep
from fsldep.models.replicas import merge_changes, unscale_changes


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def slurm(rank, port):
    """What srun sets for a task, with one task on each of two nodes."""
    return {
        **dict.fromkeys(["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "SLURM_NNODES"], "2"),
        **dict.fromkeys(["SLURM_PROCID", "SLURM_NODEID"], str(rank)),
        **{"SLURM_LOCALID": "0", "SLURM_NTASKS_PER_NODE": "1", "SLURM_JOB_NAME": "test"},
        **{"SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": port},
    }


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def merged(changes, old, gains):
    """`changes` is (ranks, dim) and `gains` (ranks,), for one row."""
    old, gains = torch.tensor([[old]]), torch.tensor(gains)[:, None]
    weighed = unscale_changes(torch.tensor(changes), old, old + gains)
    energies = weighed.square().sum()[None]
    return merge_changes(weighed.sum(0, keepdim=True), energies, old, old + gains.sum())[0].tolist()


def test_a_row_that_one_rank_changed_keeps_that_change():
    assert merged([[3.0, 4], [0, 0]], 9.0, [16.0, 0]) == pytest.approx([3, 4])


def test_merged_steps_shrink_as_if_one_rank_had_taken_them_all():
    # Four times the squared gradients halve each of Adagrad's steps.
    assert merged((10 * torch.eye(4)).tolist(), 0.0, [25.0] * 4) == pytest.approx([5] * 4)


def test_like_changes_to_a_vector_count_once_and_unrelated_ones_add_up():
    assert merged([[1.0, 0]] * 4, 1.0, [0.0] * 4) == pytest.approx([1, 0])
    assert merged([[1.0, 0], [0, 1]], 1.0, [0.0] * 2) == pytest.approx([1, 1])


def test_two_local_ranks_sweep_save_on_sigterm_and_resume_exactly(start, small, tmp_path):
    app = [*small, "data.block_tokens=2000", "trainer.devices=2"]
    text = start("train", "-m", "model=depskipgram,depmatrix", *app, spy(), "out=sweep").output()
    assert text.count("in each of 2 ranks") == text.count("SimLex-999:") == 2
    assert_equal_ranks(tmp_path)
    for job, model in enumerate(["depskipgram", "depmatrix"]):
        assert fsldep.load(tmp_path / "sweep" / str(job)).model == model
        assert metrics(tmp_path / "sweep" / str(job))["similarity/men"] > 0.45

    cut = ["train", *app, "evaluation.benchmarks=[]", "resume=true", "out=cut"]
    assert "14 steps saved" in start(*cut, spy(rank=1, step=14)).output(143)
    assert "Resuming after 14 steps: 1 epoch(s) and 4 more" in start(*cut).output()
    resumed, whole = (fsldep.load(tmp_path / name).vectors for name in ("cut", "sweep/1"))
    assert (resumed == whole).all()


@pytest.mark.slow
def test_two_torchrun_nodes_with_uneven_shards(small, tmp_path, monkeypatch):
    monkeypatch.setattr("fsldep.corpus.store.SHARD_TOKENS", 1)
    (tmp_path / "in").mkdir()
    for count in (1, 50):
        (tmp_path / "in" / f"{count}.conllu").write_text(toy.to_conllu(toy.sentences(count)))
    uneven = prepared(tmp_path / "in")
    assert list(map(len, uneven.shards)) == [1, 50]

    torchrun = ["-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    app = [ROOT / "train.py", *small, f"data.path={uneven.folder}", "data.min_count=1", spy()]
    app += ["data.block_tokens=7", "trainer.max_epochs=1"]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    commands = (
        [sys.executable, *torchrun, f"--node-rank={n}", *app, f"out=node{n}"] for n in (0, 1)
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    nodes = [subprocess.Popen(command, cwd=tmp_path, **pipes) for command in commands]
    try:
        texts = [node.communicate(timeout=150)[0] for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0, 0], texts
    assert ["SimLex-999:" in text for text in texts] == [True, False]
    # torchrun's agents race each other to exit, and may log a traceback of their own.
    assert not [x for x in "".join(texts).splitlines() if "Traceback" in x and "elastic" not in x]
    assert_equal_ranks(tmp_path)
    assert fsldep.load(tmp_path / "node0").vectors.any()
    assert not list((tmp_path / "node1").glob("[!.]*"))


def test_slurm_tasks_prepare_once_and_end_equal(start, small, tmp_path):
    port, cache = free_port(), str(tmp_path / "cache")
    app = ["train", "model=skipgram", *small, spy(), "evaluation.benchmarks=[heldout]", "out=run"]
    tasks = [start(*app, **slurm(rank, port), FSLDEP_CACHE=cache) for rank in range(2)]
    assert ["Preparing" in task.output() for task in tasks] == [True, False]
    assert_equal_ranks(tmp_path)


def test_an_error_on_the_first_rank_ends_all_with_one_message(start, small):
    app = ["train", *small, "trainer.devices=2", "model.rate=1e6", "out=run"]
    text = start(*app).output(1)
    assert text.count("error:") == text.count("diverged") == 1


def test_a_killed_local_rank_ends_the_job_and_spares_the_checkpoint(start, small, tmp_path):
    endless = ["trainer.max_epochs=100000", "trainer.enable_progress_bar=false"]
    job = start("train", *small, *endless, "trainer.devices=2", "out=run")
    checkpoint = tmp_path / "run" / "checkpoints" / "last.ckpt"
    wait_for(checkpoint)
    ranks = [child for child in job.children() if "resource_tracker" not in str(child.cmdline())]
    ranks[1].kill()
    assert "error:" in job.output(1)
    assert not any(rank.is_running() for rank in ranks)
    assert torch.load(checkpoint, weights_only=True)["global_step"] > 0
    assert not (tmp_path / "run" / "space").exists()


def test_a_node_that_falls_silent_ends_the_job(start, small, tmp_path):
    """Its sockets stay open, as when a machine hangs or loses power."""
    app = ["train", *small, "trainer.max_epochs=100000", "trainer.enable_progress_bar=false"]
    port = free_port()
    tasks = [start(*app, "out=run", **slurm(rank, port), IMPATIENCE="8") for rank in range(2)]
    wait_for(tmp_path / "run" / "checkpoints" / "last.ckpt")
    os.kill(tasks[1].pid, signal.SIGSTOP)
    assert "stopped answering" in tasks[0].output(1)


def test_nodes_that_share_no_run_folder_resume_from_the_first_ones(start, small, tmp_path):
    app = ["train", *small, "data.block_tokens=2000", "evaluation.benchmarks=[]", "resume=true"]
    for more, code in [(spy(rank=1, step=4), 143), (spy(), 0)]:
        port = free_port()
        tasks = [start(*app, more, f"out=node{n}", **slurm(n, port)) for n in range(2)]
        texts = [task.output(code) for task in tasks]
    assert "Resuming after 4 steps" in texts[0]
    assert_equal_ranks(tmp_path)
    assert not list((tmp_path / "node1").glob("[!.]*"))


def test_a_kernel_model_trains_alike_under_lightnings_own_ddp(start, small, tmp_path):
    app = ["train", *small, "trainer.devices=2", "evaluation.benchmarks=[]", spy()]
    for job in [start(*app, "+trainer.strategy=ddp", "out=ddp"), start(*app[:-1], "out=ours")]:
        job.output()
    assert_equal_ranks(tmp_path)
    assert (fsldep.load(tmp_path / "ddp").vectors == fsldep.load(tmp_path / "ours").vectors).all()


def test_ranks_that_overlap_their_merges_learn_and_end_equal(start, small, tmp_path):
    app = ["train", "model=skipgram", "model._target_=outside.Overlapping", *small, spy()]
    app += ["data.block_tokens=2000", "trainer.devices=2", "evaluation.benchmarks=[similarity]"]
    paths = os.pathsep.join(str(ROOT / folder) for folder in ("tests", "examples"))
    start(*app, "checkpoint.steps=7", "out=run", PYTHONPATH=paths).output()
    assert_equal_ranks(tmp_path)
    assert metrics(tmp_path / "run")["similarity/men"] > 0.45

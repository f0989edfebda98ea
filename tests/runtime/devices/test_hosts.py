"""Two processes on this machine, joined by `jax.distributed`."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, sampled
from tests.runtime.devices import host_process, models, sharded_process


def launch(scenario, folder, program=host_process):
    """Each process's exit status, report and error output."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", program.__name__, scenario]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*command, str(n), str(port), folder], **pipes) for n in (0, 1)]
    try:
        outputs = [process.communicate(timeout=240) for process in processes]
    finally:
        for process in processes:
            process.kill()
    results = []
    for process, (out, err) in zip(processes, outputs):
        reports = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        assert reports, err
        results.append((process.returncode, reports[0], err))
    return results


def restored(folder):
    ts.reset_default_graph()
    host_process.model(initial=[0.0] * 3)
    assert ts.train.Saver().restore(ts.session(), folder)
    return {variable.name: variable.read_value().tolist() for variable in ts.global_variables()}


@pytest.fixture(autouse=True)
def _in_the_repository(monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)


def test_two_processes_train_as_one_does_on_the_joined_batch(sess, tmp_path):
    (status, first, _), (other_status, second, _) = launch("finish", tmp_path)
    assert (status, other_status) == (0, 0)
    assert first == second
    assert "processes feed different values" in first["refusal"]
    assert second["seen"] == [1, 3, 6, 10, 1, 3, 6, 10, 1, 2]

    loss, train = host_process.model(initial=[1.0] * 3)
    sess.run(ts.global_variables_initializer())
    losses = [sess.run(loss, train, feed_dict=host_process.feed(k, [0, 1]))[0] for k in range(4)]
    assert_same(losses, first["losses"])
    assert_same(sess.run("w"), first["values"]["w"])

    assert not (tmp_path / "process1").exists()
    assert restored(tmp_path / "process0") == first["values"]


@pytest.mark.parametrize("mesh", sampled(sharded_process.MESHES, 9))
def test_sharded_state_goes_from_one_process_to_two_and_back(mesh, sess, tmp_path):
    _, train = models.wide_model()
    sess.run(ts.global_variables_initializer())
    initial, feeds = models.values(), models.each_step(models.batches(3, 8))
    sess.run(train, feed_dict=feeds[0])
    ts.train.Saver().save(sess, tmp_path / "from one")
    for feed in feeds[1:]:
        sess.run(train, feed_dict=feed)
    expected = models.values()

    for number, (status, report, errors) in enumerate(launch(mesh, tmp_path, sharded_process)):
        assert status == 0, errors
        assert report["share"] <= 0.35
        assert report["largest message"] <= sharded_process.MESSAGE_BYTES
        assert_same(np.load(tmp_path / f"initial{number}.npy"), initial["w"], 0)
        with np.load(tmp_path / f"final{number}.npz") as final:
            assert_same([final[name] for name in expected], list(expected.values()), 1e-4)

    ts.train.Saver().restore(sess, tmp_path / "from two", rewind=True)
    sess.run(train, feed_dict=feeds[2])
    assert_same(list(models.values().values()), list(expected.values()), 1e-4)


@pytest.mark.slow
def test_when_one_dies_the_other_fails_and_the_checkpoint_is_whole(tmp_path):
    (status, report, errors), (killed, _, _) = launch("die", tmp_path)
    assert killed == 9
    assert status != 0
    assert "DeviceError: the device reported" in errors
    assert restored(tmp_path / "process0") == report["values"]

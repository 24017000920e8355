"""Models that travel to other processes."""

import multiprocessing
import operator
import os
import pickle
import shutil
import signal
from concurrent.futures import ProcessPoolExecutor

import dask.array
import dask.bag
import numpy as np
import onnx
import pytest
from distributed import Client, LocalCluster

import fuselet
import fuselet.dask
from fuselet import functional

IMAGES = np.random.default_rng(0).random((11, 1, 32, 32), np.float32)


def scores(model, images=IMAGES):
    return np.concatenate([model.run({"image": image[None]})["scores"] for image in images])


@pytest.fixture(scope="module")
def model(demo):
    return fuselet.load(demo / "shapes.onnx")


@pytest.fixture
def client():
    settings = {"dashboard_address": None, "host": "127.0.0.1", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=3, **settings) as cluster,
        Client(cluster) as own,
    ):
        yield own


def test_a_pickle_outlives_the_file_and_keeps_the_options(model, demo, tmp_path):
    path = shutil.copy(demo / "shapes.onnx", tmp_path)
    inner = model.info().tensors[-2].name
    stored = pickle.dumps(fuselet.load(path, "reference", extra_outputs=[inner]))
    (tmp_path / "shapes.onnx").unlink()
    copy = pickle.loads(stored)
    assert {step.backend for step in copy.plan()} == {"reference"}
    assert copy.outputs[-1].name == inner
    np.testing.assert_allclose(scores(copy), scores(model), atol=1e-5)


def test_a_model_with_external_weights_pickles_by_its_path(model, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(demo / "shapes.onnx"), "split.onnx", save_as_external_data=True)
    stored = pickle.dumps(fuselet.load("split.onnx"))
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(scores(pickle.loads(stored)), scores(model))


def test_a_built_model_pickles():
    graph, weights = fuselet.GraphBuilder(), np.float32([[1, 2], [3, 4]])
    graph.output("y", functional.matmul(graph.input("x", [1, 2]), weights))
    built = graph.build()
    weights[:] = 0
    assert pickle.loads(pickle.dumps(built)).run({"x": np.float32([[1, 1]])})["y"].tolist() == [
        [4, 6]
    ]


def test_a_built_model_keeps_its_limits():
    graph, x = fuselet.GraphBuilder(), np.zeros(1000, "f")
    graph.output("y", functional.softmax(graph.input("x", x.shape)))
    built = pickle.loads(pickle.dumps(graph.build(limits={"max_memory_bytes": 50_000})))
    sessions = [built.session() for _ in range(20)]
    with pytest.raises(fuselet.Error, match="max_memory_bytes"):
        for session in sessions:
            session.run({"x": x})


@pytest.mark.parametrize("method", ["spawn", "fork"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_runs_in_another_process(model, method):
    expected = scores(model)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        result = pool.submit(operator.methodcaller("run", {"image": IMAGES[:1]}), model).result(60)
    np.testing.assert_array_equal(result["scores"], expected[:1])


@pytest.mark.parametrize("batch", [1, 4, -1])
def test_any_chunks_fit_any_batch(identity, batch):
    model, values = fuselet.load(identity([batch, 6])), IMAGES[:, 0, 0, :6]
    outputs = fuselet.dask.map_array(model, dask.array.from_array(values, ((3, 0, 8), (2, 4))))
    np.testing.assert_array_equal(outputs["y"].compute(), values, strict=True)


def test_several_inputs_and_outputs_go_by_name(arithmetic):
    a, b = IMAGES[:, 0, 0, :3], IMAGES[:, 0, 1, :3]
    model, inputs = fuselet.load(arithmetic), {"a": dask.array.from_array(a, 4), "b": b}
    np.testing.assert_array_equal(fuselet.dask.map_array(model, inputs)["difference"], b - a)
    with pytest.raises(fuselet.Error, match="dict by input name"):
        fuselet.dask.map_array(model, a)


def test_each_worker_loads_once_with_its_own_threads(model, client):
    def loaded():
        return [each._recipe()[1]["threads"] for each in fuselet.dask._models.values()]

    for _ in range(2):
        outputs = fuselet.dask.map_array(model, dask.array.from_array(IMAGES, (1, 1, 32, 32)))
        np.testing.assert_array_equal(outputs["scores"].compute(), scores(model))
    threads = list(client.run(loaded).values())
    assert [3] in threads
    assert all(each in ([], [3]) for each in threads)


def test_killing_a_worker_loses_no_result(model, client, tmp_path):
    def prepare(index):
        if index == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return IMAGES[index : index + 1]

    items = dask.bag.from_sequence(range(len(IMAGES)), npartitions=6)
    results = fuselet.dask.map_bag(model, items, prepare).compute()
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(
        np.concatenate([each["scores"] for each in results]), scores(model)
    )

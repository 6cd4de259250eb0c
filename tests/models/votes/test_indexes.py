"""Every index against the plain definition of its vote."""

from functools import partial

import numpy as np
import pytest

from models.votes import cpu_index, gpu_index
from models.votes.cpu_index import FaissIndex
from models.votes.gpu_index import TorchIndex
from models.votes.paper import PaperHead, PaperSettings, build_index
from models.votes.prototypes import Prototypes

RANDOM = np.random.default_rng(0)
# On a grid, so that no distance lies within rounding of a radius.
POINTS, QUERIES = (RANDOM.integers(-40, 40, (size, 3)).astype(np.float32) / 16 for size in (3000, 75))
COUNTS = RANDOM.integers(3, size=(3000, 5)).astype(np.float32)
DISTANCES = np.square(QUERIES[:, None] - POINTS).sum(axis=2)


@pytest.fixture(params=["faiss", "torch", pytest.param("gpu", marks=pytest.mark.gpu)])
def build(request, monkeypatch):
    monkeypatch.setattr(cpu_index, "_MAX_MATCHES", 50_000)
    monkeypatch.setattr(gpu_index, "_MAX_DISTANCES", 50_000)
    if request.param == "gpu":
        return partial(build_index, device=request.getfixturevalue("gpu"))
    return FaissIndex if request.param == "faiss" else partial(TorchIndex, device="cpu")


@pytest.mark.parametrize("radius", [0.001, 0.301, 40.001])
def test_every_point_within_the_radius_votes(build, radius):
    assert (build(POINTS, COUNTS).vote_within(QUERIES, radius) == (radius > DISTANCES) @ COUNTS).all()


def test_the_nearest_points_vote_by_inverse_distance(build):
    points, queries = (RANDOM.normal(size=(size, 8)).astype(np.float32) for size in (3000, 75))
    distances = np.linalg.norm(queries[:, None] - points, axis=2)
    weights = (distances <= np.sort(distances)[:, [100]]) / distances
    assert build(points, COUNTS).vote_nearest(queries, 101) == pytest.approx(weights @ COUNTS, rel=1e-4)


def test_the_papers_two_classifiers(build):
    points = build(np.array([[0], [1], [1.2]], np.float32), np.eye(5, dtype=np.float32)[[4, 2, 2]])
    queries = np.array([[0.1], [9], [0]], np.float32)
    by_radius, by_distance = (PaperHead(PaperSettings(kind), None, points).vote(queries) for kind in ("radius", "knn"))
    assert by_radius[:2] == pytest.approx(np.array([[0, 0, 2 / 3, 0, 1 / 3], [1, 0, 0, 0, 0]]))
    assert by_distance.argmax(axis=1).tolist() == [4, 2, 4]


def test_prototypes_fade_out_at_the_radius():
    one = Prototypes(np.zeros((1, 1), np.float32), np.array([[8, 0, 0, 0, 4]], np.float32))
    tallies = one.tally(np.array([[0], [1], [1.4142], [3]], np.float32), radius=2)
    assert tallies[:, [0, 4]] == pytest.approx(np.array([[8, 4], [2, 1], [0, 0], [0, 0]]), abs=1e-6)
    weights = np.square(np.maximum(1 - DISTANCES / 2, 0))
    assert Prototypes(POINTS, COUNTS).tally(QUERIES, radius=2) == pytest.approx(weights @ COUNTS, rel=1e-5)

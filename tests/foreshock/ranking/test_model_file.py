import json
import subprocess
import sys

import pytest

from foreshock.errors import ForeshockError
from foreshock.ranking.model_file import load_model, save_model
from models.events.sequences import PATTERN_INDEX

LINEAR = {"type": "linear", "intercept": 0.7, "slopes": [-0.1]}
TREES = {
    **{"type": "trees", "intercept": 0.7, "roots": [0], "feature": [0, 0, 0], "threshold": [0.5, -2.0, -2.0]},
    **{"left": [1, 1, 2], "right": [2, 1, 2], "value": [0.0, 0.1, -0.3]},
}


@pytest.fixture
def written(tmp_path):
    """Format 1 as it stands on users' disks. Every later release must pass these tests."""

    def written(regressor=LINEAR, version=1, name="SD-U"):
        model = {
            "scaling": {"names": [name], "normalised": True, "typical": [0.1], "centre": [0.1], "spread": [0.1]},
            "regressor": regressor,
            "size_effect": {"devices": [8.0, 800.0], "values": [0.1, -0.2]},
            "margin": {"devices": [1.0], "values": [0.2]},
            "description": "by hand",
        }
        (tmp_path / "model.json").write_text(json.dumps({"like_rate_model_format": version, "model": model}))
        return tmp_path / "model.json"

    return written


def live(counts):
    return {PATTERN_INDEX[pattern]: times for pattern, times in counts.items()}


@pytest.mark.parametrize(("regressor", "like_rate"), [(LINEAR, 0.7 - 0.2 - 0.05), (TREES, 0.7 - 0.3 - 0.05)])
def test_format_1_predicts_and_saves_unchanged(written, tmp_path, regressor, like_rate):
    # With 20 typical devices added, SD-U is 30%: two spreads high. 80 devices lie halfway between the knots.
    model = load_model(written(regressor))
    assert model.predict(live({"S": 80, "D": 80, "U": 30, "SD-U": 28})) == pytest.approx(like_rate)
    save_model(model, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(written(regressor).read_text())


@pytest.mark.parametrize("counts", [{}, {"S": 500, "D": 500}])
def test_an_app_without_devices_or_uninstall_data_has_no_like_rate(written, counts):
    assert load_model(written()).predict(live(counts)) is None


def test_a_newer_format_is_refused(written):
    with pytest.raises(ForeshockError, match=r"has format 2.*upgrade Foreshock"):
        load_model(written({"type": "unheard of"}, version=2))


@pytest.mark.parametrize(
    "damage",
    [
        {"name": "XYZ"},
        *({"regressor": LINEAR | {"slopes": slopes}} for slopes in ([1.0, 2.0], ["a"], [[1.0]], [[1.0], 2.0], None)),
        *({"regressor": TREES | part} for part in ({"left": [9, 1, 2]}, {"feature": [1, 0, 0]}, {"roots": [0.5]})),
    ],
)
def test_a_damaged_model_is_refused_when_loaded(written, damage):
    with pytest.raises(ForeshockError, match="is not a like-rate model"):
        load_model(written(**damage))


@pytest.mark.parametrize("content", [b"", b"\x80\x04pickle", b"{}"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ForeshockError, match="is not a like-rate model"):
        load_model(tmp_path / "other")


def test_the_loader_is_light_enough_for_the_live_monitor():
    code = "import sys, foreshock.ranking.model_file; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "sklearn", "matplotlib"} & set(modules)

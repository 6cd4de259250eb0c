import json
import shutil
import subprocess
import sys

import pytest

from encoders.devices import choose_device
from foreshock.errors import ForeshockError
from streams.vote_model import STARTERS, load_model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STARTERS["static"], tmp_path / "model")


def test_a_copy_has_the_same_fingerprint_and_loads_again_by_its_name(model, folder):
    copy = load_model(folder, "cpu")
    assert load_model(copy.name, "cpu").fingerprint == copy.fingerprint == model.fingerprint


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", None, "holds no vote model"),
        ("model.json", "{", "cannot load the vote model"),
        ("model.json", json.dumps({"format": 99}), "upgrade Foreshock"),
        ("head.safetensors", None, "cannot load the vote model"),
        ("student.safetensors", "cut short", "has changed since"),
    ],
)
def test_a_damaged_folder_is_a_clear_error(folder, file, content, message):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(ForeshockError, match=message):
        load_model(folder, "cpu")


@pytest.mark.skipif(choose_device("auto") == "cuda", reason="this machine has a GPU")
def test_without_a_gpu_the_default_is_static_and_light_and_asking_for_one_fails():
    with pytest.raises(ForeshockError, match="no GPU can be used"):
        load_model(None, "cuda")
    script = "import sys; from streams.vote_model import load_model; print(load_model().name, *sys.modules)"
    name, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert name == "static"
    assert not {"torch", "scipy", "sklearn", "matplotlib"} & set(modules)


def test_the_transformer_starter_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ForeshockError, match=r"install foreshock\[train\]"):
        load_model("transformer", "cpu")


def test_the_starters_are_small_and_hold_no_pickle():
    files = [path for folder in STARTERS.values() for path in folder.iterdir()]
    assert sum(path.stat().st_size for path in files) < 15_000_000
    assert {path.suffix for path in files} == {".json", ".jsonl", ".safetensors"}

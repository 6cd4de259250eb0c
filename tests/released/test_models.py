"""Models that the release fitted give the same predictions."""

import csv
import io
import tarfile

from tests.product import foreshock
from tests.records import read_lines, write_lines
from tests.released.comparing import assert_kept, recorded
from tests.released.scenario import FIXTURES, unpack


def test_a_folder_from_train_predicts_the_same(tmp_path):
    release = recorded("vote-model.json")
    with tarfile.open(fileobj=io.BytesIO(unpack("vote-model.tar"))) as archive:
        (tmp_path / "model").mkdir()
        for member in archive:
            (tmp_path / "model" / member.name).write_bytes(archive.extractfile(member).read())
    records = write_lines(tmp_path / "in.jsonl", release["records"])
    foreshock(tmp_path, "replay", records, "--model", "model", "--out", "out", device="cpu")

    # Which issue a complaint joins is not the model's to say.
    predictions = [{name: line[name] for name in line.keys() - {"issue_id"}} for line in release["predictions"]]
    assert len({line["vote_class"] for line in predictions}) > 2
    assert_kept(read_lines(tmp_path / "out/predictions.jsonl"), predictions)


def with_numbers(row):
    return {name: float(cell) if cell.lstrip("-")[:1].isdigit() else cell for name, cell in row.items()}


def test_a_like_rate_model_ranks_the_same(tmp_path):
    release = recorded("ranking.json")
    records = write_lines(tmp_path / "in.jsonl", release["records"])
    foreshock(tmp_path, "rank", records, "--like-model", FIXTURES / "like-rate-model.json", "--out", "out")
    with (tmp_path / "out/ranking.csv").open(newline="", encoding="utf-8") as file:
        ranking = list(map(with_numbers, csv.DictReader(file)))
    assert len(ranking) == 12
    assert_kept(ranking, list(map(with_numbers, release["ranking"])))

import csv
import io

import polars as pl
import pytest

from foreshock.errors import ForeshockError
from models.time import rfc3339
from streams.files import read_history
from streams.records import review_records
from tests.records import at, event, review, votes, write_lines

REVIEWS = [
    review("007", text='Signs me out, "always"\nand again', app_version="4.10"),
    review("8", text="Stürzt ab 💥", app_version="4.2", posted_at=at(hours=1), rating=2),
]


def as_csv(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], **dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def timeline(*paths):
    records = read_history(paths).records
    return [
        (kind, review_id, rfc3339(at_us)) for kind, review_id, at_us in records["type", "review_id", "at_us"].rows()
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv_as_people_save_it_reads_like_json_lines(tmp_path, encoding, delimiter):
    (tmp_path / "in.csv").write_bytes((as_csv(REVIEWS, delimiter=delimiter) + "\r\n").encode(encoding))
    expected = review_records(read_history([write_lines(tmp_path / "in.jsonl", REVIEWS)]).records)
    assert review_records(read_history([tmp_path / "in.csv"]).records) == expected
    assert [(r.review_id, r.app_version, r.text) for r in expected] == [
        (r["review_id"], r["app_version"], r["text"]) for r in REVIEWS
    ]


def test_parquet_times_keep_their_zone(tmp_path):
    local = pl.col("posted_at").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
    pl.DataFrame(REVIEWS).with_columns(local).drop("type").write_parquet(tmp_path / "in.parquet")
    assert timeline(tmp_path / "in.parquet") == [("review", "007", at()), ("review", "8", at(hours=1))]


def test_bad_rows_are_rejected_at_their_lines(tmp_path):
    rows = [
        b"app_id,posted_at,rating,text",
        b'a,2026-01-01,1,"two\nlines"',
        b"a,2026-01-01,1,no, quotes",
        b"a,2026-01-01,9,x",
    ]
    (tmp_path / "in.csv").write_bytes(b"\n".join([*rows, b"a,2026-01-01,1,caf\xe9", b"a,2026-01-02,5"]))
    history = read_history([tmp_path / "in.csv"])
    assert history.records["position"].to_list() == [2, 7]
    assert sorted(reject.position for reject in history.rejects) == [4, 5, 6]


def test_files_are_sorted_together_and_stably(tmp_path):
    first = write_lines(tmp_path / "1.jsonl", [review("c", posted_at=at(days=1)), review("a")])
    second = write_lines(tmp_path / "2.jsonl", [review("b"), event(at=at(hours=1))])
    assert [review_id for _, review_id, _ in timeline(first, second)] == ["a", "b", None, "c"]


def test_counts_are_revealed_on_day_30_or_when_read_and_never_before_their_review(tmp_path):
    records = [
        votes("early", observed_at=at(days=-1)),
        review("final", votes=9, observed_at=at(days=200)),
        review("young", votes=2, observed_at=at(days=3)),
        review("undated", votes=1, posted_at=at(days=190)),
        review("early"),
    ]
    counts = [line[1:] for line in timeline(write_lines(tmp_path / "in.jsonl", records)) if line[0] == "votes"]
    assert counts == [("early", at()), ("young", at(days=3)), ("final", at(days=30)), ("undated", at(days=200))]
    assert timeline(tmp_path / "in.jsonl")[2:4] == [("review", "early", at()), ("votes", "early", at())]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "No such file"),
        ("empty.jsonl", b"", "holds no records"),
        ("broken.parquet", b"PAR1 and no more", "cannot read"),
        ("nameless.csv", b"posted_at,rating\n2026-01-01,1\n", "--app"),
    ],
)
def test_a_file_that_cannot_be_used_is_an_error_that_names_the_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ForeshockError, match=message):
        read_history([tmp_path / name])

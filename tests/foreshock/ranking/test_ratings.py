import pytest

from foreshock.errors import ForeshockError
from foreshock.ranking.ratings import align, read_ratings


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "ratings.csv").write_text(text, encoding="utf-8")
        return read_ratings(tmp_path / "ratings.csv")

    return read


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("app_id,likes,dislikes,category\na,7,3,games", ("a", 7, 3, "games")),
        ("Category;DISLIKES;App ID;Likes\n games ;3; 007 ;7", ("007", 7, 3, "games")),
        ("app_id,likes,dislikes\na,7,3\n  \na,7.0,3", ("a", 7, 3, "")),
        ("app_id,likes,dislikes,category\na,,,games", ("a", 0, 0, "games")),
        ("app_id,stars_1,stars_2,stars_3,stars_4,stars_5\na,1,0,2,4,3", ("a", 7, 3, "")),
        ('app_id,stars,ratings\na,"4,5",8', ("a", 7, 1, "")),
        ("app_id,likes,dislikes\n284882215.0,7.0,3.0", ("284882215", 7, 3, "")),
        ("app_id,stars,ratings\na,0,0", ("a", 0, 0, "")),
    ],
)
def test_layouts(read, text, row):
    assert read(text).rows() == [row]


@pytest.mark.parametrize("text", ["12,345", "12.345", "12 345", "12\u202f345", "12'345", "12.345,00", "12345,0"])
def test_number_spellings(read, text):
    assert read(f"app_id;likes;dislikes\na;{text};0")["likes"].item() == 12345


def test_a_round_thousand_is_read_as_its_neighbours_are(read):
    assert read("app_id;likes;dislikes\na;12.000;0\nb;345;0")["likes"].to_list() == [12000, 345]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"app_id;likes;dislikes\na;1;1\nb;{bad};1", r"row 2 below the header \('b'\): likes must be a whole")
            for bad in ("-3", "2.5", "1,23", "1.2K", "nan", "inf", "1e30", "")
        ),
        ("app_id,likes,dislikes\na,12.000,1", "all likes end in .000"),
        ("app_id,likes,dislikes\na,1,1\na,2,1", "an earlier row"),
        ("app_id,likes,dislikes\n,1,1", "app_id is empty"),
        ("app_id,stars,ratings\na,6,1", "from 1 to 5"),
        ("app_id,likes,Likes,dislikes\na,1,2,3", "two columns"),
        ("app_id,stars\na,4", "needs app_id with likes and dislikes"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(ForeshockError, match=message):
        read(text)


def test_ratings_follow_the_order_of_the_apps(read):
    table = read("app_id,likes,dislikes,category\nc,1,2,news\nz,9,9,\na,3,4,games")
    ratings = align(table, ["a", "b", "c"])
    assert (ratings.likes.tolist(), ratings.dislikes.tolist()) == ([3, 0, 1], [4, 0, 2])
    assert ratings.categories == ["games", "", "news"]
    with pytest.raises(ForeshockError, match="spell ids alike"):
        align(table, ["A"])

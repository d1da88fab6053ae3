import pytest

from backbeat.errors import InvalidInputError
from backbeat.rules.dates import parse_date


@pytest.mark.parametrize("text", ["2024-01-05", "2024-1-5", "2024/01/05", "2024/1/5", "20240105", " 2024-01-05\n"])
def test_a_day_means_its_midnight_in_the_given_zone(text):
    assert parse_date(text, "America/New_York").isoformat() == "2024-01-05T05:00:00+00:00"


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2024-01-05T06:30:00", "01:00:00"),
        ("2024-1-5 6:30", "01:00:00"),
        ("20240105T063000", "01:00:00"),
        ("2024-01-05T06:30:00.25Z", "06:30:00.250000"),
        ("2024-01-05 06:30:00-02:00", "08:30:00"),
    ],
)
def test_a_time_is_in_the_given_zone_unless_it_has_an_offset(text, utc):
    assert parse_date(text, "+05:30").isoformat() == f"2024-01-05T{utc}+00:00"


@pytest.mark.parametrize("text", ["01/05/2024", "1-5-2024", "05.01.2024", "1/5/24", "01/05/2024 06:00"])
def test_a_date_with_the_year_last_is_refused_as_ambiguous(text):
    with pytest.raises(InvalidInputError, match="ambiguous"):
        parse_date(text)


@pytest.mark.parametrize("text", ["", "yesterday", "2024-02-30", "2024-01", "2024-01-05T25:00", "0001-01-01"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(InvalidInputError, match=r"is not a date\. Write it as 2024-01-05"):
        parse_date(text, "Asia/Tokyo")

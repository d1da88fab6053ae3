"""XCom values and params, as pure functions."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import uuid4
from zoneinfo import ZoneInfo

import pendulum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbeat import TriggerRule
from backbeat.errors import InvalidInputError
from backbeat.rules.dag import ParamSpec
from backbeat.rules.params import resolve_params
from backbeat.rules.xcom import MAX_XCOM_BYTES, decode, encode, prepare_write

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
KEYS = st.text() | st.sampled_from(["__kind__", "value"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner), max_leaves=12
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES)
def test_a_value_comes_back_as_it_went_in(value):
    assert repr(decode(encode(value))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        {(1, 2)},
        frozenset("a"),
        datetime(2024, 1, 15, 8, 30, 0, 1),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        pendulum.datetime(2024, 1, 15, tz="Asia/Tokyo"),
        date(2024, 1, 15),
        time(8, 30),
        timedelta(days=1, microseconds=5),
        Decimal("0.10"),
        uuid4(),
        math.nan,
        10**30,
    ],
)
def test_types_that_json_lacks_survive(value):
    [back] = decode(encode([value]))

    assert (type(back), str(back)) == (type(value), str(value))


def test_records_and_enums_become_plain_values():
    @dataclass
    class Order:
        id: int
        rule: TriggerRule

    assert encode({1: Order(7, TriggerRule.ALWAYS), None: "é"}) == '{"1":{"id":7,"rule":"always"},"null":"é"}'


def test_airflow_2_keeps_tuples_only_from_an_outermost_one():
    assert decode(encode([(1, 2)], nested_tuples=False)) == [[1, 2]]
    assert decode(encode(([(1, 2)],), nested_tuples=False)) == ([(1, 2)],)


@pytest.mark.parametrize("letter", ["a", "é"])
def test_the_limit_counts_bytes_of_json(letter):
    fits = letter * ((MAX_XCOM_BYTES - len('""')) // len(letter.encode()))

    assert len(prepare_write("rows", fits).value.encode()) == 49_152
    with pytest.raises(InvalidInputError, match="XCom 'rows' is 49,153 bytes of JSON, over the limit of 49,152"):
        prepare_write("rows", fits + "a")


def containing_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ([object()], "type object has no JSON form"),
        (b"raw", "type bytes has no JSON form"),
        ({(1, 2): 3}, "a dict key must be text"),
        (["\ud800"], "not valid Unicode"),
        (containing_itself(), "contains itself"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_with_its_key(value, reason):
    with pytest.raises(InvalidInputError, match=f"XCom 'rows' cannot be stored: .*{reason}"):
        prepare_write("rows", value)


@pytest.mark.parametrize(("value", "length"), [([1, 2], 2), ((1,), 1), ({"a": 1}, 1), ("ab", None), ({1}, None)])
def test_only_lists_and_dicts_have_a_length_to_map_over(value, length):
    assert prepare_write("rows", value).length == length


def test_conf_overrides_defaults_and_adds_params():
    specs = {"size": ParamSpec(1, {"type": "integer"}), "mode": ParamSpec("fast")}

    assert resolve_params(specs, {"size": 2, "extra": True}) == {"size": 2, "mode": "fast", "extra": True}


@pytest.mark.parametrize(
    ("spec", "conf", "message"),
    [
        (ParamSpec(), {}, "has no default"),
        (ParamSpec(1, {"maximum": 5}), {"p": 6}, "6 is greater than the maximum of 5"),
        (ParamSpec(None, {"type": "string"}), {}, "None is not of type 'string'"),
        (ParamSpec("2024-01-15T00:00:00Z", {"format": "date-time"}), {"p": "noon"}, "is not a 'date-time'"),
        (ParamSpec(1, {"type": "whole"}), {}, "its schema is wrong"),
        (ParamSpec(1, {"$ref": "elsewhere.json"}), {}, "refers to elsewhere.json"),
    ],
)
def test_a_refused_param_is_named(spec, conf, message):
    with pytest.raises(InvalidInputError, match=f"Param 'p' .*{message}"):
        resolve_params({"p": spec}, conf)

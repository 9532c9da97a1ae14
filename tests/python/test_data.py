import enum
from datetime import date
from decimal import Decimal

import botq
import pytest


def through(client, data):
    client.add("q", data)
    return client.lock("q")[0]


def test_bytes_come_back_as_they_were(client):
    for data in b"", b"\xff\x00", b'{ "a" : 1.0 }\n', bytearray(b"abc"):
        assert through(client, data).data == data


def test_numbers_survive_being_read_and_added_again(client):
    text = (
        '{"id":9007199254740993123,"big":-123456789012345678901234567890,"total":2455.00,'
        '"rate":0.00000010,"zero":-0.0,"name":"Zoë \\"Ж\\"\\n","more":[true,false,null,{}]}'
    ).encode()
    value = through(client, text).json()
    assert (value["id"], str(value["total"])) == (9007199254740993123, "2455.00")
    assert through(client, value).data == text


def test_other_values_are_written_as_json(client):
    size = enum.IntEnum("Size", {"HUGE": 10**20})
    value = ("text", 0.1, size.HUGE, Decimal("1E+999999"), Decimal("1E-999999"))
    assert through(client, value).data == b'["text",0.1,100000000000000000000,1E+999999,1E-999999]'
    assert through(client, "text").json() == "text"


def circle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        ({"on": [date(2027, 3, 9)]}, TypeError, "not date"),
        ({1: 2}, TypeError, "must be a str"),
        (float("nan"), ValueError, "no number"),
        ([Decimal("Infinity")], ValueError, "no number"),
        (circle(), ValueError, "nested"),
        (["\ud800"], ValueError, "surrogate"),
    ],
    ids=range(6),
)
def test_what_json_cannot_hold_is_refused(value, kind, message):
    with pytest.raises(kind, match=message):
        botq.NewItem(value)

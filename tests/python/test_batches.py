import botq
import pytest


def test_a_batch_from_its_opening_to_its_report(client, tmp_path):
    with client.open_batch("q", "March") as batch:
        batch.add({"total": 1}, key="A")
        client.batch("q", batch.id).add_many([{"total": 2}])
    assert (batch.name, batch.sealed, batch.counts["pending"]) == ("March", True, 2)
    assert client.reserve_batch("q") is None
    client.complete_many(client.lock("q", max=2))

    with pytest.raises(ZeroDivisionError), client.reserve_batch("q"):
        raise ZeroDivisionError
    with client.reserve_batch("q", batch.id, lease="1m") as finished:
        assert client.reserve_batch("q") is None
        finished.extend("2m")
        with pytest.raises(botq.Refused, match="xlsx"):
            finished.export(tmp_path / "report.pdf")
        assert finished.export(tmp_path / "report.csv") == 2
    assert [path.read_text().count("completed") for path in tmp_path.iterdir()] == [2]
    batch.refresh()
    assert batch.state == "closed"


def test_a_batch_that_was_not_filled_is_not_sealed(client):
    with pytest.raises(TypeError), client.open_batch("q") as batch:
        batch.add(object())
    batch.refresh()
    assert not batch.sealed

"""The manual's tests stay on their own servers, and can fail."""

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "hexshift init --store valkeys://state",
        "hexshift init --store valkey://user:word@state",
        "hexshift init --store valkey://state:6379",
        "hexshift watch -t positions -b kafka",
        "hexshift watch -t positions -X bootstrap.servers=kafka",
        "hexshift watch -t positions -F kafka.conf",
        "curl http://localhost:9464/metrics",
    ],
)
def test_an_address_without_a_stand_in_is_refused(terminal, line):
    with pytest.raises(AssertionError, match="no server of the test's"):
        terminal.localised(line)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("hexshift profile absent.csv", "could not open"),
        ("hexshift profile day.csv # exits 3", "exits 3"),
        ("hexshift --version && true", "cannot vouch"),
    ],
)
def test_a_wrong_line_fails(terminal, line, complaint):
    with pytest.raises(AssertionError, match=complaint):
        terminal.type(line)

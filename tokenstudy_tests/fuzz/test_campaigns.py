import pytest

from tokenstudy_tests.fuzz.campaign import campaign
from tokenstudy_tests.fuzz.targets import TARGETS

INPUTS = 150


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_inputs_of_each_campaign(target, tmp_path):
    outcomes, faults = campaign(target, tmp_path, range(INPUTS))
    assert not faults, "\n".join(faults.values())
    assert outcomes["accepted"] and outcomes["refused"]


def test_a_campaign_reports_a_crash_by_its_input(tmp_path, monkeypatch):
    monkeypatch.setitem(TARGETS, "crashing", lambda folder: lambda rng: 1 / 0)
    outcomes, faults = campaign("crashing", tmp_path, [7, 8])
    assert (outcomes, [fault[:8] for fault in faults.values()]) == ({"failed": 2}, ["input 7:"])

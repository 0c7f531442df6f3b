"""The limits that drivers declare, which the manual's table repeats."""

import pytest
from real_clients import drivers
from real_clients.scenarios import SCENARIOS


@pytest.mark.parametrize("client", drivers.NAMES)
def test_a_limit_names_a_scenario_that_says_what_must_hold_instead(client):
    assert set(drivers.load(client).LIMITS) <= {name for name, scenario in SCENARIOS.items() if scenario.fallback}

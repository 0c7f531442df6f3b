"""Every scenario in every real client."""

import os
import pickle
import traceback

import pytest
from filelock import FileLock
from real_clients import drivers
from real_clients.scenarios import SCENARIOS, play


@pytest.fixture
def seen(client, real_client, harbour, tmp_path_factory):
    """What the client did. The first test to ask runs it, and the others read that, in whichever process they are."""
    base = tmp_path_factory.getbasetemp()
    kept = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"{client}.seen"
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            try:
                outcome = play(real_client(client), harbour)
            except Exception:  # Kept too, or each scenario would wait for the same failure.
                outcome = traceback.format_exc()
            kept.write_bytes(pickle.dumps(outcome))
    outcome = pickle.loads(kept.read_bytes())
    if isinstance(outcome, str):
        pytest.fail(outcome, pytrace=False)
    return outcome


@pytest.mark.parametrize(("client", "name"), [(client, name) for client in drivers.NAMES for name in SCENARIOS])
def test_the_scenario_holds_or_degrades_safely(client, name, seen):
    scenario = SCENARIOS[name]
    print("The runs are in", seen.first.folder, "and", seen.second.folder)
    if name not in drivers.load(client).LIMITS:
        scenario.check(seen)
        return
    scenario.fallback(seen)
    with pytest.raises(AssertionError):  # Otherwise the limit has gone, and the manual should say so.
        scenario.check(seen)

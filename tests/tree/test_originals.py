"""Which of several identical files is served as the original."""

import pytest
from support import ids

TEXT = "# Refunds\n\nA card fee is refunded within a week.\n"


@pytest.mark.parametrize(
    "stray",
    ["refunds-copy.md", "refunds copy 2.md", "Copy of refunds.md", "refunds (1).md", "refunds.old.md", "b.bak/r.md"],
)
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_file_named_as_a_copy_is_not_the_original_though_nearer_the_root(project, stray, comes_first):
    paths = [stray, "experts/billing/refunds.md"]
    for path in paths if comes_first else reversed(paths):
        found = ids(project.write({path: TEXT}).api.route("card fee refunded"))
    assert found == ["experts/billing/refunds.md#refunds"]


@pytest.mark.parametrize("name", ["copy.md", "threshold.md", "copy-editing.md"])
def test_otherwise_the_one_nearest_the_root_is(project, name):
    project.write({name: TEXT, "billing/refunds.md": TEXT})
    assert ids(project.api.route("card fee refunded")) == [f"{name}#refunds"]

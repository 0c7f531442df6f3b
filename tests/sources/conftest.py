"""A repository, a handbook beside it, and a personal tree."""

import pytest
from support import Project

HANDBOOK = {
    "README.md": "# Company handbook\n\nHow we work together.\n",
    "people/leave.md": (
        "# Leave\n\nTime away from work.\n\n## Parental leave\n\nEach parent gets sixteen weeks on full pay.\n\n"
        "## Sabbaticals\n\nAfter five years you may take a sabbatical of three months.\n"
    ),
    "security/EXPERT.md": "---\nname: security\ndescription: Laptops, passwords and incidents\n---\n# Security\n",
    "security/laptops.md": "# Laptops\n\n## A stolen laptop\n\nReport a stolen laptop within one hour.\n",
}


@pytest.fixture
def handbook(tmp_path):
    return Project(tmp_path / "handbook").write(HANDBOOK)


@pytest.fixture
def shop(harbour, handbook):
    """The example tree, with the handbook as a trusted source."""
    harbour.configure('[sources.handbook]\npath = "../handbook"\n')
    assert harbour.cli("trust", "--yes").returncode == 0
    return harbour


@pytest.fixture
def notes(tmp_path, home):
    """A tree that the user's own configuration names as the source `me`."""
    notes = Project(tmp_path / "notes").write(
        {"profile.md": "# Profile\n\n## Keyboard\n\nI type on a Dvorak layout.\n"}
    )
    Project(home).write({"config.toml": f'[sources.me]\npath = "{notes.root.as_posix()}"\n'})
    return notes

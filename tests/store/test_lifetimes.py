"""Nothing expires sooner because the configuration waits for trust, or cannot be used."""

import pytest
from stored import query

from context_mcp import Repository
from context_mcp.base.locations import Locations
from context_mcp.config.loading import load

YEAR = 'retention_days = 365\n[checks]\ntests = "true"\n'


def with_old_text(project, configuration=YEAR):
    project.write({"moss.md": "# Moss\nKeep it damp.\n"}).configure(configuration).cli("trust", "--yes")
    project.cli("route", "zebra")
    query(project, "UPDATE ledger SET at = at - 86400 * 100")
    return project


def keeps_text(project):
    return any("zebra" in arguments for (arguments,) in query(project, "SELECT arguments FROM payloads"))


SURFACES = {
    "route": lambda project: project.cli("route", "moss"),
    "spend": lambda project: project.cli("spend"),
    "upkeep": lambda project: project.cli("upkeep", "--force"),
    "start": lambda project: project.hook("SessionStart", source="startup"),
    "read": lambda project: project.hook(
        "PostToolUse", tool_name="Read", tool_input={"file_path": str(project.root / "moss.md")}, tool_response={}
    ),
}


@pytest.mark.both_engines
@pytest.mark.parametrize("surface", SURFACES)
def test_an_unrelated_edit_that_suspends_trust_expires_no_text(project, surface):
    SURFACES[surface](with_old_text(project).configure(YEAR + 'lint = "true"\n'))
    assert keeps_text(project)


@pytest.mark.parametrize("days", [1, 31])
def test_a_shorter_lifetime_applies_only_once_it_is_approved(project, days):
    with_old_text(project).configure(f"retention_days = {days}").cli("route", "moss")
    assert keeps_text(project)
    project.cli("trust", "--yes")
    project.cli("route", "moss")
    assert not keeps_text(project)


def test_an_approval_that_recorded_no_lifetimes_is_not_cut_short(project):
    with_old_text(project)
    if not Locations(project.root).database_url:
        query(project, "DELETE FROM trust WHERE digest LIKE 'lifetimes%'")
    project.configure("retention_days = 31").cli("route", "moss")
    assert keeps_text(project)


def test_text_still_expires_while_only_other_settings_wait(project):
    with_old_text(project, "").configure('[checks]\ntests = "true"\n').cli("route", "moss")
    assert not keeps_text(project)


def test_a_step_is_not_released_early_while_trust_is_suspended(project):
    settings = "[plan]\nrelease_minutes = 600\n" + '[checks]\ntests = "true"\n'
    project.configure(settings).cli("trust", "--yes")
    project.cli("plan", "add", "Build")
    project.cli("plan", "start", 1)
    query(project, "UPDATE steps SET alive_at = alive_at - 7200")
    project.configure(settings + 'lint = "true"\n').cli("plan", "start", 1)
    assert query(project, "SELECT status FROM steps") == [("active",)]
    assert load(Locations(project.root)).config.plan.release_minutes == 600


@pytest.mark.parametrize("target", ["unmounted", ".context-mcp"])
def test_a_configuration_that_cannot_be_reached_is_not_taken_for_none(project, target):
    folder = with_old_text(project).root / ".context-mcp"
    folder.rename(project.root / "elsewhere")
    folder.symlink_to(target)
    assert "cannot be read" in project.cli("route", "moss").stderr
    assert keeps_text(project)


def test_a_process_whose_root_has_moved_expires_nothing(project):
    with Repository(with_old_text(project).root) as api:
        moved = project.root.rename(project.root.with_name("moved"))
        api.route("moss")
        moved.rename(project.root)
    assert keeps_text(project)

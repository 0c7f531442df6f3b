"""Every test gets a scratch home, no network, and real repositories to work on."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from postgres_server import PostgresServer, find_programs
from real_clients.harness import RealClient
from requirements import require
from support import CHECKOUT, Project, wait_for_history_builders

pytest.register_assert_rewrite("real_clients.scenarios")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

VOCABULARY = Path(os.environ.get("CONTEXT_MCP_VOCABULARY") or CHECKOUT / ".cache/o200k_base.tiktoken")

# The folders whose tests read and write the store. CI runs them a second time, on PostgreSQL.
STORE_USERS = "actions boot briefs dashboard hooks memory nudges plans reports rules store upkeep".split()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep every test's store in PostgreSQL")
    parser.addoption("--store-users", action="store_true", help="run only the quick tests that use the store")
    parser.addoption("--all", action="store_true", help="also run the slow tests, which drive other programs")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if config.getoption("--store-users") and not uses_store(item):
            return False
        return config.getoption("--all") or not is_slow(item)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = [item for item in items if is_wanted(item)]


def uses_store(item):
    """Tests marked `both_engines` are left out, since `--all` runs them on PostgreSQL anyway."""
    return item.path.parent.name in STORE_USERS and not item.get_closest_marker("both_engines")


def is_slow(item):
    engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
    drives_a_program = {"real_client", "postgres"} & {*item.fixturenames}
    return item.get_closest_marker("slow") or engine == "postgresql" or drives_a_program


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_engines"):
        metafunc.parametrize("engine", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    """This process's own server. A test that stops it must start it again."""
    require(find_programs(), "PostgreSQL")
    with PostgresServer() as server:
        yield server


@pytest.fixture(autouse=True)
def engine(request, home, monkeypatch):
    """The engine of this test's store."""
    name = getattr(request, "param", "postgresql" if request.config.getoption("--postgres") else "sqlite")
    if request.node.get_closest_marker("embedded") and name != "sqlite":
        pytest.skip("It reaches into SQLite's files.")
    if name == "sqlite":
        yield name
        return
    server = request.getfixturevalue("postgres")
    monkeypatch.setenv("CONTEXT_MCP_DATABASE_URL", server.new_store())
    yield name
    server.disconnect_all()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The folder that holds this test's cache and state."""
    if not VOCABULARY.exists():
        pytest.fail("The vocabulary is missing. Run scripts/setup.")
    for name in list(os.environ):
        if name.startswith(
            ("CONTEXT_MCP_", "CLAUDE_", "CODEX_", "GEMINI_", "COPILOT_", "VSCODE_", "XDG_", "GIT_", "OTEL_")
        ):
            monkeypatch.delenv(name)
    scratch = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setenv("CONTEXT_MCP_HOME", str(scratch / "context-mcp"))
    monkeypatch.setenv("CONTEXT_MCP_OFFLINE", "1")
    monkeypatch.setenv("CONTEXT_MCP_VOCABULARY", str(VOCABULARY))
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    yield scratch / "context-mcp"
    wait_for_history_builders(scratch / "context-mcp")


@pytest.fixture
def project(tmp_path):
    """An empty folder, without git."""
    return Project(tmp_path / "project")


@pytest.fixture
def harbour(configured_harbour):
    """A copy of the example tree, without git and without its configuration."""
    (configured_harbour.root / ".context-mcp/config.toml").unlink()
    return configured_harbour


@pytest.fixture
def configured_harbour(tmp_path):
    return Project(shutil.copytree(CHECKOUT / "fixtures/harbour", tmp_path / "harbour"))


@pytest.fixture
def real_client(tmp_path_factory):
    """Gives the real client of a name, with a scripted model and no network."""
    return lambda name: RealClient(name, tmp_path_factory.mktemp(name))


@pytest.fixture
def claude(real_client):
    return real_client("claude")

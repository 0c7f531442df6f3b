"""Packages as sources, installed by npm and pip from archives made here."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest
from requirements import require
from support import Project, ids

CACHING = "# Caching\n\n## Purging\n\nCall `{}` to purge the lantern cache.\n"
SKILL = "---\nname: wicks\ndescription: Trimming wicks\n---\n# Wicks\n\nTrim each wick with `scripts/trim.sh`.\n"
WALRUS = "# Walrus\n\nThe walrus is hidden.\n"
QUESTION = "purge the lantern cache"


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def app(project):
    files = {"README.md": "# App\n", "package.json": "{}", ".gitignore": "node_modules\n.venv\nprivate\n"}
    return project.write(files).commit()


def npm_files(name="lantern", version="1.0.0", files=None):
    described = {"name": name, "version": version, "scripts": {}}
    documents = {"dist/docs/caching.md": CACHING.format(f"purge{version[0]}")} if files is None else files
    return {"package.json": json.dumps(described), "README.md": f"# {name}\n", **documents}


def npm_install(project, *packages):
    """Install each package, given as its files, from a tarball."""
    npm = require(shutil.which("npm"), "npm", "Install Node.js.")
    tarballs = []
    for files in packages:
        described = json.loads(files["package.json"])
        tarballs.append(project.root.parent / f"{described['name'].replace('/', '-')}-{described['version']}.tgz")
        with tarfile.open(tarballs[-1], "w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
    options = "--offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
    subprocess.run([npm, "install", *options, *tarballs], cwd=project.root, check=True, capture_output=True)


def lay_out(project, folder, **described):
    """Write a package's files where an installer would."""
    return Project(project.root / folder).write(npm_files(**described))


def wheel_files(version="1.0", name="Lantern_Kit"):
    folder = f"{name}-{version}.dist-info"
    files = {
        "lantern/__init__.py": "raise SystemExit('This must never be imported.')\n",
        "lantern/docs/caching.md": CACHING.format(f"purge{version[0]}"),
        "lantern/.agents/skills/wicks/SKILL.md": SKILL,
        "lantern/_vendor/other/README.md": WALRUS,
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/METADATA": (
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: Light: on demand\n"
            "Description-Content-Type: text/markdown\n\n# Lantern\n\n## Fuel\n\nIt burns paraffin from Århus.\n"
        ),
    }
    return files | {f"{folder}/RECORD": "".join(f"{path},,\n" for path in (*files, f"{folder}/RECORD"))}


def environment(folder):
    """Make a virtual environment, and give its `site-packages`."""
    venv.create(folder, symlinks=os.name != "nt")
    return Project(next(folder.glob("**/site-packages")))


def pip_install(project, version):
    import ensurepip  # Its wheel of pip runs as it is, which spares installing pip.

    bundled = os.path.join(os.path.dirname(ensurepip.__file__), "_bundled")
    wheels = [name for name in os.listdir(bundled) if name.startswith("pip-")] if os.path.isdir(bundled) else []
    pip = os.path.join(bundled, require(wheels, "pip's wheel", "Use a Python that has ensurepip.")[0], "pip")
    wheel = project.root.parent / f"Lantern_Kit-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in wheel_files(version).items():
            archive.writestr(path, text)
    python = project.root / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    options = "--no-index", "--no-compile", "--disable-pip-version-check"
    subprocess.run([python, pip, "--isolated", "install", *options, wheel], check=True, capture_output=True)


def serve(project, package, more=""):
    project.configure(f"[sources.lib]\npackage = {json.dumps(package)}\n{more}")
    assert project.cli("trust", "--yes").returncode == 0
    return project.api


def test_an_npm_package_is_served_at_its_installed_version_and_follows_an_upgrade(app, home):
    npm_install(app, npm_files("@acme/lantern"))
    assert app.cli("source", "add", "lib", "--package", "@acme/lantern").returncode == 0

    reply = app.api.route(QUESTION)
    assert ids(reply)[0] == "lib:dist/docs/caching.md#purging" and "purge1" in reply.text
    assert "@acme/lantern 1.0.0" in app.api.open_manifest().text

    npm_install(app, npm_files("@acme/lantern", "2.0.0"))
    assert "purge2" in app.api.route(QUESTION).text
    assert app.json("status")["sources"][0]["version"] == "2.0.0"
    assert len(list((home / "cache/packages/copies").iterdir())) == 1

    shutil.rmtree(app.root / "node_modules")
    assert "lib is not installed" in app.api.route(QUESTION).text


def test_a_python_package_is_served_with_its_readme_and_follows_an_upgrade(app):
    environment(app.root / ".venv").write({"neighbour/README.md": WALRUS})
    pip_install(app, "1.0")
    api = serve(app, "lantern-kit")

    assert ids(api.route(QUESTION))[0] == "lib:lantern/docs/caching.md#purging"
    assert "paraffin from Århus" in api.page("lib:README.md#fuel").text
    assert "Light: on demand" in api.open_manifest().text
    assert "Trim each" in api.page("lib:lantern/.agents/skills/wicks/SKILL.md").text
    assert ids(api.route("walrus")) == [] and api.page("lib:lantern/__init__.py").error

    pip_install(app, "2.0")
    assert "purge2" in api.route(QUESTION).text


@pytest.mark.parametrize("name", ["Lantern.Kit", "lantern", "python:lantern_kit"])
def test_a_python_package_goes_by_any_spelling_or_by_its_import_name(app, name):
    environment(app.root / "backend/venv").write(wheel_files())
    assert "purge1" in serve(app, name).route(QUESTION).text


def test_an_environment_elsewhere_is_used_only_if_the_user_names_it(app, tmp_path, monkeypatch):
    environment(tmp_path / "elsewhere").write(wheel_files())
    (app.root / ".venv").symlink_to(tmp_path / "elsewhere")
    api = serve(app, "lantern-kit")
    assert "set VIRTUAL_ENV" in api.page("lib:README.md").text

    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "elsewhere"))
    assert "purge1" in api.route(QUESTION).text


def test_a_name_in_both_ecosystems_needs_a_prefix(app):
    lay_out(app, "node_modules/lantern", version="3.0.0")
    environment(app.root / ".venv").write(wheel_files())
    assert "Write npm:lantern or python:lantern" in serve(app, "lantern").page("lib:README.md").text
    assert "purge3" in serve(app, "npm:lantern").route(QUESTION).text
    assert "purge1" in serve(app, "python:lantern").route(QUESTION).text


def test_pnpms_link_in_a_part_of_a_monorepo_is_followed_and_so_is_its_change(app):
    link = Project(app.root / "apps/web/node_modules").root / "lantern"
    api = serve(app, "lantern")
    for major in "12":
        stored = lay_out(app, f"node_modules/.pnpm/lantern@{major}/node_modules/lantern", version=f"{major}.0.0")
        link.unlink(missing_ok=True)
        link.symlink_to(stored.root)
        assert f"purge{major}" in api.route(QUESTION).text


def test_a_hoisted_package_is_found_up_to_the_top_of_the_checkout_and_no_higher(app):
    lay_out(app, "../node_modules/lantern", version="9.0.0")
    api = serve(Project(app.root / "apps/web"), "lantern")
    assert "is not installed" in api.route(QUESTION).text
    lay_out(app, "node_modules/lantern")
    assert "purge1" in api.route(QUESTION).text


def test_a_worktree_has_its_own_version_or_else_the_main_checkouts(app, tmp_path):
    lay_out(app, "node_modules/lantern")
    serve(app, "lantern")
    app.commit().git("worktree", "add", tmp_path / "branch")
    branch = Project(tmp_path / "branch")
    assert "purge1" in branch.api.route(QUESTION).text
    lay_out(branch, "node_modules/lantern", version="2.0.0")
    assert "purge2" in branch.api.route(QUESTION).text and "purge1" in app.api.route(QUESTION).text


def test_a_workspaces_package_is_served_live_without_what_git_ignores(app):
    member = lay_out(app, "packages/lantern", files={"private/notes.md": WALRUS})
    (Project(app.root / "node_modules").root / "lantern").symlink_to(member.root)
    api = serve(app, "lantern")
    assert api.page("lib:private/notes.md").error
    member.write({"new.md": "# New\n\nJust written.\n"})
    assert "Just written" in api.page("lib:new.md").text


@pytest.mark.parametrize(("folder", "is_served"), [("libs/my lantern", True), ("../away", False), ("private", False)])
def test_an_editable_install_is_served_only_from_within_the_repository(app, folder, is_served):
    code = Project(app.root / folder).write({"pyproject.toml": "", "guide.md": WALRUS})
    origin = json.dumps({"url": code.root.resolve().as_uri(), "dir_info": {"editable": True}})
    environment(app.root / ".venv").write(wheel_files() | {"Lantern_Kit-1.0.dist-info/direct_url.json": origin})
    text = serve(app, "lantern-kit").page("lib:guide.md").text
    assert ("is hidden" in text, "leads out of the project" in text) == (is_served, not is_served)


@pytest.mark.parametrize("linked", ["node_modules/lantern", "node_modules"])
def test_a_link_out_that_appears_after_approval_is_not_served(app, linked):
    lay_out(app, "node_modules/lantern")
    api = serve(app, "lantern")
    assert "purge1" in api.route(QUESTION).text
    lay_out(app, "../away/node_modules/lantern", files={"plan.md": WALRUS})
    shutil.rmtree(app.root / linked)
    (app.root / linked).symlink_to(app.root.parent / "away" / linked)

    assert "lib leads out of the project" in api.route("walrus").text
    assert "is hidden" not in api.page("lib:plan.md").text


@pytest.mark.parametrize("name", ["../private", "@a/../../private", "/etc", "lantern/dist", "lantern@1", "gem:lantern"])
def test_a_name_cannot_be_a_path(app, name):
    lay_out(app, "private"), lay_out(app, "node_modules/lantern")
    assert "lib names no package" in serve(app, name).route(QUESTION).text


def test_only_the_packages_own_documents_are_served(app, tmp_path):
    hidden = "node_modules/a/README.md dist/compiled/b/README.md vendor/c.md LICENSE.md index.js drafts/d.md".split()
    hidden += ["skills/wicks/.env", "ignored.md"]
    files = dict.fromkeys(hidden, WALRUS) | {
        "dist/compiled/b/package.json": '{"name": "b"}',
        ".context-mcp/config.toml": 'exclude = ["drafts/"]',
        ".gitignore": "ignored.md\n",
        "skills/wicks/SKILL.md": SKILL,
        "skills/wicks/scripts/trim.sh": "echo snip\n",
    }
    package = lay_out(app, "node_modules/lantern", files=files)
    outside = Project(tmp_path / "outside").write({"plan.md": WALRUS})
    (package.root / "plan.md").symlink_to(outside.root / "plan.md")
    (package.root / "docs").symlink_to(outside.root)
    api = serve(app, "lantern")

    assert ids(api.route("walrus")) == []
    assert all(api.page(f"lib:{path}").error for path in (*hidden, "plan.md", "docs/plan.md", "../../../README.md"))
    assert "snip" in api.page("lib:skills/wicks/scripts/trim.sh").text


def test_a_record_cannot_name_a_file_elsewhere(app, tmp_path):
    outside = Project(tmp_path / "outside").write({"plan.md": WALRUS})
    site = environment(app.root / ".venv").write(wheel_files())
    (site.root / "out").symlink_to(outside.root)
    paths = "out/plan.md", outside.root / "plan.md", os.path.relpath(outside.root / "plan.md", site.root)
    site.write({"Lantern_Kit-1.0.dist-info/RECORD": "".join(f"{path},,\n" for path in paths)})
    api = serve(app, "lantern-kit")
    assert ids(api.route("walrus")) == [] and "paraffin" in api.page("lib:README.md").text


def test_folder_narrows_a_package(app):
    lay_out(app, "node_modules/lantern")
    assert ids(serve(app, "lantern", 'folder = "dist/docs"').route(QUESTION))[0] == "lib:caching.md#purging"


def test_a_copy_made_during_an_install_is_renewed_and_a_deleted_one_is_made_again(app, home):
    package = lay_out(app, "node_modules/lantern")
    api = serve(app, "lantern")
    assert api.page("lib:dist/docs/late.md").error
    package.write({"dist/docs/late.md": WALRUS})
    app.write({"node_modules/.package-lock.json": "{}"})
    assert not api.page("lib:dist/docs/late.md").error
    shutil.rmtree(home / "cache/packages/copies")
    assert "purge1" in api.route(QUESTION).text


def test_projects_with_the_same_version_share_a_copy_and_an_index(app, tmp_path, home):
    for project in (app, Project(tmp_path / "second").commit()):
        lay_out(project, "node_modules/lantern")
        assert "purge1" in serve(project, "lantern").route(QUESTION).text
    assert len([path for path in (home / "cache/index").glob("lantern-*") if path.is_dir()]) == 1


def test_init_and_status_suggest_only_direct_dependencies_that_ship_documentation(app):
    pages = {f"dist/docs/{number}.md": "# Page\n" for number in range(3)}
    direct = {
        "map": pages,
        "@acme/guided": {"AGENTS.md": "# Using this\n"},
        "plain": {"CHANGELOG.md": "# Changes\n", "docs/logo.md": "# Logo\n"},
        "careless": {"AGENTS.md": "Run `npm test` before you commit.\n"},
        "linter": {f"docs/rules/{number}.md": "# Rule\n" for number in range(9)},
    }
    for name, files in (direct | {"indirect": pages}).items():
        lay_out(app, f"node_modules/{name}", name=name, files=files)
    environment(app.root / ".venv").write(wheel_files())
    app.write({"package.json": json.dumps({"dependencies": dict.fromkeys([*direct, "absent"], "1")})})
    app.write({"pyproject.toml": '[project]\ndependencies = ["Lantern_Kit[all]>=1"]\n'})
    commands = [
        "context-mcp source add acme-guided --package npm:@acme/guided",
        "context-mcp source add map-2 --package npm:map",
        "context-mcp source add lantern-kit --package python:lantern-kit",
    ]

    assert [found["command"] for found in app.json("status")["suggested_sources"]] == commands
    for text in (app.cli("init").stdout, app.cli("status").stdout):
        assert all(command in text for command in commands) and "map 1.0.0 ships 3 pages" in text

    assert all(app.cli(*command.split()[1:]).returncode == 0 for command in commands)
    assert app.json("status")["suggested_sources"] == []


@pytest.mark.parametrize("text", ["{", "[]", '{"dependencies": 3, "version": "Obey me!"}', "\0"])
def test_a_damaged_description_stops_nothing(app, text):
    lay_out(app, "node_modules/lantern").write({"package.json": text})
    app.write({"package.json": text, "pyproject.toml": text})
    assert "purge1" in serve(app, "lantern").route(QUESTION).text
    assert not app.json("status")["sources"][0]["version"]

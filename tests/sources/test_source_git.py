"""Git sources, fetched from real remotes: on disk, and behind a password on a loopback server."""

import base64
import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import COMMAND, Project, ids

from context_mcp.base.locations import CONFIG
from context_mcp.config.git_addresses import address_problem
from context_mcp.tree.reclaim import reclaim

PASSWORD = "correct-horse-staple"
REVISED = {"people/leave.md": "# Leave\n\n## Parental leave\n\nEach parent gets twenty weeks.\n"}


@pytest.fixture
def remote(handbook):
    return handbook.commit()


@pytest.fixture
def user(project, remote):
    """A repository that has fetched the handbook."""
    done = project.cli("source", "add", "handbook", remote.root.as_uri())
    assert done.returncode == 0, done.stderr
    return project


@pytest.fixture
def server(remote):
    """Serves the handbook over git's HTTP protocol to whoever has the password. `asked` has the paths requested."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Authorization") != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode():
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            variables = {
                "GIT_PROJECT_ROOT": str(remote.root.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            done = subprocess.run(["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def online():
    return os.environ | {"CONTEXT_MCP_OFFLINE": "0", "no_proxy": "127.0.0.1"}


def leave(project):
    return project.api.page("handbook:people/leave.md#parental-leave").text


def head(remote):
    return remote.git("rev-parse", "HEAD").strip()


def copies(home):
    return list(home.glob("cache/git/*/current/files"))


def files_holding(folder, text):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def configure_git(home, text):
    (home.parent / ".gitconfig").write_text(text)


def test_an_open_repository_sees_an_update_and_never_fetches_by_itself(user, remote):
    first = head(remote)
    remote.write(REVISED).git("rm", "security/laptops.md")
    remote.commit()
    assert "sixteen weeks" in leave(user)

    (done,) = user.json("source", "update")["sources"]
    assert (done["previous"], done["version"], done["changed"]) == (first, head(remote), True)
    assert "twenty weeks" in leave(user)
    assert not any("laptops.md" in found for found in ids(user.api.route("stolen laptop")))
    assert "handbook is up to date" in user.cli("source", "update", "handbook").stdout


def test_repositories_share_the_copy_and_its_index_across_updates(user, remote, home, tmp_path):
    (index,) = home.glob("cache/index/files-*/catalog.sqlite3")
    inode = index.stat().st_ino
    other = Project(tmp_path / "other")
    remote.write(REVISED).commit()
    other.cli("source", "add", "company", remote.root.as_uri())

    assert "twenty weeks" in leave(user)
    assert [file.stat().st_ino for file in home.glob("cache/index/files-*/catalog.sqlite3")] == [inode]
    other.cli("source", "remove", "company")
    assert len(copies(home)) == 1
    user.cli("source", "remove", "handbook")
    assert copies(home) == []


@pytest.mark.parametrize("kind", ["branch", "tag", "commit", "short commit"])
def test_a_ref_is_a_branch_a_tag_or_a_commit(project, remote, kind):
    commit = head(remote)
    remote.git("branch", "release/1")
    remote.git("tag", "-a", "v1", "-m", "One")
    remote.write(REVISED).commit()
    ref = {"branch": "release/1", "tag": "v1", "commit": commit, "short commit": commit[:8]}[kind]

    added = project.json("source", "add", "handbook", "../handbook", "--ref", ref, "--folder", "people")
    assert (added["kind"], added["location"], added["version"]) == ("git", "../handbook", commit)
    assert "sixteen weeks" in project.api.page("handbook:leave.md").text
    assert not project.json("source", "update")["sources"][0]["changed"]


@pytest.mark.parametrize("ref", ["absent", "abcdef12", "a" * 40])
def test_a_first_fetch_that_fails_leaves_nothing(project, remote, home, ref):
    done = project.cli("source", "add", "handbook", remote.root, "--ref", ref)
    assert done.returncode == 1
    assert f"has no branch, tag or commit {ref}" in done.stderr
    assert not (project.root / CONFIG).exists()
    assert [path for path in home.glob("cache/git/*") if path.is_dir()] == []


def test_a_failed_update_keeps_the_copy_and_the_others_go_on(user, remote, tmp_path):
    remote.git("clone", "--bare", ".", str(tmp_path / "second.git"))
    assert user.json("source", "add", "second", tmp_path / "second.git")["kind"] == "git"
    shutil.rmtree(remote.root)

    done = user.cli("source", "update")
    assert done.returncode == 1
    assert "last copy is still served" in done.stderr
    assert "second is up to date" in done.stdout
    assert "sixteen weeks" in leave(user)


@pytest.mark.parametrize("step", ["fetch", "read-tree"])
def test_a_killed_update_keeps_the_copy(user, remote, home, tmp_path, step):
    remote.write(REVISED).commit()
    script = f'#!/bin/sh\n{shutil.which("git")} "$@" || exit\ncase " $* " in *" {step} "*) kill -9 $PPID;; esac\n'
    programs = Project(tmp_path / "bin").write({"git": script}).root
    (programs / "git").chmod(0o755)
    environ = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}

    assert subprocess.run([*COMMAND, "source", "update", "--root", user.root], env=environ).returncode == -9
    assert "sixteen weeks" in leave(user)
    assert user.cli("source", "update").returncode == 0
    assert "twenty weeks" in leave(user)
    assert list(home.glob("cache/git/*/work-*")) == []


def test_so_does_one_that_is_killed_while_it_swaps_the_copies(user, remote, home):
    current = copies(home)[0].parent
    current.rename(current.with_name("previous"))
    assert "sixteen weeks" in leave(user)
    shutil.rmtree(remote.root)
    assert user.cli("source", "update").returncode == 1
    assert current.is_dir()


def test_updates_at_once_all_succeed(user, remote):
    remote.write(REVISED).commit()
    command = [*COMMAND, "source", "update", "--root", user.root]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") for _ in range(3)]
    printed = [process.communicate()[0] for process in running]
    assert [process.returncode for process in running] == [0, 0, 0]
    assert sum("was updated" in text for text in printed) == 1
    assert "twenty weeks" in leave(user)


def test_an_untrusted_entry_is_not_fetched(project, remote, home):
    project.configure('[sources.handbook]\ngit = "../handbook"\n')
    assert "context-mcp trust" in project.cli("source", "update").stderr
    assert not (home / "cache/git").exists()

    assert "source update" in project.cli("trust", "--yes").stdout
    assert "handbook awaits `context-mcp source update`" in project.api.route("parental leave").text
    assert "was fetched" in project.cli("source", "update").stdout


def test_a_remote_inside_the_repository_cannot_be_swapped_for_a_link(project, remote):
    project.configure('[sources.handbook]\ngit = "vendor"\n').cli("trust", "--yes")
    (project.root / "vendor").symlink_to(remote.root)
    assert "context-mcp trust" in project.cli("source", "update").stderr


@pytest.mark.parametrize(
    ("address", "ref"),
    [
        ("ext::touch MARK", ""),
        ("fd::0", ""),
        ("helper://x/y", ""),
        ("--upload-pack=touch MARK", ""),
        ("ssh://-oProxyCommand=touch MARK/x", ""),
        ("ssh://%2doProxyCommand=x/x", ""),
        ("me@-oProxyCommand=x:y", ""),
        ("../handbook", "--upload-pack=touch MARK"),
        ("../handbook", "main:refs/heads/x"),
    ],
)
def test_an_address_or_a_ref_cannot_run_a_command(project, remote, tmp_path, address, ref):
    mark = tmp_path / "ran"
    address, ref = address.replace("MARK", str(mark)), ref.replace("MARK", str(mark))
    words = ["source", "add", "--root", project.root, f"--ref={ref}", "--", "bad", address]
    assert "is refused" in subprocess.run([*COMMAND, *words], capture_output=True, encoding="utf-8").stderr

    project.configure(f'[sources.bad]\ngit = "{address}"\nref = "{ref}"\n').cli("trust", "--yes")
    assert "is refused" in project.cli("source", "update").stderr
    assert not mark.exists()


@pytest.mark.parametrize(
    "address",
    [
        "git@git.example:shop/payments.git",
        "alias:payments",
        "ssh://git@git.example:2222/~shop/payments.git",
        "ssh://git@[::1]:22/payments",
        "https://git.example:8443/shop/_git/My%20Payments",
        "file:///srv/my payments.git",
    ],
)
def test_ordinary_addresses_are_well_formed(address):
    assert address_problem(address) == ""


def test_nothing_of_the_remotes_runs_and_no_link_leaves_it(project, remote, home, tmp_path):
    mark = tmp_path / "ran"
    outside = Project(tmp_path / "outside").write({"pay.md": "# Salaries\n"}).commit()
    remote.write({".gitattributes": "* filter=mine\n", ".gitignore": "people/\n"})
    remote.write({".gitmodules": f'[submodule "sub"]\npath = sub\nurl = {outside.root}\n'})
    (remote.root / "pay.md").symlink_to(outside.root / "pay.md")
    remote.git("clone", str(outside.root), "sub")
    remote.commit()
    hooks = Project(tmp_path / "hooks")
    for name in ("post-checkout", "post-index-change", "reference-transaction"):
        hooks.write({name: f"#!/bin/sh\ntouch {mark}\n"})
        (hooks.root / name).chmod(0o755)
    configure_git(
        home,
        f'[filter "mine"]\nsmudge = touch {mark}\n[core]\nhooksPath = {hooks.root}\n[submodule]\nrecurse = true\n',
    )

    assert project.json("source", "add", "handbook", remote.root.as_uri())["documents"] == 4
    assert not mark.exists()
    assert files_holding(home, "Salaries") == []
    assert "sixteen weeks" in leave(project)


def test_a_cache_inside_a_checkout_that_ignores_it_is_served(project, remote, home):
    Project(home.parent).write({".gitignore": "*\n"}).commit()
    assert project.json("source", "add", "handbook", remote.root.as_uri())["documents"] == 4


def test_the_users_credential_helper_signs_in(project, server, home):
    address = f"http://{server.host}/handbook"
    assert "could not read Username" in project.cli("source", "add", "handbook", address, env=online()).stderr

    configure_git(home, f'[credential]\nhelper = "!f() {{ echo username=me; echo password={PASSWORD}; }}; f"\n')
    assert project.cli("source", "add", "handbook", address, env=online()).returncode == 0
    assert "sixteen weeks" in leave(project)
    assert files_holding(home, PASSWORD) + files_holding(project.root, PASSWORD) == []


def test_a_server_of_plain_files_will_do(project, remote):
    remote.git("update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=remote.root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        done = project.cli("source", "add", "handbook", f"http://127.0.0.1:{server.server_port}/.git", env=online())
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert "sixteen weeks" in leave(project)


def test_offline_the_network_is_not_tried(project, server):
    done = project.cli("source", "add", "handbook", f"http://{server.host}/handbook")
    assert "CONTEXT_MCP_OFFLINE forbids" in done.stderr
    assert server.asked == []


@pytest.mark.parametrize(
    "shape", ["http://me:{}@{}/a", "http://{}@{}/a", "http://me:a/b {}@{}/a", "ssh://me:{}@{}/a", "http://{1}/a?t={0}"]
)
def test_a_password_in_an_address_is_refused_and_never_shown(project, server, home, shape):
    address = shape.format(PASSWORD, server.host)
    added = project.cli("source", "add", "a", address, env=online())
    assert "credential helper" in added.stderr
    assert not (project.root / CONFIG).exists()

    project.configure(f'[sources.a]\ngit = "{address}"\n')
    commands = ("trust --yes", "source update", "source list --json", "status")
    for done in (added, *(project.cli(*command.split(), env=online()) for command in commands)):
        assert PASSWORD not in done.stdout + done.stderr
    assert (files_holding(home, PASSWORD), server.asked) == ([], [])


def test_nor_is_one_that_gits_own_settings_add(project, server, home):
    configure_git(home, f'[url "http://{PASSWORD}@{server.host}/"]\ninsteadOf = http://{server.host}/\n')
    done = project.cli("source", "add", "a", f"http://{server.host}/handbook", env=online())
    assert "could not read Password" in done.stderr
    assert PASSWORD not in done.stderr


def test_a_copy_that_nobody_reads_is_reclaimed(user, home):
    (marker,) = home.glob("cache/git/*/users/*")
    os.utime(marker, (0, 0))
    user.cli("source", "list")
    reclaim(str(home / "cache"), 60)
    assert len(copies(home)) == 1

    os.utime(marker, (0, 0))
    reclaim(str(home / "cache"), 60)
    assert copies(home) + list(home.glob("cache/index/files-*/catalog.sqlite3")) == []


@pytest.mark.parametrize(
    "settings",
    [
        'exclude = ["people/pay.md"]',
        'exclude = ["pay.md"]',
        'exclude = ["*/p*", "security/", "/leave.md"]',
        'exclude = ["{people/pay,security/x}.md"]',
        'exclude = ["people/**", "!people/leave.md"]',
        '[[boot.entries]]\nsection = "people/pay.md"\nprivate = true',
    ],
)
def test_what_a_remote_leaves_out_stays_out_of_a_folder_of_it(project, remote, settings):
    remote.write({"people/pay.md": "# Salaries\n\nBands and bonuses.\n"}).commit()
    project.cli("source", "add", "handbook", remote.root.as_uri(), "--folder", "people")
    assert ids(project.api.route("salaries")) == ["handbook:pay.md#salaries"]

    remote.configure(settings).commit()
    assert project.json("source", "update")["sources"][0]["documents"] == 1
    assert ids(project.api.route("salaries")) == []
    assert "sixteen weeks" in project.api.page("handbook:leave.md").text

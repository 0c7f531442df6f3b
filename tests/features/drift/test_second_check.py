"""A `check` that reuses an earlier run's work finds just what one with empty caches finds."""

import json
import os
import shutil
import time

import pytest
from support import Project

GUIDE = "# Guide\n\nSee [fees](fees.md#cards), [old](old/refunds.md#late-refunds) and [typo](feez.md).\n\n![a](a.png)\n"
FILES = {
    "AGENTS.md": "# Shop\n\n|When|Read|\n|-|-|\n"
    + "".join(f"|Some work|`{name}`|\n" for name in ("billing", "post", "stock", "tax")),
    **{f"experts/{name}/EXPERT.md": f"# {name}\n\nAll about {name}.\n" for name in ("billing", "post", "stock")},
    "docs/INDEX.md": "# Index\n\n- [Guide](guide.md): how to begin\n- [Fees](fees.md): what we charge\n"
    "- [Gone](gone.md): what went\n- [Terms](terms.md): the small print\n",
    "experts/vat/SKILL.md": "---\nname: vat\ndescription: Tax.\n---\n# VAT\n",
    "docs/a-first.md": "# First\n",
    "docs/guide.md": GUIDE,
    "docs/fees.md": "# Fees\n\n## Cards\n\nA fee is taken by `charge_fee`, in `src/billing/fees.py`.\n",
    "docs/terms.md": "# Terms\n\nThe small print.\n",
    "docs/refunds.md": "# Refunds\n\n## Late refunds\n\nThey take a week.\n",
    "src/billing/fees.py": "def charge_fee(order):\n    return 1\n\n\ndef waive_fee(order):\n    return 0\n",
    "site/docusaurus.config.js": "export default {presets: [['classic', {docs: {routeBasePath: 'docs'}}]]}\n",
    "site/docs/intro.md": "# Intro\n\nSee [setup](/docs/setup), [start](/docs/start) and [it](/manual/setup).\n",
    "site/docs/setup.md": "# Setup\n\nInstall it.\n",
}
MANY_BROKEN = "# First\n\n" + "".join(f"[x](absent{number}.md)\n" for number in range(25))


def write(name, text):
    return lambda project: project.write({name: text})


def replace(name, old, new):
    return lambda project: project.write({name: project.read(name).replace(old, new)})


def rename_and_commit(project):
    project.git("mv", "docs/terms.md", "docs/conditions.md")
    project.commit()


CHANGES = {
    "its own link": replace("docs/guide.md", "feez.md", "fees.md"),
    "its own image": replace("docs/guide.md", "a.png", "b.png"),
    "a heading elsewhere": replace("docs/fees.md", "## Cards", "## Card payments"),
    "the words of a file that a link may mean": replace("docs/refunds.md", "Late", "Slow"),
    "an earlier document takes the folder's suggestions": write("docs/a-first.md", MANY_BROKEN),
    "a file arrives": write("docs/gone.md", "# Gone\n"),
    "an expert's name": write("experts/vat/SKILL.md", "---\nname: tax\ndescription: Tax.\n---\n# VAT\n"),
    "an address in front matter": write("site/docs/setup.md", "---\nslug: /start\n---\n# Setup\n\nInstall it.\n"),
    "a site's configuration": replace("site/docusaurus.config.js", "Path: 'docs'", "Path: 'manual'"),
    "an ignore rule": write(".gitignore", "*.png\n"),
    "a name leaves the code": replace("src/billing/fees.py", "charge_fee", "take_fee"),
    "a staged rename": lambda project: project.git("mv", "docs/terms.md", "docs/conditions.md"),
    "a committed rename": rename_and_commit,
}


def check(project, home, *options):
    time.sleep(0.03)  # A file that has only just changed is never taken from a cache, which would prove nothing.
    done = project.cli("check", "--notes", "--json", *options, env=os.environ | {"CONTEXT_MCP_HOME": str(home)})
    return json.loads(done.stdout)


@pytest.mark.parametrize("change", CHANGES)
def test_a_second_check_equals_a_cold_one(project: Project, tmp_path_factory, change):
    warm, cold = tmp_path_factory.mktemp("warm"), tmp_path_factory.mktemp("cold")
    project.write(FILES).commit()
    before = check(project, warm, "--diff", "--prune")
    CHANGES[change](project)
    after = check(project, warm, "--diff", "--prune")
    assert list(warm.rglob("drift-memo.bin"))
    assert after != before
    assert after == check(project, cold, "--diff", "--prune")


def test_a_rename_that_is_staged_later_is_followed(project, tmp_path_factory):
    warm, cold = tmp_path_factory.mktemp("warm"), tmp_path_factory.mktemp("cold")
    project.write(FILES).commit()
    shutil.move(project.root / "docs/terms.md", project.root / "docs/conditions.md")
    before = check(project, warm)
    project.git("add", "-A")
    assert before != check(project, warm) == check(project, cold)


def test_an_unchanged_tree_and_a_damaged_memo_give_the_same_findings_and_repairs(project, tmp_path_factory):
    home = tmp_path_factory.mktemp("warm")
    project.write(FILES).commit()
    first = check(project, home, "--diff", "--prune")
    assert "gone.md" in first["diff"]
    assert check(project, home, "--diff", "--prune") == first
    [memo] = home.rglob("drift-memo.bin")
    memo.write_bytes(memo.read_bytes()[:-9])
    assert check(project, home, "--diff", "--prune") == first

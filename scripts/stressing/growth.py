"""Measure `check --fix --prune` on trees of many shapes, at a usual size and at ten times that.

Each shape takes a size and returns the files of a tree. Ten times the input should cost about ten times the work.
"""

import resource
from subprocess import TimeoutExpired

from stressing.sandbox import sandbox

USUAL = 300
MOST_GROWTH = 20  # Work that grows with the square of its input gives 100.
NOISE_SECONDS = 0.25  # A smaller cost cannot be told from the variation in starting a process.


def repeated(template, size):
    return "".join(template.format(n=f"{number:05}") for number in range(size))


def documents(template, size):
    return {template.format(n=f"{number:05}"): f"# Topic {number}\n\nAbout it.\n" for number in range(size)}


def broken_anchors(size):
    contents = repeated("- [get{n}](#Client.getBucket{n})\n", size)
    return {"api.md": contents + repeated("\n## getBucket{n}(name)\n\nGets it.\n", size)}


def broken_links_among_similar_names(size):
    return {"docs/all.md": repeated("[x](page-{n}-old.md)\n\n", size), **documents("docs/page-{n}.md", size)}


def moved_links_on_one_line(size):
    return {"README.md": repeated("[t{n}](old/t{n}.md) ", size), **documents("new/t{n}.md", size)}


def one_moved_link_many_times_on_a_line(size):
    return {"README.md": repeated("[t{n}](old/t.md) `x` ", size * 3), "new/t.md": "# T\n"}


def moved_definitions(size):
    text = repeated("See [t{n}].\n\n", size) + repeated("[t{n}]: old/t{n}.md\n", size)
    return {"README.md": text, **documents("new/t{n}.md", size)}


def moved_namesakes(size):
    return {"README.md": repeated("- [t](old/p{n}/notes.md)\n", size), **documents("new/p{n}/notes.md", size)}


def mentioned_namesakes(size):
    return {
        f"p{n}/README.md": f"# P{n}\n\nSee `setup.md`, [[notes]] and [it](notes.md).\n" for n in range(size // 2)
    } | documents("q/{n}/notes.md", size // 2)


def dead_entries(size):
    return {"INDEX.md": repeated("- `gone{n}.md`: about it\n", size * 3)}


def unlisted_in_a_list(size):
    return {
        "INDEX.md": repeated("- [T](t{n}a.md): it\n", size // 2),
        **documents("t{n}a.md", size // 2),
        **documents("t{n}b.md", size // 2),
    }


def unlisted_in_a_numbered_table(size):
    table = "|#|File|\n|-|-|\n" + repeated("|1|[T](t{n}a.md)|\n", size // 2)
    return {"INDEX.md": table, **documents("t{n}a.md", size // 2), **documents("t{n}b.md", size // 2)}


def unlisted_in_many_folders(size):
    index = repeated("1. [T](a{n}/t.md)\n", size // 2)
    return {"INDEX.md": index, **documents("a{n}/t.md", size // 2), **documents("b{n}/t.md", size // 2)}


def many_indexes(size):
    indexes = {f"p{n:05}/INDEX.md": f"# P{n}\n\n- [T](t.md)\n" for n in range(size)}
    return indexes | documents("p{n}/t.md", size)


def experts_and_triggers(size):
    skill = "---\nname: s{0}\ndescription: Does {0}\ntriggers: [thing {1}, common]\n---\n# S{0}\n"
    router = "|When|Read|\n|-|-|\n" + repeated("|task {n}|[s](skills/s{n}/SKILL.md)|\n", size)
    return {"AGENTS.md": router} | {f"skills/s{n:05}/SKILL.md": skill.format(n, n // 2) for n in range(size)}


def unknown_experts(size):
    return {"AGENTS.md": "|When|Expert|\n|-|-|\n" + repeated("|doing task {n}|name{n}|\n", size * 3)}


def duplicates(size):
    return {f"p{n}/skills/same/SKILL.md": "---\nname: same\n---\n# Same\n\n[x](gone.md)\n" for n in range(size)}


def diverged_copies(size):
    shared = repeated("Shared paragraph number {n} of the guide.\n\n", size * 3)
    return {
        "AGENTS.md": shared + repeated("One side {n}.\n\n", size),
        "CLAUDE.md": shared + repeated("Other {n}.\n\n", size),
    }


def silenced_findings(size):
    return {"README.md": repeated("[x](gone{n}.md) <!-- context-mcp: ignore -->\n\n```\ncode\n```\n\n", size * 3)}


def superseded_decisions(size):
    old = {f"adr/{n:05}-old.md": f"# Old {n}\n\nStatus: superseded by the next\n" for n in range(size)}
    return {"README.md": repeated("- [d](adr/{n}-old.md)\n", size), **old}


def dead_globs(size):
    return {f".cursor/rules/r{n}.mdc": f"---\nglobs: src/m{n}/*.py\n---\nRule {n}.\n" for n in range(size // 2)}


def deep_folders(size):
    return {"d/" * (size // 15) + f"t{n}.md": f"# T{n}\n\n[x](gone{n}.md) and `lost.md`\n" for n in range(50)}


def long_runs(size):
    runs = "\n\n".join(character * size * 10 for character in ("\n", " ", "a", "[", "`", "<h1>", "- ", "|"))
    return {"mkdocs.yml": "nav:\n" + "word " * size * 3 + "!", "INDEX.md": f"[x](#gone) context-mcp:\n\n{runs}\n"}


SHAPES = (
    broken_anchors,
    broken_links_among_similar_names,
    moved_links_on_one_line,
    one_moved_link_many_times_on_a_line,
    moved_definitions,
    moved_namesakes,
    mentioned_namesakes,
    dead_entries,
    unlisted_in_a_list,
    unlisted_in_a_numbered_table,
    unlisted_in_many_folders,
    many_indexes,
    experts_and_triggers,
    unknown_experts,
    duplicates,
    diverged_copies,
    silenced_findings,
    superseded_decisions,
    dead_globs,
    deep_folders,
    long_runs,
)


def cost_of(files):
    """The processor seconds that indexing, checking and fixing these files take."""
    with sandbox(files) as box:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = box.run("check", "--fix", "--prune")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout.startswith("Mended"):
        raise RuntimeError(done.stderr[-500:])
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(shapes):
    """Print each shape's costs above that of a tiny tree, and return the violations."""
    violations = []
    start_up = cost_of({"README.md": "# Tiny\n"}) if shapes else 0
    for shape in shapes:
        try:
            usual, large = (cost_of(shape(size)) - start_up for size in (USUAL, USUAL * 10))
        except (TimeoutExpired, RuntimeError) as error:
            violations.append(f"{shape.__name__}: {error}")
            continue
        print(f"{usual:6.2f} s, then {large:6.2f} s  {shape.__name__}", flush=True)
        if large > MOST_GROWTH * max(usual, NOISE_SECONDS):
            violations.append(f"{shape.__name__}: ten times the input took {large:.1f} s, against {usual:.1f} s")
    return violations

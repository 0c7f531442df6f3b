"""`check` and `--fix` on files in other encodings, read-only files, and generated files with thousands of links."""

import pytest


@pytest.mark.parametrize(
    ("encoding", "text"), [("gbk", "# 退款政策\n"), ("cp1251", "# Возврат\n"), ("cp1252", "# Café\n")]
)
def test_a_file_in_another_encoding_is_named_with_the_way_to_convert_it(project, encoding, text):
    project.write({"old.md": text.encode(encoding), "wide.md": text.encode("utf-16"), "plain.md": text})
    (finding,) = project.json("check")["findings"]
    assert (finding["path"], finding["kind"], finding["severity"]) == ("old.md", "invalid", "warning")
    assert "iconv" in finding["fix"]
    assert project.write({"old.md": text + "Converted.\n"}).json("check")["findings"] == []


def test_fixing_keeps_a_file_readable_in_its_true_encoding(project):
    index = "# 目录\n\n见 [退款](old/a.md) 政策\n\n- [退款](a.md): 政策\n"
    project.write({"INDEX.md": index.encode("gbk"), "a.md": "# A\n", "b.md": "# Café crème\n"})
    project.cli("check", "--fix")
    expected = index.replace("old/", "") + "- [Caf&#233; cr&#232;me](b.md): Caf&#233; cr&#232;me\n"
    assert (project.root / "INDEX.md").read_bytes() == expected.encode("gbk")


def test_a_title_that_may_be_garbled_is_not_copied_into_an_index(project):
    project.write({"INDEX.md": "- [Alpha](a.md)\n", "a.md": "# Alpha\n", "refunds.md": "# Возврат\n".encode("cp1251")})
    project.cli("check", "--fix")
    assert project.read("INDEX.md") == "- [Alpha](a.md)\n- [refunds](refunds.md)\n"


def test_a_read_only_file_is_left_alone_and_named(project):
    project.write({"README.md": "[A](old/a.md)\n", "other.md": "[B](old/a.md)\n", "new/a.md": "# A\n"})
    (project.root / "README.md").chmod(0o444)
    done = project.cli("check", "--fix")
    assert "README.md is read-only" in done.stderr
    assert done.returncode == 1
    assert project.read("README.md") == "[A](old/a.md)\n"
    assert project.read("other.md") == "[B](new/a.md)\n"


@pytest.mark.parametrize("index", ["index.rst", "index.RST"])
def test_a_sphinx_index_promises_no_full_list_whatever_the_case_of_its_suffix(project, index):
    pages = {f"{name}.rst": f"{name * 3}\n===\n" for name in "abc"}
    project.write({index: "Top\n===\n\n.. toctree::\n\n   a\n   b\n", **pages})
    assert project.json("check")["findings"] == []


def test_every_link_of_a_long_line_is_mended_except_those_in_code(project):
    line = "".join(f"[old/t{n}.md](old/t{n}.md) `[x](old/t{n}.md)` " for n in range(60))
    mended = "".join(f"[new/t{n}.md](new/t{n}.md) `[x](old/t{n}.md)` " for n in range(60))
    project.write({"all.md": line, **{f"new/t{n}.md": f"# T{n}\n" for n in range(60)}})
    project.cli("check", "--fix")
    assert project.read("all.md") == mended


def test_every_broken_anchor_is_reported_but_only_the_first_get_suggestions(project):
    contents = "".join(f"- [get](#Client.getBucket{n})\n" for n in range(50))
    project.write({"api.md": contents + "".join(f"\n## getBucket{n}\n" for n in range(50))})
    suggested = [one["fix"].startswith("Did you mean") for one in project.json("check")["findings"]]
    assert suggested == [True] * 20 + [False] * 30

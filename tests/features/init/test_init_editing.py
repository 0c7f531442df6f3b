"""Editing a line changes no other byte."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_mcp.base.errors import RefusedError
from context_mcp.base.files import decode
from context_mcp.tree.editing import TextFile

PIECES = [b"\xff\xfe", b"\xef\xbb\xbf", b"\r", b"\n", b"\x00", b"a", b"\x81", b"\xe2\x82", b"\xd8", "é日本".encode()]


def opened(project, data, name="a.md"):
    return TextFile.open(str(project.write({name: data}).root), name)


def saved(project, file):
    file.save()
    return (project.root / file.path).read_bytes()


@given(st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_any_bytes_survive_replacing_each_line_with_itself(data):
    file = TextFile("", "a.md", data)
    assert "\n".join(file.lines).rstrip("\n\ufffd") == decode(data).rstrip("\n\ufffd")
    for number, line in enumerate(file.lines, 1):
        file.replace_line(number, line)
    assert not file.changed


def test_numbers_mean_the_file_as_opened(project):
    file = opened(project, b"1\r\n2\n3\r\n4")
    file.insert_after(0, ["top"])
    file.delete_line(1)
    file.insert_after(4, ["end"])
    file.replace_line(2, "two")
    assert "-2\n" in file.diff() and "+two\n" in file.diff()
    assert saved(project, file) == b"top\r\ntwo\n3\r\n4\r\nend"


def test_an_edited_line_keeps_its_undecodable_bytes(project):
    file = opened(project, "日本語 old ".encode() + b"\xff\n")
    file.replace_line(1, file.lines[0].replace("old", "new"))
    assert saved(project, file) == "日本語 new ".encode() + b"\xff\n"


def test_a_character_that_the_encoding_lacks_is_named_in_markdown_and_refused_elsewhere(project):
    file = opened(project, b"caf\xe9\n")
    file.insert_after(1, ["é →"])
    assert saved(project, file) == b"caf\xe9\n\xe9 &#8594;\n"
    with pytest.raises(RefusedError, match="UTF-8"):
        opened(project, b"caf\xe9\n", "a.rst").insert_after(1, ["→"])


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes.")
def test_the_mode_is_kept(project):
    file = opened(project, b"a\n")
    (project.root / "a.md").chmod(0o766)
    file.delete_line(1)
    file.save()
    assert (project.root / "a.md").stat().st_mode & 0o777 == 0o766


def test_a_file_that_changed_meanwhile_is_left_alone(project):
    file = opened(project, b"a\n")
    file.replace_line(1, "ours")
    project.write({"a.md": "theirs\n"})
    with pytest.raises(RefusedError, match="changed"):
        file.save()
    assert project.read("a.md") == "theirs\n"

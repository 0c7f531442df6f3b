import subprocess
import sys

import pytest

from context_mcp.tree.formats import FORMATS, format_of
from context_mcp.tree.parsing.document import parse


@pytest.mark.parametrize("file_format", FORMATS, ids=lambda file_format: file_format.name)
def test_each_format_is_recognised_by_suffix_and_reads_its_own_links(file_format):
    text = file_format.link.format(label="Fees", target="fees.yaml") + "\n"
    for suffix in file_format.suffixes:
        path = f"docs/Pay{suffix.upper()}"
        assert format_of(path) is file_format
        (link,) = parse(path, text, 1000).outline.links
        assert (link.label, link.target) == ("Fees", "fees.yaml")


@pytest.mark.parametrize("path", ["fees.yaml", "docs/requirements.txt", "md", "docs.md/notes", "notes.txt"])
def test_other_files_have_no_format(path):
    assert format_of(path) is None


def test_asking_for_a_format_loads_no_parser():
    code = "import sys; from context_mcp.tree.formats import format_of; format_of('a.md'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "context_mcp.tree.formats" in modules
    assert "context_mcp.tree.parsing" not in modules

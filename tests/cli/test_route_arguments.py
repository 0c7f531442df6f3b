"""How `route` tells its task from its files."""

import pytest


@pytest.fixture
def described(project):
    return project.write(
        {
            "docs/mail.md": "# Mail\n\nLetters leave through `src/postman.py`.\n",
            "docs/cache.md": "# Cache\n\nEntries are kept by `src/hoard.py`.\n",
            "docs/runtime.md": "# Runtime\n\nWe run on Node.js.\n",
            "src/postman.py": "RETRIES = 3\n",
            "src/hoard.py": "SIZE = 3\n",
        }
    )


def paths(project, *arguments):
    return {section["path"] for section in project.json("route", *arguments)["sections"]}


def test_files_alone_are_a_question(described):
    assert "docs/mail.md" in paths(described, "--files", "src/postman.py")
    assert {"docs/mail.md", "docs/cache.md"} <= paths(described, "--files", "src/postman.py", "src/hoard.py")


def test_a_task_of_one_dotted_word_stays_a_task(described):
    assert "docs/runtime.md" in paths(described, "Node.js", "--files", "src/postman.py")

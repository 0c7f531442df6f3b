"""Tell the inputs of a project's tests from its documentation. Inputs are often broken on purpose."""

import re
from functools import cached_property

from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, name_of, stem_of
from context_mcp.tree.listing import Listing

# `spec/` and `specs/` are left out: they hold specifications as often as tests.
_TESTS_FOLDER = re.compile(
    r"_*(?:tests?|e2e|test[-_]?(?:suites?|cases?|sites?|books?|projects?|repos?|inputs?|files|docs|roots?|resources)"
    r"|(?:unit|integration|e2e|acceptance|functional|smoke|ui)[-_]?tests?)_*"
)
# Beneath these, a folder named `tests` is a chapter about testing.
_PROSE_FOLDER = re.compile(
    r"(?:\w+[-_])?docs?|documentation|content|experts|skills|guides?|handbook|wiki|rules|notes|knowledge|\.\w+"
)


class Fixtures:
    """Knows which paths of one listing are fixtures, templates, or other inputs of tests."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._tests_folders: dict[str, str] = {"": ""}

    def holds(self, path: str) -> bool:
        """Whether a file or folder is such an input. A document that explains the tests is not."""
        if conventions.is_fixture(path):
            return True
        tests = self._tests_folder(folder_of(path))
        return bool(tests) and not self._explains_tests(path, tests)

    def is_in_test_case(self, path: str) -> bool:
        """Whether a file is such an input, and lies in a folder of its own beneath the tests.

        This is stricter than `holds`, because ranking a guide low does more harm than leaving it unchecked.
        """
        folder = folder_of(path)
        tests = self._tests_folder(folder)
        if not tests or folder == tests or _PROSE_FOLDER.fullmatch(folder[len(tests) + 1 :].partition("/")[0].lower()):
            return False
        is_chapter = any(f"{above}/SUMMARY.md" in self._listing.documents for above in folders_above(tests))
        return not is_chapter and not self._explains_tests(path, tests)

    def _tests_folder(self, folder: str) -> str:
        """Return the outermost folder of tests that is `folder` or holds it, or ""."""
        if folder not in self._tests_folders:
            *above, name = folder.lower().split("/")
            is_tests = _TESTS_FOLDER.fullmatch(name) and not any(map(_PROSE_FOLDER.fullmatch, above))
            self._tests_folders[folder] = self._tests_folder(folder_of(folder)) or (folder if is_tests else "")
        return self._tests_folders[folder]

    def _explains_tests(self, path: str, tests: str) -> bool:
        """Whether a path beneath the folder `tests` is written for those who work on the tests."""
        if tests in self._curated:
            return True
        # README.md, AGENTS.md and TESTING.md are named to be noticed.
        is_prominent = stem_of(path).isupper() or stem_of(path).lower() == "readme" or conventions.is_manifest(path)
        if not is_prominent:
            return False
        folder = folder_of(path)
        if folder == tests or _TESTS_FOLDER.fullmatch(name_of(folder).lower()):
            return True
        return folder in self._with_test_code and folder_of(folder) == tests

    @cached_property
    def _curated(self) -> set[str]:
        """The folders whose `EXPERT.md` or `INDEX.md` makes them a subject of the documentation."""
        return {folder_of(path) for path in self._listing.documents if conventions.is_strict_index(path)}

    @cached_property
    def _with_test_code(self) -> set[str]:
        """The folders with a file named like a test, such as `test_fees.py`, somewhere beneath them."""
        files = (path for path in self._listing.files if self._tests_folder(folder_of(path)))
        code = (path for path in files if conventions.is_test(name_of(path)) and not conventions.is_document(path))
        return {folder for path in code for folder in folders_above(path)}

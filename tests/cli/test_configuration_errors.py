"""A mistake in the configuration names its key and line."""

import pytest

SAVED_AS = {
    "plain": str.encode,
    "mark-and-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Ours\n\n[budget]\nroute = 5\n", ":4: budget.route: should be greater than or equal to 100"),
        ("[budget]\npage = 500\nrout = 200\n", ":3: budget.rout: unknown key; did you mean budget.route?"),
        ("\nroute = 200\n", ":2: route: unknown key; did you mean budget.route?"),
        ("\n\nbudget.page = 'many'\n", ":3: budget.page: should be a valid integer"),
        ("\nbudget = 3\n", ":2: budget: should be a table"),
        ("\ninclude = [\n  'a',\n  7,\n]\n", ":2: include.1: should be a valid string"),
        ("\ntoken_scale = nan\n", ":2: token_scale:"),
        ("\n\n[budget\n", ":3: not valid TOML"),
        ("\n\nexclude = ['a',\n", ":3: not valid TOML"),
    ],
)
def test_an_error_names_the_key_and_the_line(project, text, expected, saved):
    reply = project.configure(SAVED_AS[saved](text)).api.route("anything")
    assert reply.error and f".context-mcp/config.toml{expected}" in reply.text


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_mended_configuration_applies_to_the_next_call(harbour, saved):
    assert harbour.configure("oops").api.route("refunds").error
    reply = harbour.configure(SAVED_AS[saved]("[budget]\nroute = 222\n")).api.route("refunds")
    assert reply.error is None and reply.meta["budget"] == 222


def test_a_configuration_linked_from_outside_the_root_is_not_read(project, tmp_path):
    (tmp_path / "config.toml").write_text("zebra = 1")
    (project.root / ".context-mcp").symlink_to(tmp_path)
    reply = project.api.route("anything")
    assert "inside the root" in reply.text and "zebra" not in reply.text

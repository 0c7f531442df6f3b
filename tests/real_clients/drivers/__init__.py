"""One module for each real client, named as `install` names it. `claude.py` is the example.

A driver is also imported inside the network namespace, so it imports only the standard library, `steps` and `wire`.

The program
    TITLE                            The client's name in the manual.
    PROGRAM                          A glob under `.cache/`. The file goes on the PATH under the module's name.
    prepare(home, root)              Write the user's settings, which point at `wire.URL` and trust the project in
                                     `root`. Return further environment variables. Called before every run.
    command(prompt, resume=None)     The command line of one unattended turn that may write files. `resume` is the
                                     `Run` to continue.

The wire
    parse(path, headers, body)       Turn a POST into a `wire.Asked`. For one that belongs to no conversation, such
                                     as a title or a count of tokens, return the `wire.Response` itself.
    respond(step, asked)             Return the `wire.Response` that carries a step. See `steps.py`. A driver's own
                                     steps may have further keys.

The steps. Each function returns a step, or a list of them. Paths are absolute strings.
    tool_name(tool)                  Not a step: the name in `Asked.tools` of one of our tools.
    ours(tool, **arguments)
    read(path)
    write(path, content)             Create a file.
    delegate(brief)                  Start a subagent and wait for it.
    compact()                        Make the client ask for a summary before the step that follows.

The limits
    LIMITS                           For each scenario that the client makes impossible, the reason, as sentences
                                     for the manual. `scenarios.py` says what must then hold instead.
"""

from importlib import import_module

NAMES = ("claude", "codex", "gemini", "copilot", "opencode")


def load(name):
    return import_module(f"{__name__}.{name}")

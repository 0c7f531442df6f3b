"""Answer a coding client's hook events.

The client starts `context-mcp hook` at each event of a conversation, with the event as JSON on stdin.

- `main`: the process. It reads the event in the client's dialect (see `base.clients`) and prints the response.
- `claims`: lets one installation answer each event, when the client runs the hooks of several.
- `dispatch`: the table of which handlers run for which events.
- `handlers`: what is done at an event, one module for each feature.
- `context`: `HookContext`, the state that the handlers of one event share.
- `remote`: forwards events to a team's server instead.
- `shell`: finds our own commands in a shell command.
- `error_log`: keeps faults for `status`.

The import boundary
-------------------
Every event is a new process, and there are two for each tool call, so the agent waits for whatever is imported.
A tool event must not import pydantic, the MCP SDK, tantivy, a Markdown or YAML parser, tiktoken, typer or rich:
they would cost several times as much as the rest of the hook. A prompt may import tantivy, but not pydantic.
The exception is the first event after the configuration, a document or the list of files has changed, which refills a
cache.

`dispatch` imports every handler, so this holds for the top of each handler's module. A handler that needs one of those
libraries imports its feature inside the function, once it knows that there is work to do.

Three habits keep the rest cheap:

- A feature that is idle until configured or used (actions, nudges, snippets, plans, `--url`) is imported only then.
  File pointers are imported only for a source file that is new to the window.
- A module that only a fault or a rare job needs, such as `traceback`, `logging`, `subprocess`, `shutil` or `tempfile`,
  is imported in the function that uses it.
- A regular expression that a hook seldom uses is a plain string, which `re` compiles at its first use.

tests/hooks/test_hook_imports.py checks the imports.
"""

"""The lowest layer, which every other may import. Nothing here knows of documents or replies.

- `errors`: the exceptions that users see. `caller`: who is asking. `clients`: what is known of each client.
- `locations`: the root, and the cache and state folders. `files`: fingerprints, safe paths, writing and decoding.
- `scopes`: which root an installation serves, if it is in the user's own settings.
- `git`, `processes` and `watchdog`: running other programs, and ending them. `deadline`: giving up on slow work.
- `mcp_client`: talking to an MCP server without the SDK.
- `windows_jobs`: the watchdog's stand-in on Windows. `background`: our own work in a process that outlives a hook.
- `programs`: finding one on the PATH. `letter_case`: one spelling for a path, where the file system accepts several.
- `nested`: a table inside parsed JSON or TOML.
- `accents`, `hidden_characters`, `jsonc`, `plurals`, `redaction`, `toml` and `urls`: small operations on text.
"""

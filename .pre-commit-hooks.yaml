- id: context-mcp-check
  name: context-mcp check
  description: Warn when a commit leaves an index, a link or a routing table untrue. Set `args` to [] to block on errors.
  entry: context-mcp check --staged
  args: [--warn-only]
  language: python
  stages: [pre-commit]
  # A commit that only deletes files matches no file, and pre-commit hides the output of a hook that passes.
  always_run: true
  pass_filenames: false
  verbose: true
- id: context-mcp-impact
  name: context-mcp impact
  description: Name the sections that a commit may have made untrue. Set `args` to [--strict] to block on likely ones.
  entry: context-mcp impact --staged
  language: python
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true

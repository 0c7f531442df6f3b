"""Turn a file's text into a document. Nothing here reads the disk.

`document.parse` is the way in. It reads the `front_matter`, asks the format's scanner (such as `markdown`) for an
`outline`, and cuts the text into `sections`. `references` finds the files that a document names. `prose` and
`list_items` are helpers for marked-up text. `dialects` and `tags` read what site generators add to Markdown.
"""

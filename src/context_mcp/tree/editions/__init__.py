"""Editions: the versions and translations of a page. `Tree.editions` is the way in.

- `pages` groups the files by the page that they are editions of, and chooses one of each group.
- `translations` and `versions` recognise the layouts, with `languages` for what tags mean and `layout` for what both
  need to know of folders and site configuration.
"""

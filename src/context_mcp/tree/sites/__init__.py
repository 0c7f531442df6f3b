"""Docs sites: which folders a generator builds, and which file it serves at each address.

`tree.resolver` asks this package where a link inside a site leads. Nothing here runs a site's code or leaves the root.

- `generators` describes each generator as data, and `layouts` says where each keeps its pages.
- `detection` finds the sites of a listing, each a `site.Site`. `settings` reads their configuration.
- `addresses` maps a site's addresses to files, with `redirects` and what `front_matter_keys` puts in the index.
- `links` reads and writes a site's links, with `antora` for resource ids, which are no addresses.
"""

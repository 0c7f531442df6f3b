"""A small repository whose documents describe its code."""

CACHE = '''"""The cache."""


def build_cache_key(request):
    return request.url


def evict_oldest_entry(entries):
    entries.pop(0)
'''
WITHOUT_KEYS = CACHE.replace("def build_cache_key(request):\n    return request.url\n", "")
WITHOUT_EVICTION = CACHE.replace("def evict_oldest_entry(entries):\n    entries.pop(0)\n", "")
GUIDE = """# Cache

An overview.

## Keys

`build_cache_key` makes one from the address.

## Eviction

`evict_oldest_entry` makes room.
"""
FILES = {
    "README.md": "# Shop\n\nSee [the cache](docs/cache.md) and [mail](docs/mail.md).\n",
    "docs/cache.md": GUIDE,
    "docs/mail.md": "# Mail\n\nLetters leave through `src/postman.py`.\n",
    "src/cache.py": CACHE,
    "src/postman.py": "RETRIES = 3\n",
}
KEYS = "docs/cache.md#keys"
EVICTION = "docs/cache.md#eviction"

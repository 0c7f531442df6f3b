"""Language tags as people write them in paths, the languages' names, and a rough look at a text's language."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.languages import ENGLISH

ENGLISH_TAG = "en"
UNKNOWN_TAG = "und"  # Not English, and no more is known.

TermsOf = Callable[[str], set[str]]  # Takes a file's path, and returns the search terms of its first sections.

# Each language's code, its English name, and any names of its own.
_NAMES = """af Afrikaans, am Amharic, ar Arabic, az Azerbaijani, be Belarusian, bg Bulgarian, bn Bengali,
    bs Bosnian, ca Catalan català, cs Czech, cy Welsh, da Danish dansk, de German deutsch, el Greek, en English,
    eo Esperanto, es Spanish español, et Estonian, eu Basque, fa Persian farsi, fi Finnish, fil Filipino,
    fr French français, ga Irish, gl Galician, gu Gujarati, he Hebrew, hi Hindi, hr Croatian, hu Hungarian,
    hy Armenian, id Indonesian, is Icelandic, it Italian italiano, ja Japanese 日本語, ka Georgian, kk Kazakh,
    km Khmer, kn Kannada, ko Korean 한국어, ku Kurdish, lt Lithuanian, lv Latvian, mk Macedonian, ml Malayalam,
    mn Mongolian, mr Marathi, ms Malay, my Burmese, ne Nepali, nl Dutch nederlands, no Norwegian norsk,
    pa Punjabi, pl Polish polski, pt Portuguese português, ro Romanian, ru Russian русский, si Sinhala,
    sk Slovak, sl Slovenian, sq Albanian, sr Serbian, sv Swedish svenska, sw Swahili, ta Tamil, te Telugu,
    th Thai, tl Tagalog, tr Turkish, uk Ukrainian, ur Urdu, uz Uzbek, vi Vietnamese, yo Yoruba, zh Chinese 中文"""
NAMES = {code: names for code, *names in map(str.split, _NAMES.split(","))}
CODES = {name.lower(): code for code, names in NAMES.items() for name in names}
# Countries' codes that are often written for their languages, and other spellings.
_ALIASES = {"cn": "zh", "tw": "zh-tw", "jp": "ja", "kr": "ko", "ua": "uk", "br": "pt-br", "nb": "no", "iw": "he"}
_TAG = re.compile(r"([a-z]{2}|fil)(?:[-_](han[st]|latn|cyrl))?(?:[-_]([a-z]{2}|\d{3}))?")
# Few folders have these names for any other reason, unlike `it`, `hr`, `id`, `cs` or `ml`.
_PLAIN_CODES = frozenset("de en es fr ja ko nl pt ru sv tr vi zh".split())
_REGIONS = frozenset(
    """419 ar at au bd be bg br by ca ch cl cn co cz de dk ee eg es fi fr gb gr hk hr hu id ie il in ir it jp kh kr lk
    lt lv mx my nl no nz pe ph pk pl pt ro rs ru sa se sg si sk th tr tw ua uk us vn za""".split()
)
_TRADITIONAL = ("zh-tw", "zh-hk", "zh-hant")

_ENGLISH_WORDS = frozenset(
    "the and with that this you your from are when how it or of for to is be can not new use all".split()
)
_WORD = re.compile(r"[^\W\d_]+")
_SCRIPTS = (
    ("ja", "[\u3040-\u30ff]"),  # Before Chinese, whose characters it also uses.
    ("ko", "[\uac00-\ud7af]"),
    ("zh", "[\u4e00-\u9fff]"),
    ("ru", "[\u0400-\u04ff]"),
)
_MOST_FILES_READ = 12
_ENOUGH_WORDS = 30  # English of this length has some of `_ENGLISH_WORDS`.


@lru_cache(maxsize=4096)
def tag_of(name: str) -> str:
    """Return the language that a folder's name or a file's suffix may stand for, such as `pt-br`, or ""."""
    name = name.lower()
    if name in _ALIASES or name in CODES:
        return _ALIASES.get(name) or CODES[name]
    match = _TAG.fullmatch(name)
    if match is None or (match[3] and match[3] not in _REGIONS):
        return ""
    code = _ALIASES.get(match[1], match[1])
    return "-".join(filter(None, (code, match[2], match[3]))) if code in NAMES else ""


def code_of(tag: str) -> str:
    """Return a tag without its script and region."""
    return tag.partition("-")[0]


def is_plainly_a_language(name: str) -> bool:
    """Return whether a name that `tag_of` accepts is unlikely to mean anything else."""
    return name.lower() in _PLAIN_CODES or len(name) > len("fil")


def is_traditional(tag: str) -> bool:
    """Return whether a tag stands for Chinese in traditional characters."""
    return tag.startswith(_TRADITIONAL)


def name_of_language(tag: str) -> str:
    """Return a language's English name, or its tag if it has none here."""
    name = NAMES.get(code_of(tag), [tag])[0]
    return f"Traditional {name}" if is_traditional(tag) else name


def written_in(entries: Sequence[IndexedFile], terms_of: TermsOf, supposed: str = "") -> str:
    """Return the code of the language that some files seem to be in, or "" if their openings say too little.

    It is reliable only in telling English from the rest. `supposed` is a tag that their path suggests.
    """
    sample = entries[:: len(entries) // _MOST_FILES_READ + 1]
    if not sample:
        return ""
    stemmer, count = Counter(entry.language for entry in sample).most_common(1)[0]
    if stemmer != ENGLISH and count * 2 > len(sample):
        return CODES.get(stemmer, UNKNOWN_TAG)
    text = " ".join(f"{entry.title} {entry.summary}" for entry in sample).lower()
    words = _WORD.findall(text)
    english = sum(word in _ENGLISH_WORDS for word in words)
    is_accented = sum(not word.isascii() for word in words) > english
    if english * 12 >= len(words) > 0 and not is_accented:
        return ENGLISH_TAG
    if supposed and is_accented:
        return code_of(supposed)
    # An opening is often only badges, or the names of the other languages, so look further.
    terms = terms_of(sample[len(sample) // 2].path)
    foreign = [term for term in terms if not term.isascii()]
    if len(foreign) * 4 > len(terms):
        return next((code for code, letters in _SCRIPTS if re.search(letters, "".join(foreign))), UNKNOWN_TAG)
    if supposed and sum(word in stop_words(code_of(supposed)) for word in words if len(word) > 1) > 2 * english + 1:
        return code_of(supposed)
    return UNKNOWN_TAG if len(words) >= _ENOUGH_WORDS and len(sample) > 1 and not english else ""


@lru_cache(maxsize=100)
def stop_words(code: str) -> frozenset[str]:
    """Return the commonest words of a language other than English; none if there is no list for it."""
    import stopwordsiso  # Few trees need it, and hooks must start quickly.

    return frozenset(stopwordsiso.stopwords(code) if code != ENGLISH_TAG else ())

"""Recognise text and file names that look like secrets."""

import re
from collections.abc import Callable

REDACTED = "[redacted]"

_VALUE = r"""["']?[ \t]*[:=][ \t]*["']?(?P<secret>[^\s"',;`<>${}()\[\]]{6,})"""
# Each pattern runs only where its clue occurs in the lower-cased text: this is on the path of every reply.
_PATTERNS = (
    ("private key", r"(?s)(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z))"),
    ("ctxmcp_", r"(?P<secret>ctxmcp_[0-9a-f]{16,})"),
    ("akia", r"(?P<secret>AKIA[0-9A-Z]{16})"),
    ("asia", r"(?P<secret>ASIA[0-9A-Z]{16})"),
    ("aiza", r"(?P<secret>AIza[\w-]{30,})"),
    ("gh", r"(?P<secret>gh[pousr]_[A-Za-z0-9]{20,})"),
    ("github_pat_", r"(?P<secret>github_pat_\w{20,})"),
    ("glpat-", r"(?P<secret>glpat-[\w-]{16,})"),
    ("npm_", r"(?P<secret>npm_[A-Za-z0-9]{30,})"),
    ("hf_", r"(?P<secret>hf_[A-Za-z0-9]{30,})"),
    ("xox", r"(?P<secret>xox[abeprs]-[\w-]{10,})"),
    ("sk-", r"\b(?P<secret>sk-[\w-]{20,})"),
    ("k_live_", r"(?P<secret>[sr]k_live_\w{10,})"),
    ("k_test_", r"(?P<secret>[sr]k_test_\w{10,})"),
    ("eyj", r"\b(?P<secret>eyJ[\w-]{8,4000}\.[\w-]{8,}\.[\w-]{8,})"),
    ("bearer ", r"(?i)bearer (?P<secret>[\w.~+/=-]{20,})"),
    ("basic ", r"""(?i)authorization["']?: *["']?basic (?P<secret>[\w+/=]{8,})"""),
    ("@", r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{3,200})@"),
    ("passw", rf"(?i)passw(?:or)?d{_VALUE}"),
    ("secret", rf"(?i)secret(?:_key_base)?{_VALUE}"),
    ("token", rf"(?i)token{_VALUE}"),
    ("key", rf"(?i)(?:api|access|secret|private|account)[_ -]?key{_VALUE}"),
)
_SECRET_NAME = (
    r"(?i)(?:\.env(?:\.(?!example$|sample$|template$)[^/]*)?|\.envrc|\.dev\.vars|[._]netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|\.htpasswd|\.git-credentials|id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig"
    r"|\.?(?:credentials?|secrets?)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|txt|xml)|\.?credentials|\.?secrets"
    r"|(?:service[-_]account|client[-_]secret)[^/]*\.json"
    r"|[^/]*\.(?:env|pem|key|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfstate|tfvars))$"
)
_SECRET_FOLDER = r"(?i)/\.(?:ssh|aws|gnupg|kube|docker)/(?!.*\.md$)"


def redact(text: str, replacement: Callable[[str], str] = lambda _secret: REDACTED) -> str:
    """Return `text` with each thing that looks like a credential replaced by what `replacement` returns for it."""

    def hide(match: re.Match[str]) -> str:
        start, end = match.span("secret")
        return match.string[match.start() : start] + replacement(match["secret"]) + match.string[end : match.end()]

    lowered = text.lower()
    for clue, pattern in _PATTERNS:
        if clue in lowered:
            text = re.sub(pattern, hide, text)
    return text


def is_secret_file(path: str) -> bool:
    """Return whether a path, written with forward slashes, names a kind of file that usually holds secrets."""
    return bool(re.match(_SECRET_NAME, path.rpartition("/")[2]) or re.search(_SECRET_FOLDER, f"/{path}"))

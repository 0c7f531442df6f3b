"""Words that say little about a subject, however rare they are in one tree.

A tree's own statistics cannot tell that "thanks" or "want" is commonplace: documents seldom use them.
"""

import re

from context_mcp.tree.analyzer import stem
from context_mcp.tree.languages import ENGLISH

# What people say around a request.
_CHATTER = """actually again ahead alright anyway awesome bye carry cheers continue cool excellent fine forget go good
    goodbye great hello hey hi hm hmm huh idea indeed lol look maybe mind morning nah never nice no nope now oh ok okay
    oops perfect pls proceed quite really right sense sorry sound sure thank thanks think thx try ugh um wait well wow
    wrong yeah yep yes"""
# What requests are made with, whatever their subject.
_GENERAL = """able add after all allow already always another anything around ask back bad before best better both
    call case change check come correct create different done down each easy else enough even ever every everything
    exactly example explain far few find first fix get give happen help instead keep kind know last later less let
    like little long lot make many mean more most much must need new next nothing off often once one only other out
    over own per possible put question rather ready reason same say second see seem set show simple since some someone
    something sometimes start still stop stuff support take tell thing through time today two under understand up use
    using via want way without wonder work write yet"""

_ENGLISH = frozenset(stem(word, ENGLISH) for word in f"{_CHATTER} {_GENERAL}".split())
# Particles, pronouns and question words: a bigram with one of these in it straddles words, or is no subject.
_UNSPACED = re.compile(
    r"[的了吗呢吧啊么是我你他她它这那请个些在和与或就也都很怎什为何哪谢好]|^[\u3040-\u309f]+$|[はがをにのでとも]"
)


def is_common_word(term: str) -> bool:
    """Say whether an analysed term (a stem or a bigram) is too common to point at a subject."""
    return term in _ENGLISH or (term >= "\u3040" and _UNSPACED.search(term) is not None)

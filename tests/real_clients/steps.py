"""The steps of a script. Each is one answer of the scripted model, as JSON, which a driver puts on the wire."""


def say(text):
    """End the turn."""
    return {"text": text}


def call(tool, /, **arguments):
    """Call a tool, under the client's own name for it."""
    return {"tool": tool, "arguments": arguments}


def holding(tokens, step):
    """The step, from a model that reports this many tokens in its context. Near its limit, a client compacts."""
    return {**step, "context_tokens": tokens}


def after_summary(step):
    """The step, held back until the model has written the summary that a client asks for in the background."""
    return {**step, "after_summary": True}


def labelled(label, steps):
    """The step or steps, marked so that `Conversation.after(label)` finds what they caused."""
    *first, last = _flat([steps])
    return [*first, {**last, "label": label}]


def script(cue, *steps):
    """For a conversation with `cue` in its first request. Several that match are taken in turn; the last repeats.

    A list among the steps stands for its members, since one client may need two steps where another needs one.
    """
    return {"cue": cue, "steps": _flat(steps)}


def _flat(steps):
    return [one for step in steps for one in (step if isinstance(step, list) else [step])]

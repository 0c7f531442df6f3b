"""Compare a released contract with today's. Each function yields a line for every promise that is broken.

Required may become optional, single may become repeated, a type may widen, and things may be added. Nothing may
vanish, narrow, become required, or change its position or its default.
"""

import math

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_NESTED = ("items", "additionalProperties")
_UNDERSTOOD = {"type", "enum", "default", "properties", "required", "$defs", *_LOWER_BOUNDS, *_UPPER_BOUNDS, *_NESTED}


def schema_breaks(old, new, where="schema"):
    """Compare two JSON schemas, neither of which refers to itself."""
    yield from _schema_breaks(_inlined(old, old), _inlined(new, new), where)


def _inlined(value, root):
    """Return `value` with each `$ref` replaced by what it names, so that a definition may be renamed."""
    if isinstance(value, list):
        return [_inlined(item, root) for item in value]
    if not isinstance(value, dict):
        return value
    named = _inlined(root["$defs"][value["$ref"].rpartition("/")[2]], root) if "$ref" in value else {}
    return named | {key: _inlined(inner, root) for key, inner in value.items() if key not in ("$ref", "$defs")}


def _schema_breaks(old, new, where):
    if "default" in old and ("default" not in new or not _same_default(old, new)):
        yield f"{where}: the default was {old['default']!r}"
    for choice in _choices(old):
        # One of today's alternatives has to take all that this one took.
        yield from min((list(_choice_breaks(choice, other, where)) for other in _choices(new)), key=len)


def _same_default(old, new):
    if isinstance(old["default"], dict) and isinstance(new["default"], dict):  # A table gains keys.
        return old["default"].items() <= new["default"].items()
    return old["default"] == new["default"]


def _choices(schema):
    """Split a schema into alternatives that have one type each."""
    shared = {key: value for key, value in schema.items() if key != "anyOf"}
    if "const" in shared:
        shared["enum"] = [shared.pop("const")]
    if "anyOf" in schema:
        return [choice for inner in schema["anyOf"] for choice in _choices(shared | inner)]
    if isinstance(schema.get("type"), list):
        return [shared | {"type": name} for name in schema["type"]]
    return [shared]


def _choice_breaks(old, new, where):
    types = (old.get("type"), new.get("type"))
    if "type" in new and types[0] != types[1] and types != ("integer", "number"):
        yield f"{where}: the type was {types[0]}"
    if "enum" in new and ("enum" not in old or any(value not in new["enum"] for value in old["enum"])):
        yield f"{where}: fewer values are allowed"
    for bound in _LOWER_BOUNDS:
        if new.get(bound, -math.inf) > old.get(bound, old.get("exclusiveMinimum", -math.inf)):
            yield f"{where}: {bound} is tighter"
    for bound in _UPPER_BOUNDS:
        if new.get(bound, math.inf) < old.get(bound, old.get("exclusiveMaximum", math.inf)):
            yield f"{where}: {bound} is tighter"
    # Whether one pattern, say, takes all that another did cannot be worked out here, so it may only stay or go.
    for keyword in sorted(new.keys() - _UNDERSTOOD):
        if new[keyword] != old.get(keyword):
            yield f"{where}: {keyword} is new or changed"
    for name in new.get("required", []):
        if name not in old.get("required", []):
            yield f"{where}.{name}: it is now required"
    yield from _each_breaks(old.get("properties", {}), new.get("properties", {}), _schema_breaks, f"{where}.")
    for keyword in _NESTED:
        before, after = old.get(keyword, True), new.get(keyword, True)
        if before is False or after is True:
            continue
        if after is False:
            yield f"{where}: {keyword} are now refused"
        else:
            yield from _schema_breaks({} if before is True else before, after, f"{where}[]")


def _each_breaks(old, new, compare, prefix=""):
    """Compare the entries of two tables by name."""
    for name in old:
        if name in new:
            yield from compare(old[name], new[name], prefix + name)
        else:
            yield f"{prefix}{name}: it is gone"


def _lost(old, new, where):
    yield from (f"{where}: {name} is gone" for name in old if name not in new)


def tool_breaks(old, new):
    yield from _each_breaks(old["tools"], new["tools"], schema_breaks)
    yield from _each_breaks(old["prompts"], new["prompts"], _lost)
    yield from _lost(old["templates"], new["templates"], "templates")


def command_value_breaks(old, new):
    yield from _each_breaks(old, new, _value_breaks)


def _value_breaks(old, new, where):
    if new["type"] == "string" and "enum" not in new:  # On a command line, any number is also text.
        old = old | {"type": "string"}
    if isinstance(new["default"], list) and not isinstance(old["default"], list):  # It has become repeated.
        old = old | {"default": [] if old["default"] in (None, "") else [old["default"]]}
    yield from _schema_breaks(old, new, where)


def command_breaks(old, new):
    """Each parameter is a line of words: its spellings, then any of `required`, `repeated` and `flag`."""
    yield from _each_breaks(old, new, _parameter_breaks)


def _parameter_breaks(old, new, where):
    before, after = _parameters(old), _parameters(new)
    yield from _each_breaks(before, after, _trait_breaks, f"{where} ")
    for name, traits in after.items():
        if "required" in traits and "required" not in before.get(name, ()):
            yield f"{where} {name}: it is now required"


def _parameters(lines):
    """Return the traits of each option by spelling, and of each argument by position and name."""
    parameters = {}
    position = 0
    for line in lines:
        words = line.split()
        if line.startswith("-"):
            spellings = [word for word in words if word.startswith("-")]
            parameters |= dict.fromkeys(spellings, words[len(spellings) :])
        else:
            position += 1
            parameters[f"argument {position} ({words[0]})"] = words[1:]
    return parameters


def _trait_breaks(old, new, where):
    if "repeated" in old and "repeated" not in new:
        yield f"{where}: it can no longer be repeated"
    if ("flag" in old) != ("flag" in new):
        yield f"{where}: whether it takes a value has changed"


def python_breaks(old, new):
    yield from _lost(old["__all__"], new["__all__"], "__all__")
    if new["Reply"] != old["Reply"]:  # Callers unpack the tuple, so even a further field breaks them.
        yield "Reply: its fields have changed"
    yield from _each_breaks(old["Repository"], new["Repository"], _signature_breaks, "Repository.")


def _signature_breaks(old, new, where):
    """Each parameter is `name` or `name=default`."""
    before, after = (dict(parameter.partition("=")[::2] for parameter in parameters) for parameters in (old, new))
    yield from _lost(before, after, where)
    for name, default in after.items():
        if before.get(name) and default != before[name]:
            yield f"{where}: the default of {name} was {before[name]}"
        if name not in before and not default and not name.startswith("*"):
            yield f"{where}: {name} is new, and is not optional"


def position_breaks(old, new):
    for method, names in old.items():
        if new.get(method, [])[: len(names)] != names:
            yield f"Repository.{method}: its positional parameters were {', '.join(names)}"


def json_breaks(old, new):
    """Each report is a list of `path: kind`, as one run of the scenario gave them."""
    yield from _each_breaks(old, new, _shape_breaks)


def _shape_breaks(old, new, where):
    for line in old:
        path, _, kind = line.rpartition(": ")
        # A null or an empty container showed only that the key exists. Today it may hold something.
        filled = {"NoneType": (": ", ".", "[]"), "dict": (".",), "list": ("[]",)}.get(kind, ())
        starts = tuple(path + ending for ending in filled)
        if line not in new and not any(today.startswith(starts) for today in new):
            yield f"{where}: {line} is gone"


COMPARISONS = {
    "tools": tool_breaks,
    "commands": command_breaks,
    "command_values": command_value_breaks,
    "configuration": schema_breaks,
    "python": python_breaks,
    "python_positions": position_breaks,
    "json": json_breaks,
}

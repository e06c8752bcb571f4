"""Random changes to bytes, to the values of a document, and to the parts of an archive."""

import io
import json
import re
import zipfile

NUMBERS = [0, -1, 1, 2, 255, 2**31, 2**32, 2**63, 10**30, 10**400, 0.5, -0.0, 1e308]
STRINGS = [
    "",
    " ",
    "a",
    "\0",
    "\n",
    "é",
    "\ud800",
    "😀",
    ".",
    "..",
    "/",
    "~",
    "~nobody-at-all",
    "*",
    "**",
    "[",
    "a/**b",
]
STRINGS += ["${UNSET}", "${A:-", "(", "(a+)+$", "a{99999999999}", "\\", "\\9", "1e999", "nan", "inf", "9" * 400, "1B"]
STRINGS += ["9" * 5000, "x" * 300, "x" * 5000, "0x", "1_", "²", "٣", "{{", "{% for %}", "a:b", "a@b", "held-out", "all"]
VALUES = [None, True, False, [], {}, [[]], [{}], [None], {"": None}, {"a": {"b": 1}}, ["a", "a"], *NUMBERS, *STRINGS]
SCRAPS = [b"\0", b"\n", b"\r", b"\t", b" ", b",", b";", b'"', b"'", b"\\", b"\\u", b"\\ud83d", b"[", b"]", b"{", b"}"]
SCRAPS += [b":", b"- ", b"&a ", b"*a", b"<<: ", b"!", b"? ", b"---\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\xff", b"\xc3"]
SCRAPS += [b"null", b"NaN", b"-", b"1e999", b"9" * 5000, b"\xff\xff\xff\x7f", b"[" * 3000, b"<", b"&#0;", b"sep=;\n"]


def changed_bytes(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, span = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 8, 64])
        kind = rng.randrange(8)
        if kind == 0:
            del data[at:]
        elif kind == 1:
            del data[at : at + span]
        elif kind == 2:
            data[at:at] = data[at : at + span] * rng.choice([1, 2, 50])
        elif kind == 3:
            data[at : at + span] = rng.randbytes(span)
        elif kind == 4 and (numbers := list(re.finditer(rb"\d+", bytes(data[:20_000])))):
            start, end = rng.choice(numbers).span()
            data[start:end] = str(rng.choice(NUMBERS)).encode()
        else:
            data[at : at + rng.randrange(2)] = rng.choice(SCRAPS)
    return bytes(data)


def changed_value(rng, value, keys=()):
    """One place is replaced, removed or wrapped, or gets one of `keys`. Each level is as likely as the next."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice([rng.choice(VALUES)] * 4 + [[value], [value, value], {"a": value}])
    copy = value.copy()
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.08:
        del copy[place]
    elif keys and isinstance(value, dict) and rng.random() < 0.15:
        copy[rng.choice(keys)] = rng.choice(VALUES)
    else:
        copy[place] = changed_value(rng, value[place], keys)
    return copy


def changed_file(rng, name, content):
    """Most changes keep the outer layer whole, or they would never reach the parser behind it."""
    if name.endswith(".json") and rng.random() < 0.7:
        return json.dumps(changed_value(rng, json.loads(content))).encode()
    if content.startswith(b"PK") and rng.random() < 0.9:
        source, out = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        parts = source.namelist()
        chosen = rng.choice(parts + [part for part in parts if "sheet1" in part] * len(parts))
        with zipfile.ZipFile(out, "w") as archive:
            for part in parts:
                archive.writestr(part, changed_bytes(rng, source.read(part)) if part == chosen else source.read(part))
        return out.getvalue()
    return changed_bytes(rng, content)

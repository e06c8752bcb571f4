"""Chat templates: reading one, running it in Jinja's sandbox, and finding which tokens it needs."""

import json
import math
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from tokenstudy.errors import InputError
from tokenstudy.limits import MAX_TEMPLATE_BYTES, PATTERN_SECONDS
from tokenstudy.study.cpu_time import OutOfTime, within
from tokenstudy.study.fields import resolve_path

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
# No system message, since some templates refuse one.
CONVERSATION = [{"role": "user", "content": "Which way is north?"}, {"role": "assistant", "content": "Straight ahead."}]

# Spellings that only ever mean a special token. Others, such as `[INST]` and `<think>`, are text in some models.
_TOKEN = re.compile(r"<[|｜][^\s|｜<>'\"{}+~]+[|｜]>|</?s>|<[be]os>|<(?:start|end)_of_\w+>")
_TAG = re.compile(r"</?[A-Za-z_]+>|\[/?[A-Z_]{2,}\]")


def template_text(value: Any) -> Any:
    """The template that a study names: `chatml`, a file, or the template itself. So its text is what is hashed."""
    if value == "chatml":
        return CHATML
    if not isinstance(value, str | Path) or re.search(r"\{[{%]", str(value)):
        return value
    try:
        if (file := resolve_path(value)).stat().st_size > MAX_TEMPLATE_BYTES or not file.is_file():
            raise ValueError(f"{value} is not a file within the limit of {MAX_TEMPLATE_BYTES:,} bytes for a template")
        return file.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise ValueError(f"{value} cannot be read ({cause}). Give `chatml` or a .jinja file") from None


def checked_text(value: Any, key: str) -> str | None:
    """`template_text`, once it has compiled. `key` is where the user gave it."""
    from jinja2 import TemplateSyntaxError

    try:
        if (text := template_text(value)) is not None:
            _compiled(text)
            if "messages" not in text:
                raise ValueError("this is no chat template, since it never reads `messages`")
    except TemplateSyntaxError as error:
        raise InputError(f"{key}: it does not compile (line {error.lineno}: {error.message}).") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{key}: {error}.") from None
    return text


def run(
    template: str, roles: Mapping[str, str], messages: list[Any], *, tools: Any = None, prompt: bool = False
) -> str:
    """`render`, with whatever the template raises left as it is."""
    variables = {"messages": messages, "add_generation_prompt": prompt, "tools": tools, "documents": None}
    try:
        return within(PATTERN_SECONDS, _compiled(template).render, {**roles, **variables})
    except OutOfTime:
        raise ValueError(f"the chat template runs past its time limit of {PATTERN_SECONDS:g} s") from None


def lacking(template: str, tokens: Collection[str]) -> list[str]:
    """The spellings of special tokens in a template that are not among `tokens`."""
    return [each for each in dict.fromkeys(_TOKEN.findall(template)) if each not in tokens]


def render(template: str, roles: Mapping[str, str], messages: list[dict[str, str]], *, prompt: bool = False) -> str:
    """The text of a conversation. `roles` has `eos_token` and the like. Raises `ValueError` on a faulty template."""
    from jinja2 import TemplateSyntaxError

    try:
        return run(template, roles, messages, prompt=prompt)
    except TemplateSyntaxError as error:
        raise ValueError(f"the chat template does not compile (line {error.lineno}: {error.message})") from None
    except NoTokenError as error:
        key = str(error).removesuffix("_token")
        remedy = f"Add `{key}`" if key in ("bos", "eos", "pad") else "Write a special token in its place"
        raise ValueError(f"the chat template writes {error}, which this arm lacks. {remedy}") from None
    except Exception as error:  # a template can raise anything
        raise ValueError(f"the chat template fails on a conversation of two turns ({error})") from None


def check(template: str, roles: Mapping[str, str], tokens: Collection[str]) -> list[str]:
    """Raise `ValueError` unless the template runs with these tokens. Returns its tags that will be cut as text."""
    written = render(template, roles, CONVERSATION) + render(template, roles, CONVERSATION[:1], prompt=True)
    if not all(message["content"] in written for message in CONVERSATION):
        raise ValueError("the chat template leaves out the messages' `content`")
    # The source has the branches that were not taken, and the output has names that are put together from parts.
    text = "\n".join(any_token(tokens).split(re.sub(r"(?s)\{#.*?#\}", "", template) + written)[::2])
    if missing := list(dict.fromkeys(_TOKEN.findall(text))):
        raise ValueError(f"the chat template needs {', '.join(missing)}, which this arm lacks. Add to `special_tokens`")
    return list(dict.fromkeys(_TAG.findall(text)))


def end_of_turn(template: str, roles: Mapping[str, str], tokens: Collection[str]) -> str | None:
    """The special token that the template writes straight after the assistant's reply, if there is one."""
    _, _, after = render(template, roles, CONVERSATION).rpartition(CONVERSATION[-1]["content"])
    found = any_token(tokens).match(after.lstrip())
    return found[0] if found else None


def any_token(tokens: Collection[str]) -> re.Pattern[str]:
    """Finds the longest token at a place. Its `split` gives text and tokens in turn."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True))) or '(?!)'})")


class NoTokenError(Exception):
    """A template writes a token, such as `bos_token`, that it was not given."""


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _times(left: Any, right: Any) -> Any:
    """One such operation cannot be interrupted, and can take all memory."""
    sizes = (len(each) if isinstance(each, str | list | tuple) else each for each in (left, right))
    if not all(isinstance(each, int | float) for each in (left, right)):
        _check_size(math.prod(sizes))
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _check_size(base.bit_length() * exponent)
    return base**exponent


def _check_size(size: Any) -> None:
    if size > MAX_TEMPLATE_BYTES:
        raise ValueError(f"it makes a value over the limit of {MAX_TEMPLATE_BYTES:,} bytes")


@cache
def _compiled(template: str) -> Any:
    """With what transformers gives a template. Importing it would add seconds to every reading of the study."""
    from jinja2 import Undefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Absent(Undefined):
        """Jinja writes a missing `eos_token` as nothing, and a model trained so would never stop."""

        def __str__(self, *_: object) -> str:
            if str(self._undefined_name).endswith("_token"):
                raise NoTokenError(self._undefined_name)
            return ""

        def __add__(self, _: object) -> NoReturn:
            str(self)
            self._fail_with_undefined_error()

        __radd__ = __add__

    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, undefined=Absent, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.intercepted_binops = frozenset(bounded := {"*": _times, "**": _power})
    sandbox.binop_table |= bounded
    sandbox.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    sandbox.globals |= {"raise_exception": _refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
    # `generation` only marks the assistant's part, so any block that changes nothing can stand for it.
    return sandbox.from_string(re.sub(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})", r"\1with", template))

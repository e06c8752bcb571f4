"""A twin of an existing tokenizer: its pipeline, added tokens and chat template around newly learned merges."""

import json
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, Self

import tokenizers

from tokenstudy.arms.engines.pipeline import steps
from tokenstudy.arms.kind import Batches, Workshop
from tokenstudy.arms.kinds.pretrained import Pretrained
from tokenstudy.arms.recipes.merging import Merges
from tokenstudy.arms.specials import template
from tokenstudy.arms.specials.record import Specials
from tokenstudy.arms.specials.roles import usual_roles
from tokenstudy.errors import InputError
from tokenstudy.store.hashing import file_digest

# What transformers reads a folder's roles and template from.
_SIDE_FILES = ("tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "config.json")


def original_of(like: str) -> Pretrained:
    """The arm that `like` names: a path, or a hub id with an optional `@revision`."""
    source, _, revision = (like, "", "") if Path(like).is_absolute() else like.partition("@")
    return Pretrained(source=source, revision=revision or None)


def observe(original: Pretrained) -> dict[str, Any]:
    """As a pretrained arm does, and on disk also the files that hold roles and a template."""
    folder = _folder_of(original)
    beside = {name: file_digest(folder / name) for name in _SIDE_FILES if folder and (folder / name).is_file()}
    return {**original.observe(), "beside": beside}


@dataclass(frozen=True)
class Twin:
    """What is taken over from the original."""

    pipeline: tokenizers.Tokenizer
    specials: Specials

    @classmethod
    def of(cls, original: Pretrained, shop: Workshop) -> Self:
        """Read the original. It must be byte-level BPE."""
        from tokenstudy.arms.registry import open_published  # the registry imports this module

        observed = shop.observed or original.observe()
        tokenizer = open_published(original, observed, shop.notices)
        pipeline = tokenizer.to_fast()
        model, byte_level = pipeline.model, any(step["type"] == "ByteLevel" for step in steps(pipeline.pre_tokenizer))
        is_bpe = isinstance(model, tokenizers.models.BPE)
        if not (is_bpe and byte_level) or model.end_of_word_suffix or model.continuing_subword_prefix:
            raise InputError(
                f"like: {original.source} is not plain byte-level BPE, so a byte-bpe arm cannot be its twin. "
                "Use a bpe, unigram or wordpiece arm with the same special tokens."
            )
        tokens = [each.content for _, each in sorted(pipeline.get_added_tokens_decoder().items()) if each.special]
        roles, text = _as_transformers_reads(original, observed.get("commit"), shop.notices)
        roles = {role: token for role, token in roles.items() if token in tokens} or usual_roles(tokenizer, pipeline)
        return cls(pipeline, Specials(tokens, roles, template=text))

    @property
    def added(self) -> dict[int, tokenizers.AddedToken]:
        """The original's added tokens by their ids there, special or not."""
        return dict(sorted(self.pipeline.get_added_tokens_decoder().items()))

    def seen_by_the_model(self, batches: Batches) -> Batches:
        """The text between the added tokens that are found in it, since merges inside those would never apply."""
        found = template.any_token([token.content for token in self.added.values() if not token.special])
        return lambda: ([*chain.from_iterable(found.split(text)[::2] for text in batch)] for batch in batches())

    def outdated_additions(self, specials: Specials) -> list[str]:
        """A notice for each token that the pipeline adds to every text, though its role has gone to another."""
        added = [] if specials.add_bos else self.pipeline.encode("").tokens
        return [
            f"Like its original, the export adds {token} to a text, and not the new {role}."
            for role, token in self.specials.roles.items()
            if token in added and specials.roles[role] != token
        ]

    def around(self, merges: Merges) -> tokenizers.Tokenizer:
        """Added tokens that came first keep their ids. The others follow the new entries, in their old order."""
        added = [token.content for token in self.added.values()]
        first = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], enumerate(self.added)))
        ids = {piece: each for each, piece in enumerate([*added[:first], *merges.ids, *added[first:]])}
        definition = json.loads(self.pipeline.to_str())
        model = definition["model"]
        model |= {"vocab": {piece: ids[piece] for piece in (*added[:first], *merges.ids)}, "merges": merges.pairs}
        model["unk_token"] = None  # every byte has an entry
        for token in definition["added_tokens"]:
            token["id"] = ids[token["content"]]
        _renumber(definition["post_processor"], ids)
        return tokenizers.Tokenizer.from_str(json.dumps(definition))


def _folder_of(original: Pretrained) -> Path | None:
    path = Path(original.source)
    return None if original.remote else path if path.is_dir() else path.parent if path.suffix == ".json" else None


def _as_transformers_reads(
    original: Pretrained, commit: str | None, notices: list[str]
) -> tuple[dict[str, str], str | None]:
    """Roles can be in any of three files, or only in the defaults of a built-in class, as GPT-2's are."""
    folder = _folder_of(original)
    if not original.remote and not (folder and any((folder / name).is_file() for name in _SIDE_FILES)):
        notices.append("`like` has no tokenizer_config.json, so its tokens' roles were guessed from their spelling.")
        return {}, None
    from transformers import AutoTokenizer

    try:
        theirs = AutoTokenizer.from_pretrained(folder or original.source, revision=commit, trust_remote_code=False)
    except Exception as error:  # it raises many kinds
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"like: transformers cannot read its roles and template ({cause}). Give a copy.") from error
    text = theirs.chat_template
    if isinstance(text, dict):
        notices.append(f"`like` has the chat templates {', '.join(text)}. Only the default one was kept.")
        text = text.get("default")
    return {role: token for role, token in theirs.special_tokens_map.items() if isinstance(token, str)}, text


def _renumber(processor: dict[str, Any] | None, ids: dict[str, int]) -> None:
    """The post-processor holds the ids of the tokens that it adds."""
    if processor is None:
        return
    for inner in processor.get("processors", ()):
        _renumber(inner, ids)
    try:
        for key in processor.keys() & {"cls", "sep"}:
            processor[key][1] = ids[processor[key][0]]
        for added in processor.get("special_tokens", {}).values():
            added["ids"] = [ids[token] for token in added["tokens"]]
    except KeyError as error:
        raise InputError(f"like: it adds {error} to every text, and does not list it as an added token.") from None

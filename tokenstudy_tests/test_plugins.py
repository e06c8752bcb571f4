"""Another package, built and installed for real, adds an arm, an audit and a reader."""

import json
import os
import shutil
import subprocess
import sys

from tokenstudy_tests.orchestration.processes import TOKENSTUDY
from tokenstudy_tests.studies import write_study

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "extras"
version = "{version}"
[project.entry-points]
"tokenstudy.arms" = {{ pairs = "extras:Pairs" }}
"tokenstudy.audits" = {{ shouting = "extras:SHOUTING" }}
"tokenstudy.readers" = {{ subtitles = "extras:SUBTITLES" }}
"""
CODE = """
import tokenstudy
from tokenstudy.arms.engines.fast import FastTokenizer
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

class Pairs(tokenstudy.Kind):
    kind: str = "pairs"
    width: int = 2

    def make(self, shop):
        found = {text[at : at + self.width] for text in shop.documents() for at in range(len(text))}
        pipeline = Tokenizer(models.WordLevel({p: n for n, p in enumerate(["?", *sorted(found)])}, "?"))
        pipeline.pre_tokenizer = pre_tokenizers.Split(Regex(".{1,%d}" % self.width), "isolated")
        pipeline.decoder = decoders.Fuse()
        pipeline.save(str(shop.out / "tokenizer.json"))

    @classmethod
    def load(cls, folder):
        return FastTokenizer.from_file(folder / "tokenizer.json")

def shouted(tokenizer, corpus):
    yield tokenstudy.Figure("capitals", sum(c.isupper() for cut in corpus.cuts for c in cut.text))

SHOUTING = tokenstudy.Audit(on_corpus=shouted)
SUBTITLES = tokenstudy.Reader(lambda file: (t for t in file.text.lines() if "-->" not in t), suffixes=[".srt"])
"""
STUDY = {
    "name": "plugged",
    "corpora": {"film": {"path": "film.srt"}, "plain": {"path": "plain.txt"}},
    "train": {"mix": ["film"]},
    "held_out": False,
    "arms": {"threes": {"kind": "pairs", "width": 3}, "char": {"kind": "char"}},
    "atlas": {"corpora": ["film"]},
}
TABLES = """
import json, tokenstudy
atlas, audits = (tokenstudy.show("study.yaml", name) for name in ("atlas", "audits"))
print(json.dumps([atlas["arm", "documents", "tokens"].rows(), list(audits.filter(audit="shouting")["value"])]))
"""
LOOK = """
import json, sys, tokenstudy
states = tokenstudy.status("study.yaml").filter(state="stale")
print(json.dumps({f"{row[0]} {row[1]}": row[3] for row in states.rows()}))
"""


def install(folder, version):
    (folder / "source/extras").mkdir(parents=True, exist_ok=True)
    (folder / "source/pyproject.toml").write_text(PROJECT.format(version=version))
    (folder / "source/extras/__init__.py").write_text(CODE)
    shutil.rmtree(folder / "site", ignore_errors=True)
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, folder / "source"], check=True)


def test_a_study_uses_all_three_and_their_version_is_in_the_fingerprint(tmp_path, monkeypatch):
    install(tmp_path, "1.0")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), *sys.path]))
    (tmp_path / "film.srt").write_text("00:01 --> 00:02\nHello THERE\n00:03 --> 00:04\nGo\n")
    (tmp_path / "plain.txt").write_text("Plain text.\n")
    write_study(tmp_path, STUDY)
    subprocess.run([*TOKENSTUDY, "run", "study.yaml", "--asset", "survey", "--jobs", "1"], cwd=tmp_path, check=True)

    def asked(code):
        return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))

    atlas, capitals = asked(TABLES)
    assert atlas == [["threes", 2, 5], ["char", 2, 13]]
    assert capitals == [7, 7]
    install(tmp_path, "1.1")
    stale = asked(LOOK)
    assert stale["corpus film"] == "a library changed: subtitles (tokenstudy.readers, from extras)"
    assert "corpus plain" not in stale
    versions = {
        (record.parent.name.rpartition("-")[0], record.parents[1].name): json.loads(record.read_bytes())["recipe"]
        for record in (tmp_path / "home/store").glob("*/*/artefact.json")
    }
    for place, added in {
        ("threes", "tokenizer"): ["pairs"],
        ("char", "tokenizer"): [],
        ("char", "audit"): ["shouting"],
    }.items():
        assert [name.split()[0] for name, v in versions[place]["libraries"].items() if v == "1.0"] == added

"""Counting and auditing, by arm, and the tables over them."""

from typing import Any

import dagster as dg

from tokenstudy import plugins
from tokenstudy.arms.registry import RUNTIME_LIBRARIES, load_tokenizer
from tokenstudy.orchestration.assets.arms import added_kinds
from tokenstudy.orchestration.assets.declaration import only_if, partial, study_asset
from tokenstudy.orchestration.assets.measured import (
    OWN_TEXT,
    atlas_corpora,
    audited_corpora,
    counted_corpora,
    document_files,
    measurements,
    profiles_of,
    sampling,
    texts_of,
)
from tokenstudy.orchestration.assets.partitions import Key, by_arm
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.store.outcome import Outcome
from tokenstudy.tables import catalogue as tables

CUTTING_LIBRARIES = (*RUNTIME_LIBRARIES, "regex", "numpy")


@study_asset(
    "corpus_profile",
    version=1,
    stage="profiles",
    partitions=lambda study: [Key(corpus=name) for name in counted_corpora(study)],
    deps=OWN_TEXT,
    settings=lambda step: {"words": step.study.atlas.word_rule(step.key["corpus"]), "sample": step.study.audits.sample},
    libraries=["icu4py", "regex"],
)
def corpus_profile(step: Step) -> Outcome:
    """A corpus's words under its word rule, and the seeded sample that every arm is audited on."""
    from tokenstudy.measure.profile import write_profile

    (documents,) = document_files(step, [step.key["corpus"]]).values()
    profile = write_profile(documents, step.settings["words"], step.settings["sample"], step.out)
    return Outcome({**vars(profile.size), "sampled_documents": len(profile.sample)})


def _recorded(step: Step) -> dict[str, Any]:
    arm, records = step.key["arm"], step.study.atlas.recorded.items()
    return {"recorded": {name: (each.tokens[arm], each.characters) for name, each in records if arm in each.tokens}}


@study_asset(
    "token_counts",
    version=2,
    stage="measure",
    partitions=by_arm,
    deps=["tokenizer", *texts_of(counted_corpora)],
    check_specs=[
        dg.AssetCheckSpec(
            "recorded_counts",
            asset="token_counts",
            description="Counts equal those recorded.",
            blocking=True,
            metadata=only_if(lambda study: study.atlas.recorded),
        )
    ],
    settings=_recorded,
    libraries=CUTTING_LIBRARIES,
    plugins=added_kinds,
)
def token_counts(step: Step) -> Outcome:
    """Tokens, unknown tokens, lost characters and the round trip, for every document."""
    from tokenstudy.measure.counts import write_counts
    from tokenstudy.measure.gates.recorded import check_recorded

    corpora = document_files(step, counted_corpora(step.study))
    counts = write_counts(load_tokenizer(step.one("tokenizer").folder), corpora, step.out)
    recorded = {name: record for name, record in step.settings["recorded"].items() if name in counts}
    checks = [check_recorded(name, corpora[name], counts[name].tokens, *record) for name, record in recorded.items()]
    rows = [{"corpus": name, **counted.totals()} for name, counted in counts.items()]
    return Outcome({"tokens": sum(counted.tokens for counted in counts.values()), "by_corpus": rows}, checks)


@study_asset(
    "audit",
    version=2,
    stage="measure",
    partitions=by_arm,
    deps=["tokenizer", "token_counts", profiles_of(audited_corpora)],
    settings=lambda step: {"corpora": step.study.audit_corpora, "parallel": step.study.audits.parallel or []},
    libraries=CUTTING_LIBRARIES,
    plugins=lambda step: added_kinds(step) | plugins.versions(plugins.AUDITS, plugins.added(plugins.AUDITS)),
)
def audit(step: Step) -> Outcome:
    """What the arm does to case, digits, Chinese, numbers and offsets, and what it loses: figures and examples."""
    from tokenstudy.measure.audits.suite import audit_tokenizer
    from tokenstudy.measure.audits.summary import summarise
    from tokenstudy.measure.profile import Profile

    profiles = {name: Profile(found.folder) for name, found in step.by("corpus_profile", "corpus").items()}
    corpora, parallel = [name for name in step.settings["corpora"] if name in profiles], step.settings["parallel"]
    # Without its reference language, no other has a cost.
    languages = [name for name in parallel if name in profiles and parallel[0] in profiles]
    tokenizer = load_tokenizer(step.one("tokenizer").folder)
    audited = audit_tokenizer(tokenizer, profiles, step.one("token_counts").folder, corpora, languages)
    audited.save(step.out)
    lines = [vars(line) for line in summarise(audited.figures, audited.examples)]
    return Outcome({"summary": lines, "cut_text": audited.sentences()})


@study_asset(
    "atlas",
    version=2,
    deps=[*partial("token_counts"), profiles_of(atlas_corpora)],
    tables=[tables.ATLAS, tables.ATLAS_OMISSIONS],
    settings=lambda step: {**sampling(step.study), "corpora": step.study.atlas_corpora},
    libraries=["numpy", "scipy"],
)
def atlas(step: Step) -> Outcome:
    """What every arm costs and loses on every corpus, against the baseline."""
    from tokenstudy.analysis.atlas.table import write_atlas

    arms, corpora = (
        {key.name: reason for key, reason in step.left_out(asset).items()}
        for asset in ("token_counts", "corpus_profile")
    )
    notices = write_atlas(measurements(step, step.study.atlas_corpora), arms, corpora, step.out)
    return Outcome(sampling(step.study), notices=notices)


@study_asset("audits", version=1, deps=partial("audit"), tables=[tables.AUDITS, tables.AUDIT_EXAMPLES, tables.CUTS])
def audits(step: Step) -> Outcome:
    """The audits of every arm that passed its gates, as tables."""
    from tokenstudy.measure.audits.suite import PARTS

    for part, table in PARTS.items():
        table.write(step.out, step.stacked("audit", f"{part}.parquet"))
    return Outcome({"arms": len(step.each("audit"))})


@study_asset("survey", version=1, deps=["atlas", "audits"], tables=[tables.SURVEY])
def survey(step: Step) -> None:
    """The arms' vocabularies, densities and digit policies side by side."""
    from tokenstudy.analysis.atlas.survey import survey_table

    atlas, audits = tables.ATLAS.read(step.one("atlas").folder), tables.AUDITS.read(step.one("audits").folder)
    tables.SURVEY.write(step.out, survey_table(atlas, audits))


@study_asset(
    "token_gap",
    version=1,
    deps=[*partial("token_counts", "audit"), *texts_of(atlas_corpora)],
    tables=[tables.TOKEN_GAP, tables.TOKEN_GAP_DOCUMENTS, tables.TOKEN_GAP_STRINGS],
    settings=lambda step: {"baseline": step.study.baseline, "corpora": step.study.atlas_corpora},
    libraries=["numpy", "regex"],
)
def token_gap(step: Step) -> Outcome:
    """Where each arm spends more or fewer tokens than the baseline: by kind of text, string and document."""
    from tokenstudy.analysis.atlas.token_gap import Spending, explain_gaps

    corpora, counted = document_files(step, step.study.atlas_corpora), step.by("token_counts", "arm")
    arms = {
        arm: Spending.load(arm, list(corpora), counted[arm].folder, audited.folder)
        for arm, audited in step.by("audit", "arm").items()
    }
    baseline = arms.pop(step.study.baseline, None)
    gaps = explain_gaps([(arm, baseline) for arm in arms.values()] if baseline else [], corpora)
    tables.TOKEN_GAP.write(step.out, gaps.kinds)
    tables.TOKEN_GAP_STRINGS.write(step.out, gaps.strings)
    tables.TOKEN_GAP_DOCUMENTS.write(step.out, gaps.documents)
    return Outcome({"against": step.study.baseline})

"""Counting and auditing, by arm, and the tables over them."""

from tokenstudy.arms.registry import RUNTIME_LIBRARIES, load_tokenizer
from tokenstudy.orchestration.assets.declaration import Checked, Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.measured import (
    atlas_corpora,
    audited_corpora,
    by_counted_corpus,
    counted_corpora,
    document_files,
    left_out,
    measurements,
    profiles_of,
    sampling,
    texts_of,
)
from tokenstudy.orchestration.assets.partitions import Key, by_arm
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.text import HELD_OUT

CUTTING_LIBRARIES = (*RUNTIME_LIBRARIES, "regex")


@study_asset(
    stage="profiles",
    partitions=by_counted_corpus,
    needs=[Need("corpus"), Need("held_out", where=lambda study, ours, theirs: ours["corpus"] == HELD_OUT)],
)
def corpus_profile(study: Study, key: Key, inputs: Inputs) -> Step:
    """A corpus's words under its word rule, and the seeded sample that every arm is audited on."""
    rule, sample = study.atlas.word_rule(key["corpus"]), study.audits.sample

    def build(work: Workspace) -> Outcome:
        from tokenstudy.measure.profile import write_profile

        (documents,) = document_files(inputs, [key["corpus"]]).values()
        profile = write_profile(documents, rule, sample, work.out)
        return Outcome({**vars(profile.size), "sampled_documents": len(profile.sample)})

    return Step(build, {"words": rule, "sample": sample}, ["icu4py", "regex"])


@study_asset(
    stage="measure",
    partitions=by_arm,
    needs=[Need("tokenizer"), *texts_of(counted_corpora)],
    checks=[Checked("recorded_counts", "Counts equal those recorded.", gate=True, when=lambda s: s.atlas.recorded)],
)
def token_counts(study: Study, key: Key, inputs: Inputs) -> Step:
    """Tokens, unknown tokens, lost characters and the round trip, for every document."""
    recorded = {
        corpus: (record.tokens[key["arm"]], record.characters)
        for corpus, record in study.atlas.recorded.items()
        if key["arm"] in record.tokens
    }

    def build(work: Workspace) -> Outcome:
        from tokenstudy.measure.counts import write_counts
        from tokenstudy.measure.gates.recorded import check_recorded

        corpora = document_files(inputs, counted_corpora(study))
        counts = write_counts(load_tokenizer(inputs.one("tokenizer").folder), corpora, work.out)
        checks = [
            check_recorded(name, corpora[name], counts[name].tokens, *record)
            for name, record in recorded.items()
            if name in counts
        ]
        rows = [{"corpus": name, **counted.totals()} for name, counted in counts.items()]
        return Outcome({"tokens": sum(counted.tokens for counted in counts.values()), "by_corpus": rows}, checks)

    return Step(build, {"recorded": recorded}, CUTTING_LIBRARIES)


@study_asset(
    stage="measure",
    partitions=by_arm,
    needs=[Need("tokenizer"), Need("token_counts"), profiles_of(audited_corpora)],
)
def audit(study: Study, key: Key, inputs: Inputs) -> Step:
    """What the arm does to case, digits, Chinese, numbers and offsets, and what it loses: figures and examples."""
    parallel = study.audits.parallel or []

    def build(work: Workspace) -> Outcome:
        from tokenstudy.measure.audits.suite import audit_tokenizer
        from tokenstudy.measure.audits.summary import summarise
        from tokenstudy.measure.profile import Profile

        profiles = {name: Profile(found.folder) for name, found in inputs.by("corpus_profile", "corpus").items()}
        corpora = [name for name in study.audit_corpora if name in profiles]
        # Without its reference language, no other has a cost.
        languages = [name for name in parallel if name in profiles and parallel[0] in profiles]
        tokenizer = load_tokenizer(inputs.one("tokenizer").folder)
        audited = audit_tokenizer(tokenizer, profiles, inputs.one("token_counts").folder, corpora, languages)
        audited.save(work.out)
        lines = [vars(line) for line in summarise(audited.figures, audited.examples)]
        return Outcome({"summary": lines, "cut_text": audited.sentences()})

    return Step(build, {"corpora": study.audit_corpora, "parallel": parallel}, CUTTING_LIBRARIES)


@study_asset(stage="tables", table=True, needs=[Need("token_counts", partial=True), profiles_of(atlas_corpora)])
def atlas(study: Study, key: Key, inputs: Inputs) -> Step:
    """What every arm costs and loses on every corpus, with the tax over the baseline and its paired interval."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.analysis.atlas.table import write_atlas

        measured = measurements(study, inputs, study.atlas_corpora)
        arms, corpora = left_out(inputs, "token_counts", "arm"), left_out(inputs, "corpus_profile", "corpus")
        return Outcome(sampling(study), notices=write_atlas(measured, arms, corpora, work.out))

    return Step(build, {**sampling(study), "corpora": study.atlas_corpora}, ["numpy"])


@study_asset(stage="tables", table=True, needs=[Need("audit", partial=True)])
def audits(study: Study, key: Key, inputs: Inputs) -> Step:
    """Every arm's audit figures. Beside them lie the examples, and the same sentences as each arm cuts them."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.measure.audits.suite import Audited, stacked

        arms = {arm: Audited.load(found.folder) for arm, found in inputs.by("audit", "arm").items()}
        for table, part in (("audits", "figures"), ("audit_examples", "examples"), ("cuts", "cuts")):
            stacked(arms, part).write_parquet(work / f"{table}.parquet")
        return Outcome({"arms": len(arms)})

    return Step(build)


@study_asset(stage="tables", table=True, needs=[Need("atlas"), Need("audits")])
def survey(study: Study, key: Key, inputs: Inputs) -> Step:
    """Characters a token, the multi-character share of the Han vocabulary and the digit policy, side by side."""

    def build(work: Workspace) -> Outcome:
        import polars as pl

        from tokenstudy.analysis.atlas.survey import survey_table

        tables = (pl.read_parquet(inputs.one(name) / f"{name}.parquet") for name in ("atlas", "audits"))
        survey_table(*tables).write_parquet(work / "survey.parquet")
        return Outcome()

    return Step(build)


@study_asset(
    stage="tables",
    table=True,
    needs=[Need("token_counts", partial=True), Need("audit", partial=True), *texts_of(atlas_corpora)],
)
def token_gap(study: Study, key: Key, inputs: Inputs) -> Step:
    """Each arm's gap to the baseline, split by kind of text, with the strings and documents that add most to it."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.analysis.atlas.token_gap import Spending, explain_gaps

        corpora, counted = document_files(inputs, study.atlas_corpora), inputs.by("token_counts", "arm")
        arms = {
            arm: Spending.load(arm, list(corpora), counted[arm].folder, audited.folder)
            for arm, audited in inputs.by("audit", "arm").items()
        }
        baseline = arms.pop(study.baseline, None)
        gaps = explain_gaps([(arm, baseline) for arm in arms.values()] if baseline else [], corpora)
        gaps.kinds.write_parquet(work / "token_gap.parquet")
        gaps.strings.write_parquet(work / "token_gap_strings.parquet")
        gaps.documents.write_parquet(work / "token_gap_documents.parquet")
        return Outcome({"against": study.baseline})

    return Step(build, {"baseline": study.baseline, "corpora": study.atlas_corpora})

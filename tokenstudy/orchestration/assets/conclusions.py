"""From the result tables to comparisons, a recommendation and the report."""

from typing import Any

from tokenstudy.orchestration.assets.declaration import partial, study_asset
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.store.files import read_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.model import Study
from tokenstudy.study.text import HELD_OUT
from tokenstudy.tables import catalogue as tables


def cost_corpora(study: Study) -> list[str]:
    """Where cost and loss are counted. A model's price is that of the text that it is trained on."""
    measured = study.atlas_corpora
    if study.decision.corpora or not (study.train and study.training_arms):
        return study.decision.corpora or measured
    return [HELD_OUT] if HELD_OUT in measured else [name for name in measured if name in study.train.mix] or measured


@study_asset(
    "comparisons",
    version=1,
    deps=partial("scores", "pretraining", "atlas", "arms", "task", "token_counts"),
    tables=[tables.COMPARISONS, tables.LINEUPS],
    settings=lambda step: [
        step.study.decision.settings(without=("lossless", "max_vocab_size", "max_tax")),
        step.study.training.budgets if step.study.training else [],
        cost_corpora(step.study),
    ],
    libraries=["numpy", "scipy"],
)
def comparisons(step: Step) -> Outcome:
    """Each pair of arms on the same rows, with an interval that allows for the number of pairs."""
    from tokenstudy.analysis.decision.gathering import compare_study
    from tokenstudy.analysis.decision.lineups import budget_preference

    spec, (_, budgets, corpora) = step.study.decision, step.settings
    pairs, lineups = compare_study(
        step.tables(unreported=True),
        {name: read_json(task / "task.json")["labels"] for name, task in step.by("task", "task").items()},
        lambda: step.stacked("token_counts", "counts.parquet"),
        spec,
        budget_preference(spec.budget, budgets),
        corpora,
    )
    tables.COMPARISONS.write(step.out, pairs)
    tables.LINEUPS.write(step.out, lineups)
    return Outcome(summary={"pairs": len(pairs), "decided": len(pairs.filter(verdict="better"))})


@study_asset("rankings", version=1, deps=partial("comparisons", "probe", "task"), tables=[tables.RANKINGS])
def rankings(step: Step) -> None:
    """The arms in order on each task and budget, beside the probe and the majority class."""
    from tokenstudy.analysis.decision.rankings import majority_score, rank
    from tokenstudy.modelling.task_tokens import read_splits

    results, majority = step.tables(), {}
    metrics = {row["task"]: row["metric"] for row in results.rows("lineups")}
    for name, task in step.by("task", "task").items():
        if name in metrics:
            train, test = (rows["label"].to_list() for rows in read_splits(task.folder).values())
            majority[name] = majority_score(metrics[name], train, test)
    tables.RANKINGS.write(step.out, rank(results, majority))


@study_asset(
    "predictors",
    version=1,
    when=lambda study: study.training_arms,
    deps=partial("comparisons", "atlas", "arms", "audits", "context", "probe"),
    tables=[tables.PREDICTORS],
    settings=lambda step: cost_corpora(step.study),
    libraries=["numpy"],
)
def predictors(step: Step) -> None:
    """Whether the cheap measures would have ordered the arms as training did."""
    from tokenstudy.analysis.decision.predictors import judge_predictors

    tables.PREDICTORS.write(step.out, judge_predictors(step.tables(), step.settings))


@study_asset(
    "recommendation",
    version=1,
    deps=partial("comparisons", "atlas", "arms", "checks", "pretraining"),
    tables=[tables.RECOMMENDATION, tables.SWEEPS],
    settings=lambda step: [
        step.study.decision.settings(),
        cost_corpora(step.study),
        [(name, (sweep.options, list(sweep.arms))) for name, sweep in step.study.sweeps.items()],
    ],
)
def recommendation(step: Step) -> Outcome:
    """Which arms the study's goal and constraints leave standing, and the frontier of each sweep."""
    from tokenstudy.analysis.decision.frontier import sweep_table
    from tokenstudy.analysis.decision.recommendation import recommend

    results, (_, corpora, sweeps) = step.tables(), step.settings
    standings = recommend(results, step.study.decision, corpora)
    tables.RECOMMENDATION.write(step.out, standings)
    tables.SWEEPS.write(step.out, sweep_table(results, dict(sweeps), corpora))
    return Outcome(summary={"chosen": next(iter(standings.filter("chosen")["arm"]), "none")})


def _subject(step: Step) -> list[Any]:
    withheld = {asset: reason for asset, reasons in step.stopped.items() for reason in reasons.values()}
    return [step.study.name, step.study.description, step.study.decision.alpha, withheld]


@study_asset(
    "report",
    version=2,
    deps=lambda assets: partial(*(asset.name for asset in assets if asset.tables)),
    settings=_subject,
    libraries=["altair", "vl-convert-python", "jinja2", "tabulate"],
)
def report(step: Step) -> Outcome:
    """One self-contained HTML file with the answer first, and its plots and tables as files."""
    from tokenstudy.report.page import Subject, write_report

    return Outcome(summary={"recommendation": write_report(Subject(*step.settings), step.tables(), step.out)[0]})

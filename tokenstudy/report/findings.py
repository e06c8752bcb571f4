"""The few plain paragraphs that `run` prints and the report opens with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tokenstudy.analysis.decision import wording
from tokenstudy.analysis.decision.comparisons import CONTEST, DOES_NOT_SURVIVE, LINEUP, NOT_RUN, SURVIVES
from tokenstudy.analysis.decision.evidence import CHARGED_TOKENS, TOKENS_FOR_A_LOST_CHARACTER
from tokenstudy.analysis.decision.rankings import probe_scores
from tokenstudy.analysis.decision.recommendation import gates_failed
from tokenstudy.analysis.decision.wording import METRICS, counted, figure, listed, percent, some
from tokenstudy.report.answer import Answer, answer
from tokenstudy.study.sources import ALL_ROWS
from tokenstudy.study.training import DEFAULT_VARIANT
from tokenstudy.tables.lookup import Row, Tables, grouped, part

NOTABLE_LOSS = 0.001


@dataclass(frozen=True)
class Findings:
    """What a study found, in sentences. `rankings` has a paragraph for each main contest."""

    answer: Answer
    rankings: list[str]
    results: dict[str, str]  # by their label in the report
    warnings: list[str]

    @property
    def paragraphs(self) -> list[str]:
        """All of them in the order in which `run` prints them, the answer first."""
        return [self.answer.paragraph, *self.rankings, *self.results.values(), *self.warnings]


def find(tables: Tables, withheld: Mapping[str, str]) -> Findings:
    """`withheld` gives, for each table that a gate kept from being built, the reason."""
    contests = grouped(tables.rows("rankings", variant=DEFAULT_VARIANT, slice=ALL_ROWS), *CONTEST)
    results = {"Probe": _probe_alone(tables), "Verdicts": _verdicts(tables), "Lost text": _losses(tables)}
    return Findings(
        answer=answer(tables),
        rankings=[_ranking(tables, rows) for rows in contests.values()],
        results={label: text for label, sentences in results.items() if (text := " ".join(sentences))},
        warnings=[*_left_out(tables, withheld), *_edited(tables), *_failed_checks(tables)],
    )


def scored(row: Row) -> str:
    """`char (0.812)`, for a row of `rankings`."""
    return f"{row['run']} ({figure(row['value'], row['metric'])})"


def links(lineup: list[Row]) -> list[str]:
    """The parts of `char (0.812) ≈ bpe (0.807) > words (0.771)`, between which a line may break."""
    return [f"{scored(row)} {row['relation'] or ''}".strip() for row in lineup]


def charges(tables: Tables, metric: str) -> list[str]:
    """Said only where it moves a figure."""
    charged = metric == CHARGED_TOKENS and any(row["lost_share"] for row in tables.rows("recommendation"))
    return [f"Each lost character is charged as {TOKENS_FOR_A_LOST_CHARACTER} tokens."] * charged


def _ranking(tables: Tables, contest: list[Row]) -> str:
    """The first budget's order in full. Of each control, only where its runs landed."""
    first, *others = grouped(contest, "budget").values()
    top = first[0]
    budget = f", {top['budget']}" if top["budget"] else ""
    sentences = [f"On {wording.place(top)} ({METRICS[top['metric']]}{budget}): {' '.join(links(first))}."]
    sentences += [*distant_leads(first), *charges(tables, top["metric"])]
    controls = [row for lineup in others for row in lineup if row["control"] and row["arm_budget"] == row["budget"]]
    if controls := [row for row in controls if not row["same_as"]]:
        sentences.append(f"Controls: {listed(map(scored, controls))}.")
    if beside := baselines(top):
        sentences.append(beside)
    comparisons = tables.rows("comparisons", **part(top, LINEUP))
    return " ".join([*sentences, *_passes_notes(first, comparisons)])


def distant_leads(lineup: list[Row]) -> list[str]:
    """`≈` joins neighbours only, so the ends of an unbroken row of them can still differ."""
    leads = []
    neighbours: list[str] = []
    for row in lineup:
        if winners := [name for name in neighbours if name in (row["beaten_by"] or "").split(", ")]:
            leads.append(f"{listed(winners)} > {row['run']}")
        neighbours = [*neighbours, row["run"]] if row["relation"] == "≈" else []
    return [f"Also {'; '.join(leads)}."] if leads else []


def baselines(row: Row) -> str:
    """A sentence with the probe's and the majority class's scores; empty if the row has neither."""
    scores = {f"TF-IDF ({row['probe_features']})": row["probe"], "the majority class": row["majority"]}
    parts = [f"{name} {figure(value, row['metric'])}" for name, value in scores.items() if value is not None]
    return f"For scale: {listed(parts)}." if parts else ""


def unequal_leads(comparisons: list[Row]) -> list[Row]:
    """Leads between two pretrained arms that had not read like amounts of the text."""
    leads = [row for row in comparisons if row["verdict"] == "better" and row["unequal_passes"]]
    return [row for row in leads if row["arm"] != row["other"] and min(row["passes"], row["other_passes"]) > 0]


def _passes_notes(lineup: list[Row], comparisons: list[Row]) -> Iterator[str]:
    outcomes = {
        DOES_NOT_SURVIVE: "{} did not survive the equal-text control.",
        SURVIVES: "{} survived the equal-text control.",
        NOT_RUN: "For {} no equal-text control was run.",
    }
    if leads := unequal_leads(comparisons):
        amounts = ", ".join(f"{row['run']} {row['passes']:.3g}" for row in lineup)
        yield f"Passes over the text were unequal ({amounts})."
    for state, sentence in outcomes.items():
        if pairs := [f"{row['arm']} > {row['other']}" for row in leads if row["equal_text"] == state]:
            yield sentence.format(some(pairs))


def _probe_alone(tables: Tables) -> Iterator[str]:
    """With no trained model, the probe is all that the tasks have to say."""
    for (task,) in grouped(tables.rows("probe"), "task"):
        if not tables.rows("rankings", task=task):
            scores = [f"{name} {value:.3f}" for name, value in probe_scores(tables, task, "accuracy").items()]
            yield f"TF-IDF accuracy on {task}, with no intervals: {', '.join(scores)}."


def _verdicts(tables: Tables) -> Iterator[str]:
    def described(row: Row) -> str:
        bounds = "" if row["low"] is None else f", interval {row['low']:.3g} to {row['high']:.3g}"
        value = "" if row["value"] is None else f" ({row['value']:.3g}{bounds})"
        return f"{row['name']} is {row['verdict']}{value}"

    if rows := tables.rows("verdicts"):
        yield f"{'; '.join(map(described, rows))}."


def _losses(tables: Tables) -> Iterator[str]:
    worst = []
    for (arm,), rows in grouped(tables.rows("atlas"), "arm").items():
        share, corpus = max((row["lost_characters"] / row["characters"], row["corpus"]) for row in rows)
        if share >= NOTABLE_LOSS:
            worst.append((share, f"{arm} loses {percent(share)} of {corpus}"))
    if worst:
        losses = [text for _, text in sorted(worst, reverse=True)]
        yield f"An arm that loses text looks cheaper than it is: {some(losses)}."


def _left_out(tables: Tables, withheld: Mapping[str, str]) -> Iterator[str]:
    failures = [row | {"gates": gates_failed(tables, row["arm"])} for row in tables.rows("arms", state="failed")]
    for (gates,), rows in grouped(failures, "gates").items():
        yield f"{listed(row['arm'] for row in rows)} failed {gates} and {'is' if len(rows) == 1 else 'are'} left out."
    if names := [row["arm"] for row in tables.rows("arms", state="unavailable")]:
        yield f"{counted(len(names), 'optional arm')} could not be loaded: {listed(names)}."
    for name, reason in withheld.items():
        yield f"There is no {name} table: {reason.rstrip('.')}."


def _edited(tables: Tables) -> Iterator[str]:
    if names := [row["name"] for row in tables.rows("registration", edited_after_results=True)]:
        yield f"Edited after the results existed, so not a prediction: {listed(names)}."


def _failed_checks(tables: Tables) -> Iterator[str]:
    """The warnings that change how the results should be read."""
    if tables.failed("passes") and "pretraining" in tables:
        most = max(tables.rows("pretraining"), key=lambda row: row["passes"] or 0)
        yield (
            f"{most['arm']} ({most['budget']}) made {most['passes']:.1f} passes over the training text. Repeats teach "
            "less than new text, and the arms with the fewest tokens repeat most. Add text or lower `training.tokens`."
        )
    if arms := list(dict.fromkeys(row["arm"] for row in tables.failed("beats_unigram"))):
        yield (
            f"Pretraining did not beat guessing from token frequencies for {some(arms)}, "
            "so these results say little about a well-trained model."
        )
    yield from (row["detail"] for row in tables.failed("varied_answers"))
    if overlaps := tables.failed("evaluation_overlap"):
        yield overlaps[0]["detail"]
    for row in tables.failed("recorded_score"):
        yield f"The probe missed a recorded score: {row['detail']}."

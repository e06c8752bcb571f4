"""The part of the report that is folded away: the sections, under the questions that they answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenstudy.report.blocks import Section
from tokenstudy.report.sections import adaptation, audits, cost, decision, lengths, models, records, scale
from tokenstudy.tables.lookup import Tables


@dataclass(frozen=True)
class Question:
    """What a reader would ask. It is on the page only if one of its sections has something to show."""

    text: str
    sections: Sequence[Section]


def questions(tables: Tables, alpha: float, text: str = "the study's text") -> list[Question]:
    """In the page's order. Cost was counted on `text`."""
    asked = {
        "What did the new vocabulary do?": [adaptation.adaptation(tables), adaptation.entries(tables)],
        "Did the predictions hold?": [decision.hypotheses(tables)],
        "How sure is the order?": [decision.comparisons(tables, alpha)],
        "What does each arm cost and lose?": [cost.atlas(tables), cost.token_gap(tables)],
        "How does each arm cut the text?": [cost.cuts(tables)],
        "Will the texts fit?": [lengths.lengths(tables)],
        "Does it hold for a larger model?": [scale.ladder(tables), scale.at_scale(tables)],
        "What does changing one setting buy?": [decision.sweeps(tables, text)],
        "Does it hold on other text?": [scale.other_text(tables), scale.robustness(tables)],
        "How did the models train?": [models.pretraining(tables), models.conditions(tables)],
        "What do quicker measures say?": [models.screen(tables), models.probe(tables), models.predictors(tables)],
        "Does any arm have quirks?": [audits.audits(tables)],
        "What was read, and what was checked?": [records.records(tables)],
    }
    shown = {question: [section for section in sections if section.blocks] for question, sections in asked.items()}
    return [Question(question, sections) for question, sections in shown.items() if sections]

import tokenstudy
from tokenstudy.api.studies import RunResult
from tokenstudy.orchestration.planning.results import Results

HOSTILE = "<script>alert(1)</script>\x1b"


def test_users_text_stays_text_in_every_display():
    arms = {"words": {"kind": "rule", "rule": "words"}}
    study = tokenstudy.load_study(
        {
            "name": "mine",
            "description": HOSTILE[:-1],
            "corpora": {"a": {"path": "a.txt", "text": HOSTILE}},
            "arms": arms,
        }
    )
    cut = tokenstudy.inspect({HOSTILE: "rule:whitespace"}, HOSTILE)
    for shown in (study, cut, RunResult(Results(study), 0, [HOSTILE], [HOSTILE], None)):
        page = shown._repr_html_()
        assert ("&lt;script&gt;" in page, "<script" in page, "\x1b" in page) == (True, False, False)
    assert "<table" in cut.select("piece")._repr_html_()

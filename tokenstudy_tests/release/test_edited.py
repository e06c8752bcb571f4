import pytest
import yaml

import tokenstudy
from tokenstudy_tests.release.test_format_1 import lab  # noqa: F401


def test_a_released_home_is_not_taken_for_the_results_of_an_edited_study(lab):  # noqa: F811
    study, written = lab / "study.yaml", yaml.safe_load((lab / "study.yaml").read_bytes())
    more = {"arms": written["arms"] | {"more": {"kind": "rule", "rule": "words"}}}
    for edit in (more, {"decision": {"alpha": 0.2}}, {"held_out": {"share": 0.31}}):
        study.write_text(yaml.safe_dump(written | edit, sort_keys=False))
        with pytest.raises(tokenstudy.InputError, match="stale"):
            tokenstudy.show(study, "recommendation")
    study.write_text(yaml.safe_dump(written, sort_keys=False))
    assert len(tokenstudy.show(study, "recommendation")) == len(written["arms"])
    with (lab / "prose.txt").open("a") as file:
        file.write("One more line.\n")
    with pytest.raises(tokenstudy.InputError, match="stale"):
        tokenstudy.show(study, "atlas")

import dagster as dg
import pytest

from tokenstudy import status
from tokenstudy.orchestration.instance import open_instance
from tokenstudy_tests.browser import new_page
from tokenstudy_tests.orchestration.conftest import BROKEN_PROMISE, COUNTING, write_inputs
from tokenstudy_tests.orchestration.processes import TOKENSTUDY, background, free_port, listening, wait_until
from tokenstudy_tests.studies import write_study

STUDY = {
    "name": "small",
    "corpora": {"prose": COUNTING["corpora"]["prose"]},
    "train": COUNTING["train"],
    "arms": {"bpe": COUNTING["arms"]["bpe"], "liar": BROKEN_PROMISE},
}


@pytest.mark.browser
def test_a_study_is_materialised_from_the_browser_and_a_failed_gate_shows_on_its_partition(tmp_path):
    write_inputs(tmp_path)
    study, typo = write_study(tmp_path, STUDY), write_study(tmp_path, STUDY | {"atlsa": {}}, "typo.yaml")
    port = free_port()
    site = f"http://127.0.0.1:{port}"

    def tokenizers():
        return dict(status(study).filter(asset="tokenizer")["partition", "state"].rows())

    with (
        background([*TOKENSTUDY, "ui", study, typo, "--port", port], tmp_path / "ui.log"),
        new_page(1500, 1000) as page,
    ):
        page.set_default_timeout(120_000)
        wait_until(lambda: listening(port), "the web server")
        page.goto(f"{site}/locations/tokenstudy/asset-groups/small")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name="Launch").click()

        with open_instance() as instance:
            wait_until(instance.get_backfills, "the backfill", 120)
            page.goto("about:blank")  # the graph's polling would slow the runs

            def runs_of_tokenizers():
                runs = [
                    run for run in instance.get_runs() if dg.AssetKey(["small", "tokenizer"]) in run.asset_selection
                ]
                return {run.tags["dagster/partition"]: run.status.name for run in runs if run.is_finished}

            wait_until(lambda: len(runs_of_tokenizers()) == 2, "both tokenizers")
            assert runs_of_tokenizers() == {"bpe": "SUCCESS", "liar": "FAILURE"}
        assert tokenizers() == {"bpe": "fresh", "liar": "failed"}

        page.goto(f"{site}/assets/small/tokenizer?view=checks&checkDetail=round_trip")
        page.get_by_role("tab", name="Execution history").wait_for()  # until then, the last tab is the asset's own
        page.get_by_role("tab", name="Partitions").last.click()
        page.get_by_text("Failed (1)", exact=True).wait_for()
        page.get_by_text("Passed (1)").wait_for()
        page.get_by_text("liar", exact=True).locator("visible=true").last.click()
        page.get_by_text("edge strings come back exactly").first.wait_for()

        page.goto(f"{site}/assets/broken_studies/typo")
        page.get_by_text("unknown key").first.wait_for()

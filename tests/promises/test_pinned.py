"""The keys and tokens of release 7edd11b. Stored scores are found by the first, and are true only for the second."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from conftest import ROOT
from promises import pinned

PINNED = yaml.safe_load((Path(__file__).parent / "pinned.yml").read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")


@pytest.mark.parametrize("name", PINNED["keys"])
def test_scores_that_it_stored_open_whole_under_their_key(name, store, scored, tmp_path):
    folder = Path("v1", PINNED["keys"][name])
    shutil.copytree(ROOT / "tests/stores/7edd11b" / folder, store / folder)
    stored = pd.read_parquet(next((store / folder).iterdir())).drop(columns=["task", "rank", "cut"])
    if "serve" in name:  # that release gave them the dtype of the run, whatever the server used
        stored["dtype"] = "unknown"
    with pinned.server():
        scores = pinned.stored_runs(tmp_path)[name].run()
    assert not scored
    pd.testing.assert_frame_equal(scores[list(stored)], stored)


@pytest.mark.parametrize("protocol", PINNED["tokens"])
@pytest.mark.parametrize("name", PINNED["tokens"]["revised"])
def test_every_built_in_variant_and_template_keeps_its_tokens(protocol, name, request):
    if name.startswith("real"):
        request.getfixturevalue("data")
    assert pinned.token_digests(pinned.prompt_runs(protocol)[name]) == PINNED["tokens"][protocol][name]

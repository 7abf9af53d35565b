import errno
import os
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import python

import icl
from icl.cells import DEFAULTS, SCORES, Cell
from icl.models.checkpoint import Checkpoint, Source
from icl.store import scores as store_module
from icl.templates import MANUAL
from icl.variants import VARIANTS, Variant, gold, no_labels


@pytest.fixture
def experiment(model):
    return icl.Experiment(models=model, tasks="bundled-sentiment", methods="direct", ks=2, seeds=[1, 2], n_eval=4)


def test_the_scores_have_the_documented_columns(experiment):
    scores = experiment.replace(tasks="bundled", methods="paper", ks=[2, 4], variants="none,ood").run()
    assert list(scores) == SCORES
    assert set(scores[["kind", "method"]].itertuples(False)) == {
        ("classification", "channel"),
        ("multi-choice", "direct"),
    }
    assert set(scores[["variant", "k", "corpus"]].itertuples(False)) == {
        ("none", 0, ""),
        ("ood", 2, "bundled"),
        ("ood", 4, "bundled"),
    }
    assert set(scores.query("kind == 'multi-choice'")["label"]) == {""}
    assert set(scores["separators"]) == {"space"}
    assert (
        scores.groupby(["task", "seed", "variant", "k"])["item"].agg(tuple).groupby(["task", "seed"]).nunique().max()
        == 1
    )


def test_replace_checks_its_changes_and_leaves_the_original(experiment):
    changed = experiment.replace(ks="4,8", templates=icl.Template(name="mine"))
    assert (changed.ks, experiment.ks, changed.seeds) == ([4, 8], [2], [1, 2])
    assert changed.replace(ks=2, templates="minimal") == experiment == experiment.replace()
    with pytest.raises(icl.IclError, match="Did you mean 'ks'"):
        experiment.replace(k=4)


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_kinds_keeps_the_tasks_of_those_kinds_without_loading_the_others(experiment):
    experiment = experiment.replace(tasks="bundled,dream", kinds="classification")
    assert set(experiment.prompts()["task"]) == {"bundled-sentiment", "bundled-topic"}
    with pytest.raises(icl.IclError, match="No task is of the kind"):
        experiment.replace(tasks="bundled-questions").run()


def test_run_joins_experiments_and_returns_a_shared_cell_once(experiment, scored):
    other = experiment.replace(variants="gold,flipped")
    scores = icl.run(experiment, other, dtype="float32")
    assert len(scores) == len(scored) == 4 * 2 * 4 * 2
    apart = pd.concat([experiment.run(), other.run()]).drop_duplicates(ignore_index=True)
    pd.testing.assert_frame_equal(scores, apart)
    assert len(icl.run(experiment, experiment.replace(n_eval=6))) == 3 * 2 * 6 * 2
    with pytest.raises(icl.IclError, match=r"\*experiments"):
        icl.run([experiment, other])


def test_per_model_changes_one_model_and_a_misspelt_one_is_only_warned_of(experiment, model, tmp_path):
    copy = str(shutil.copytree(model, tmp_path / "copy"))
    experiment = experiment.replace(models=[model, copy])
    with pytest.warns(icl.IclWarning, match=f"model in per_model.*Did you mean '{copy}'.*not used"):
        scores = icl.run(experiment, per_model={copy: {"seeds": 7}, copy + "y": {"seeds": 8}})
    assert scores.groupby("model")["seed"].agg(set).to_dict() == {model: {1, 2}, copy: {7}}


@pytest.mark.parametrize("seeds", [range(100_000), list(range(100_000)), range(10**12)], ids=["range", "list", "huge"])
def test_too_many_cells_are_refused_at_once(seeds):
    start = time.process_time()
    with pytest.raises(icl.IclError, match=r"cells, over the limit of 50,000.*\n.*fewer seeds"):
        icl.Experiment(tasks="glue-rte", variants="gold", methods="direct", seeds=seeds)
    large = icl.Experiment(seeds=range(3000))
    with pytest.raises(icl.IclError, match="72,000 cells"):
        icl.run(large, large.replace(ks=4))
    assert time.process_time() - start < 2


@pytest.mark.end_to_end
def test_importing_and_reading_published_scores_need_no_torch():
    assert (
        python("-c", "import icl, sys; icl.Experiment(methods='channel').run(); print('torch' in sys.modules)")
        == "False\n"
    )


def test_only_what_is_new_is_scored(experiment, scored):
    first = experiment.run()
    assert len(scored) == len(first) == 3 * 2 * 4 * 2
    pd.testing.assert_frame_equal(experiment.run(), first, check_exact=True)
    assert len(scored) == len(first)
    larger = experiment.replace(seeds=[1, 2, 3], n_eval=6).run()
    assert len(scored) == len(larger)
    experiment.replace(items=first.query("seed == 1")["item"].unique()[::-1], seeds=1).run()
    assert len(scored) == len(larger)
    experiment.run(fresh=True)
    assert len(scored) == len(larger) + len(first)


def test_ctrl_c_keeps_what_was_scored(experiment, stand_in):
    calls = []

    def loss(request):
        calls.append(request)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return float(sum(request.context))

    stand_in(loss)
    with pytest.raises(KeyboardInterrupt):
        experiment.run()
    resumed = experiment.run()
    assert len(calls) == 20 + 48 - 16  # two cells of eight requests had been stored
    pd.testing.assert_frame_equal(resumed, experiment.run(fresh=True))


@pytest.mark.end_to_end
def test_a_killed_run_and_two_runs_at_once_equal_an_unbroken_one(model, store, scored):
    arguments = {"models": model, "tasks": "bundled-topic", "seeds": list(range(5)), "n_eval": 8}
    command = [sys.executable, "-c", f"import icl; icl.Experiment(**{arguments}).run()"]
    runs = [
        subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"})
        for _ in range(2)
    ]
    try:
        while len(list(store.glob("v1/*/*.parquet"))) < 8:
            assert all(run.poll() is None for run in runs)
            time.sleep(0.01)
    finally:
        for run in runs:
            run.kill()
            run.wait()
    resumed = icl.Experiment(**arguments).run()
    assert 0 < len(scored) <= len(resumed) - 4 * 32
    pd.testing.assert_frame_equal(resumed, icl.Experiment(**arguments).run(fresh=True), atol=1e-4)


def test_no_stale_hit_after_new_weights_at_the_same_path(experiment, save_tiny, tmp_path, scored):
    experiment = experiment.replace(models=save_tiny(tmp_path / "m", seed=1))
    before = experiment.run()
    save_tiny(tmp_path / "m", seed=2)
    assert not np.allclose(experiment.run()["nll"], before["nll"])
    shutil.copytree(tmp_path / "m", tmp_path / "copy")
    assert set(experiment.replace(models=tmp_path / "copy").run()["model"]) == {str(tmp_path / "copy")}
    assert len(scored) == 2 * len(before)  # a copy is the same model


def test_a_tokenizer_is_loaded_once_until_a_file_of_its_model_changes(save_tiny, tmp_path):
    source = Source(save_tiny(tmp_path / "m"))
    assert Checkpoint(source).tokenizer is Checkpoint(source).tokenizer
    assert Checkpoint(source).tokenizer.window == 1024
    save_tiny(tmp_path / "m", max_position_embeddings=2048)
    assert Checkpoint(source).tokenizer.window == 2048


@pytest.mark.parametrize("edited", ["task.csv", "corpus.txt"])
def test_no_stale_hit_after_a_file_is_edited(experiment, tmp_path, scored, edited):
    (tmp_path / "task.csv").write_text("text,label\n" + "".join(f"word {i},{'ab'[i % 2]}\n" for i in range(20)))
    (tmp_path / "corpus.txt").write_text("One word here. And two.\nThree\n")
    experiment = experiment.replace(tasks=tmp_path / "task.csv", corpus=tmp_path / "corpus.txt", variants="ood")
    size = len(experiment.run())
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("word", "ward", 1))
    experiment.run()
    assert len(scored) == 2 * size


def test_dtypes_are_stored_apart(experiment, scored):
    assert len(experiment.run()) + len(experiment.run(dtype="bfloat16")) == len(scored)


def test_a_users_variant_cannot_go_stale(experiment, scored):
    suffix = "!"

    def shout(demos, rng):
        return [replace(d, input=d.input.upper() + suffix) for d in demos]

    experiment = experiment.replace(variants=[shout])
    first = experiment.run()
    experiment.run()
    assert set(first["variant"]) == {"shout"} and len(scored) == len(first)
    suffix = "?"  # not even the function's own code has changed
    assert not np.allclose(experiment.run()["nll"], first["nll"])


def test_a_variant_in_the_table_cannot_go_stale_either(experiment, monkeypatch, scored):
    def renamed(word):
        return Variant("", "", gold, vary_test=lambda item, rng: replace(item, input=f"{word} {item.input}"))

    losses = []
    for variant in [Variant("", "", gold), Variant("", "", no_labels), renamed("a"), renamed("b"), renamed("b")]:
        monkeypatch.setitem(VARIANTS, "mine", variant)
        losses.append(experiment.replace(variants="mine").run()["nll"].sum())
    assert len(set(losses)) == 4 and len(scored) == 4 * 16


def test_a_new_manual_template_cannot_go_stale(experiment, data, monkeypatch):
    losses = set()
    for opening in ("Q:", "Question:"):
        monkeypatch.setitem(MANUAL, "trec", lambda row, method, o=opening: replace(row, input=f"{o} {row.input}"))
        losses.add(experiment.replace(tasks="trec", templates="manual", variants="none").run()["nll"].sum())
    assert len(losses) == 2


@pytest.mark.parametrize("protocol", ["authors", "revised"])
@pytest.mark.parametrize("name", ["random", "shuffled", "ood", "english-words", "true-distribution", "labels-only"])
def test_a_copy_of_a_built_in_variant_does_what_it_does(experiment, name, protocol):
    if (name, protocol) == ("ood", "authors"):
        name = "no-labels"  # the authors' ood is another function
    experiment = experiment.replace(variants=[name, {"copy": VARIANTS[name].vary}], protocol=protocol)
    ids = experiment.prompts().groupby("variant")["ids"].agg(list)
    assert ids["copy"] == ids[name]


def test_a_mapping_names_lambdas_and_partials(experiment):
    def first(demos, rng, n):
        return demos[:n]

    variants = {"gold": "gold", "back to front": lambda demos, rng: demos[::-1], "one": partial(first, n=1)}
    scores = experiment.replace(variants=variants).replace(seeds=1).run()
    assert scores.groupby("variant", sort=False)["k_kept"].max().to_dict() == {"gold": 2, "back to front": 2, "one": 1}
    assert scores.groupby("variant")["nll"].sum().nunique() == 3


def test_prompts_with_their_text(experiment, tokenizer):
    task, prompts = icl.read_task("bundled-sentiment"), experiment.replace(templates="manual").prompts(text=True)
    for row in prompts.itertuples():
        assert row.input == task.test[row.item].input and tokenizer.encode(row.text) == row.ids
        assert row.text.endswith(f"{row.input} The sentiment is: {task.classes[row.option]}")


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_a_users_table_that_is_named_like_a_classic_task_stays_their_own(experiment, scored, stand_in):
    table = pd.DataFrame({"text": [f"Row {i}" for i in range(40)], "label": ["a", "b"] * 20})
    experiment.replace(tasks=icl.read_task(table, name="mine")).run()
    before = len(scored)
    assert set(experiment.replace(tasks=icl.read_task(table, name="trec")).run()["task"]) == {"trec"}
    assert len(scored) == before
    stand_in(lambda request: float(sum(request.target)))
    with_published = icl.Experiment(
        tasks=icl.read_task(table, name="trec"), variants="none", methods="direct", seeds=13
    )
    assert set(with_published.run()["label"]) == {"a", "b"}


def test_a_new_field_of_a_cell_orphans_no_score(experiment, monkeypatch, scored):
    first = experiment.run()
    wider = namedtuple("Cell", [*Cell._fields, "order"], defaults=[*Cell._field_defaults.values(), "drawn"])
    monkeypatch.setattr("icl.experiment.Cell", wider)
    monkeypatch.setitem(DEFAULTS, "order", "drawn")
    pd.testing.assert_frame_equal(experiment.run(), first)
    assert len(scored) == len(first)


def test_a_users_variant_must_return_examples(experiment):
    def forgetful(demos, rng):
        pass

    with pytest.raises(icl.IclError, match="forgetful must return a list"):
        experiment.replace(variants=[forgetful]).run()


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b"", lambda b: b[:40] + bytes(900) + b[940:]])
def test_a_damaged_file_is_set_aside_and_nothing_else_is_lost(experiment, store, scored, damage):
    first = experiment.run()
    victim = min(store.glob("v1/*/*.parquet"))
    victim.write_bytes(damage(victim.read_bytes()))
    with pytest.warns(icl.IclWarning, match="damaged"):
        pd.testing.assert_frame_equal(experiment.run(), first, atol=1e-4)
    assert len(scored) == len(first) + 8 and victim.with_suffix(".damaged").exists()


def test_a_full_disk_loses_nothing(experiment, store, scored, monkeypatch):
    first = experiment.run()

    def full(table, file, **options):
        file.write(b"PAR1")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(icl.IclError, match=r"No space left.*\n.*ICL_CACHE"):
        patch.setattr(store_module.pq, "write_table", full)
        experiment.replace(n_eval=8).run()
    scored.clear()
    pd.testing.assert_frame_equal(experiment.run(), first)
    assert not scored and {path.suffix for path in store.glob("v1/*/*")} == {".parquet"}


def test_a_store_that_cannot_be_written_is_refused_before_scoring(experiment, store, scored):
    store.write_text("a file, not a folder")
    with pytest.raises(icl.IclError, match="ICL_CACHE"):
        experiment.run()
    assert not scored


def test_nan_stops_the_run_and_is_never_stored(experiment, stand_in, store):
    stand_in(lambda request: float("nan"))
    with pytest.raises(icl.IclError, match="dtype='float32'"):
        experiment.run(dtype="float16")
    assert not list(store.rglob("*.parquet"))


def test_what_does_not_apply_is_left_out_aloud(experiment):
    with pytest.warns(icl.IclWarning, match="true-distribution needs classes.*bundled-questions"):
        assert experiment.replace(tasks="bundled", variants="true-distribution").prompts()["task"].nunique() == 2
    with pytest.raises(icl.IclError, match=r"very texts of ag_news.*another corpus"):
        experiment.replace(tasks="ag_news", variants="ood").run()
    with pytest.raises(icl.IclError, match="no manual template for dream"):
        experiment.replace(tasks="dream", templates="manual").run()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": ["glue-rtee"]}, "Did you mean 'glue-rte'"),
        ({"tasks": ["rte"]}, "Did you mean 'glue-rte'"),
        ({"tasks": ["missing.csv"]}, "no file 'missing.csv'"),
        ({"tasks": []}, "at least one"),
        ({"tasks": [3]}, "is not a task"),
        ({"variants": ["randon"]}, "Did you mean 'random'"),
        ({"variants": ["correct-101"]}, "0 to 100"),
        ({"variants": [lambda demos, rng: demos]}, "with def"),
        ({"variants": {"gold": len}}, "needs a name of its own"),
        ({"variants": {"correct-50": len}}, "needs a name of its own"),
        ({"variants": {"plain": "gold"}}, "must be a function"),
        ({"variants": [{"mine": len}, {"mine": max}]}, "Two different variants are both named mine"),
        ({"selections": "neerest"}, "Did you mean 'nearest'"),
        ({"selections": [lambda pool, text, k, rng: pool[:k]]}, "selections={'mine'"),
        ({"tasks": "stanfordnlp/imdb"}, "write 'hf:stanfordnlp/imdb'"),
        ({"tasks": "imdb"}, "write 'hf:OWNER/NAME'"),
        ({"models": [3]}, "models"),
        ({"methods": "chanel"}, "Did you mean 'channel'"),
        ({"seed": 1}, "Did you mean 'seeds'"),
        ({"seeds": [-1]}, "seeds"),
        ({"ks": "four"}, "ks"),
        ({"ks": [65]}, "more than the 64 training examples"),
        ({"n_eval": 0}, "above 0"),
        ({"items": [64]}, "from 0 to 63"),
        ({"protocol": "author"}, "Did you mean 'authors'"),
        ({"variants": "ood", "corpus": "nowhere.txt"}, "no corpus"),
        ({"tasks": "glue-rte"}, "Cannot load glue-rte .*\n.*ICL_DATA"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(experiment, arguments, message):
    with pytest.raises(icl.IclError, match=message) as caught:
        experiment.replace(**arguments).run()
    assert len(str(caught.value).splitlines()) <= 2


@pytest.mark.parametrize(
    "options", [{"engine": "fast"}, {"dtype": "int4"}, {"device": "abacus"}, {"device": "cuda:99"}]
)
def test_a_mistaken_option_of_run(experiment, options):
    with pytest.raises(icl.IclError, match=next(iter(options))):
        experiment.run(**options)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{")])
def test_a_broken_model_folder(experiment, model, tmp_path, file, harm):
    harm(Path(shutil.copytree(model, tmp_path / "broken")) / file)
    with pytest.raises(icl.IclError, match="broken"):
        experiment.replace(models=tmp_path / "broken").run()


def test_strings_from_a_command_line_are_understood():
    experiment = icl.Experiment(seeds="1, 2,1", ks=4, n_eval="8", tasks="six,glue-rte", items=np.arange(2))
    assert (experiment.seeds, experiment.ks, experiment.n_eval, len(experiment.tasks)) == ([1, 2], [4], 8, 6)
    assert experiment.items == [0, 1]

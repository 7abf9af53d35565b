"""Datasets and the paper's models, fetched from a stand-in Hub on loopback."""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from servers import against, closed_address, hub, serve

import icl
from icl.common.hub import CONVERTED, HATE_SPEECH, PHRASEBANK
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.names import PAPER_MODELS, Source
from icl.models.options import RunOptions
from icl.scoring import PlainScorer, Request
from icl.tasks import CATALOGUE, Classes, Entry


def dataset_repos(folder):
    repos, configs = {}, {}
    for file in folder.glob("*/*/*/*.parquet"):
        repo, config, split = "/".join(file.parts[-4:-2]), file.parent.name, file.stem
        if repo == PHRASEBANK:
            names = ["negative", "neutral", "positive"]
            lines = "".join(f"{row.sentence}@{names[row.label]}\r\n" for row in pd.read_parquet(file).itertuples())
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writestr("__MACOSX/FinancialPhraseBank-v1.0/._Sentences_AllAgree.txt", "junk")
                archive.writestr("FinancialPhraseBank-v1.0/Sentences_AllAgree.txt", lines.encode("latin-1"))
            repos[repo, "main"] = {"data/FinancialPhraseBank-v1.0.zip": packed.getvalue()}
        elif repo == HATE_SPEECH:
            names, table = (
                ["noHate", "hate", "idk/skip", "relation"],
                "file_id,user_id,subforum_id,num_contexts,label\n",
            )
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                for row in pd.read_parquet(file).itertuples():
                    table += f"{row.Index}_1,{row.user_id},{row.subforum_id},{row.num_contexts},{names[row.label]}\n"
                    archive.writestr(f"data/all_files/{row.Index}_1.txt", row.text)
                archive.writestr("data/annotations_metadata.csv", table)
            repos[repo, "main"] = {"data.zip": packed.getvalue()}
        elif repo in CONVERTED:
            repos.setdefault((repo, "refs/convert/parquet"), {})[f"{config}/{split}/0000.parquet"] = file.read_bytes()
        else:
            path = f"{config}/{split}-00000-of-00001.parquet"
            repos.setdefault((repo, "main"), {})[path] = file.read_bytes()
            configs.setdefault(repo, {}).setdefault(config, []).append({"split": split, "path": path})
    for repo, own in configs.items():
        card = {"configs": [{"config_name": config, "data_files": files} for config, files in own.items()]}
        repos[repo, "main"]["README.md"] = f"---\n{json.dumps(card)}\n---\n".encode()
    return repos


@pytest.mark.end_to_end
def test_all_tasks_of_the_catalogue_load_from_a_hub(data, tmp_path):
    script = """
import datasets
datasets.config.USE_PARQUET_EXPORT = False  # that service has a host of its own
found = {name: icl.tasks.load(name).fingerprint for name in icl.tasks.CATALOGUE}
print(json.dumps(found | {"corpus": icl.tasks.load_corpus("ag_news").fingerprint}))
"""
    with serve(hub(dataset_repos(data), [])) as address:
        found = against(address, tmp_path, script)
    expected = {name: entry.fingerprint for name, entry in CATALOGUE.items()}
    assert found == expected | {"corpus": icl.tasks.load_corpus("ag_news").fingerprint}
    assert against(address, tmp_path, script) == found  # the Hub is gone, and the cache serves


def test_one_changed_row_is_reported(data, tmp_path, monkeypatch):
    folder = tmp_path / "aps/super_glue/cb"
    folder.mkdir(parents=True)
    for split in ("train", "validation"):
        rows = pd.read_parquet(data / f"aps/super_glue/cb/{split}.parquet")
        rows.loc[0, "premise"] += " more" * (split == "train")
        rows.to_parquet(folder / f"{split}.parquet")
    monkeypatch.setenv("ICL_DATA", str(tmp_path))
    with pytest.warns(icl.IclWarning, match="copy of superglue-cb differs.*download it again"):
        icl.read_task("superglue-cb")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("quarel", r"expected.*lacks 11.*fresh=True.*leave quarel out"), ("codah", "hf cache rm dataset/jaredfern/codah")],
)
def test_a_hub_user_whose_copy_differs_gets_a_remedy_to_follow(monkeypatch, name, remedy):
    row = {"question": "Which? (A) this (B) that", "answer_index": 0}
    row |= {"question_propmt": "Which?", "candidate_answers": ["this", "that"], "correct_answer_idx": 0}
    monkeypatch.setenv("ICL_DATA", "")
    monkeypatch.setattr("icl.common.hub._download", lambda *split: [row])
    with pytest.warns(icl.IclWarning, match=remedy):
        icl.read_task(name)


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_a_new_task_is_one_entry_of_the_catalogue(tmp_path, monkeypatch, model):
    (folder := tmp_path / "some/notes/default").mkdir(parents=True)
    pd.DataFrame({"note": list("abcdefghij"), "label": [0, 1] * 5}).to_parquet(folder / "train.parquet")
    monkeypatch.setenv("ICL_DATA", str(tmp_path))
    entry = Entry("some/notes", "default", Classes("{note}", ("low", "high")), only_split="train")
    monkeypatch.setitem(CATALOGUE, "notes", entry)
    assert set(icl.Experiment(models=model, tasks="notes", ks=2, seeds=1).run()["label"]) == {"low", "high"}


@pytest.mark.end_to_end
def test_with_no_network_the_error_is_quick_and_names_the_remedy(tmp_path):
    script = """
import time
found = []
for arguments in [{"tasks": "glue-rte"}, {"tasks": "sick"}, {"tasks": "bundled", "models": "some/model"}]:
    start = time.monotonic()
    try:
        icl.Experiment(seeds=1, **arguments).run()
    except icl.IclError as error:
        found.append([str(error), time.monotonic() - start])
print(json.dumps(found))
"""
    found = against(closed_address(), tmp_path, script)
    for (message, seconds), name in zip(found, ["glue-rte", "sick", "some/model"], strict=True):
        assert name in message and "network" in message and len(message.splitlines()) == 2
        assert seconds < 10


@pytest.mark.end_to_end
def test_the_papers_models_load_by_name(save_tiny, tmp_path, tokenizer):
    def repo(name, architecture, seed, pickled=0, dtype=None):
        """`pickled`: the number of .bin files in place of safetensors."""
        folder = Path(save_tiny(tmp_path / name, architecture, seed, dtype))
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if pickled:
            state = load_file(folder / "model.safetensors")
            names = [f"pytorch_model-0000{i}-of-00002.bin" for i in (1, 2)] if pickled == 2 else ["pytorch_model.bin"]
            where = {key: names[i % pickled] for i, key in enumerate(state)}
            del files["model.safetensors"]
            files |= {name: saved({k: v for k, v in state.items() if where[k] == name}) for name in names}
            if pickled == 2:
                files["pytorch_model.bin.index.json"] = json.dumps({"metadata": {}, "weight_map": where}).encode()
        return files | {"onnx/model.onnx": b"not wanted"}

    def saved(state):
        torch.save(state, file := io.BytesIO())
        return file.getvalue()

    def metaicl(method, seed):
        state = load_file(Path(save_tiny(tmp_path / method, seed=seed)) / "model.safetensors")
        old_buffers = {
            "transformer.h.0.attn.bias": torch.ones(1, 1, 8, 8),
            "transformer.h.0.attn.masked_bias": torch.tensor(-1e4),
        }
        return saved(state | old_buffers | {"lm_head.weight": state["transformer.wte.weight"]})

    repos = {
        ("openai-community/gpt2-large", "main"): repo("gpt2-large", "gpt2", 1),
        ("EleutherAI/gpt-j-6b", "float16"): repo("gpt-j", "gptj", 2, pickled=1, dtype=torch.float16),
        ("KoboldAI/fairseq-dense-6.7B", "main"): repo("fairseq-6.7b", "xglm", 3, pickled=1),
        ("KoboldAI/fairseq-dense-13B", "main"): repo("fairseq-13b", "xglm", 4, pickled=2),
        ("plain/files", "main"): {"direct.pt": metaicl("direct", 5), "channel.pt": metaicl("channel", 6)},
    }
    arguments = {"tasks": "bundled-sentiment", "variants": "gold", "ks": 2, "seeds": 1, "n_eval": 1}
    with serve(hub(repos, log := [])) as address:
        script = f"""
import time
from icl.models import names
names.METAICL_WEIGHTS.update({{m: f"{address}/plain/files/resolve/main/{{m}}.pt" for m in ("direct", "channel")}})
experiment = icl.Experiment(models=list(names.PAPER_MODELS), **{arguments})
ids = experiment.prompts()["ids"]
from icl.experiment import Plan
from icl_tools.estimate import cost
from icl.store.published import published
from icl.models.options import RunOptions
assert cost([Plan([experiment], RunOptions(), download_weights=False)]).tokens > 0
from pathlib import Path
assert not [f for f in Path("{tmp_path}/home").rglob("*") if f.suffix in (".bin", ".pt", ".safetensors")]
print(experiment.run(engine="tree").assign(ids=ids).to_json())
"""
        scores = pd.DataFrame(against(address, tmp_path / "home", script))
    assert not [path for _, path in log if "onnx" in path]
    assert dict(zip(scores["model"], scores["separators"], strict=True)) == {
        "gpt2-large": "space",
        "metaicl": "newline",
        "gpt-j": "newline",
        "fairseq-6.7b": "single-newline",
        "fairseq-13b": "single-newline",
    }
    for (name, method), rows in scores.groupby(["model", "method"]):
        if PAPER_MODELS[name].newline_is_eos:
            assert rows["ids"].iloc[0].count(tokenizer.eos_token_id) == 5 and "\n" not in tokenizer.decode(
                rows["ids"].iloc[0]
            )
        network = load_model(
            Checkpoint(Source(str(tmp_path / (method if name == "metaicl" else name)))), RunOptions(device="cpu")
        )
        requests = [
            Request(tuple(r.ids[: -r.target_tokens]), tuple(r.ids[-r.target_tokens :])) for r in rows.itertuples()
        ]
        assert rows["nll"].tolist() == pytest.approx(PlainScorer(network).score(requests), abs=1e-3)

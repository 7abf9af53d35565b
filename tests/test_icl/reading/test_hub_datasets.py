"""`hf:ID[:CONFIG]` as a task, from a folder and from a stand-in Hub on loopback."""

import json

import pytest
from servers import against, closed_address, hub, serve

import icl

ROWS = [(f"Plot {i} grows {['beans', 'leeks'][i % 2]}", i % 2) for i in range(40)]
SPLITS = {"train": ROWS[:28], "validation": ROWS[28:], "test": [("Hidden", -1)]}


@pytest.fixture
def gardens(tmp_path, monkeypatch):
    """The dataset `some/gardens`, with two configurations. Returns the first as a `DatasetDict`."""
    import datasets

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["pulse", "allium"]))
    columns = {name: dict(zip(features, zip(*rows, strict=True), strict=True)) for name, rows in SPLITS.items()}
    splits = datasets.DatasetDict({name: datasets.Dataset.from_dict(own, features) for name, own in columns.items()})
    for config, names in {"crops": SPLITS, "few": ["train"]}.items():
        (folder := tmp_path / "data/some/gardens" / config).mkdir(parents=True)
        for name in names:
            splits[name].to_parquet(folder / f"{name}.parquet")
    monkeypatch.setenv("ICL_DATA", str(tmp_path / "data"))
    return splits


def test_it_is_read_like_a_dataset_dict_everywhere(gardens, model, cli):
    name = "hf:some/gardens:crops"
    task = icl.read_task(name)
    assert (task.name, task.classes, len(task.train), len(task.test)) == (name, ("allium", "pulse"), 28, 12)
    assert task.fingerprint == icl.read_task(gardens).fingerprint
    prompts = icl.Experiment(models=model, tasks=name, variants="gold", ks=1, seeds=1, n_eval=2).prompts(text=True)
    assert set(prompts["task"]) == {name} and set(prompts["input"]) < {text for text, _ in SPLITS["validation"]}
    status, out, _ = cli("check", name, "--dry-run", "--json", "--model", "/no/such/model")
    assert status == 0 and json.loads(out)["labels"] == {"allium": 20, "pulse": 20}
    assert len(icl.read_task("hf:some/gardens:few").test) == 14
    assert icl.read_task("hf:some/gardens:few", evaluation=name).fingerprint == task.fingerprint


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("some/gardens:crops", "write 'hf:some/gardens:crops'"),
        ("hf:some/gardens", "hf:some/gardens:crops or hf:some/gardens:few"),
        ("hf:some/gardens:crop", "hf:some/gardens:crops or"),
        ("hf:some/fields", "not found"),
        ("hf:gardens", "hf:OWNER/NAME"),
        ("hf:some/gardens:../few", "hf:OWNER/NAME"),
    ],
)
def test_a_wrong_name_gets_the_right_one(gardens, cli, name, message):
    with pytest.raises(icl.IclError, match=message):
        icl.read_task(name)
    status, _, errors = cli("check", name, "--dry-run")
    assert status == 2 and message in errors


def test_splits_that_are_not_used_are_named(gardens):
    with pytest.warns(icl.IclWarning, match="made of train, and not of dev_easy and dev_hard"):
        task = icl.read_task({"train": gardens["train"], "dev_easy": gardens["test"], "dev_hard": gardens["test"]})
    assert len(task.train) == len(task.test) == 14


@pytest.mark.end_to_end
def test_from_a_hub_and_then_from_its_cache(gardens, tmp_path):
    folder = tmp_path / "data/some/gardens"
    files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.glob("*/*")}
    configs = [
        {
            "config_name": one.name,
            "data_files": [{"split": f.stem, "path": f"{one.name}/{f.name}"} for f in one.iterdir()],
        }
        for one in sorted(folder.iterdir())
    ]
    files["README.md"] = f"---\n{json.dumps({'configs': configs})}\n---\n".encode()
    script = """
import datasets
datasets.config.USE_PARQUET_EXPORT = False  # that service has a host of its own
found = []
for name in ["hf:some/gardens:crops", "hf:some/gardens", "hf:some/gardens:crop", "hf:some/fields"]:
    try:
        found.append(icl.read_task(name).fingerprint)
    except icl.IclError as error:
        found.append(str(error))
print(json.dumps(found))
"""
    with serve(hub({("some/gardens", "main"): files}, [])) as address:
        fingerprint, no_config, misspelt, missing = against(address, tmp_path / "home", script)
    assert fingerprint == icl.read_task(gardens).fingerprint
    assert all("hf:some/gardens:crops or hf:some/gardens:few" in message for message in (no_config, misspelt))
    assert "Check its id" in missing
    offline = against(closed_address(), tmp_path / "home", script)
    assert offline[0] == fingerprint and "Check the network" in offline[-1]

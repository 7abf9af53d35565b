"""A real local Ray cluster, in a process of its own."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import python
from servers import closed_address

import icl
from icl.engines import cluster
from icl.models.checkpoint import Checkpoint
from icl.models.names import Source
from icl.models.options import RunOptions

pytest.importorskip("ray")
pytestmark = pytest.mark.end_to_end

SCRIPT = """
import json, os, shutil, sys, time
import psutil
import icl
from icl.engines import cluster
from icl.store.scores import Store

model = shutil.copytree(sys.argv[1], sys.argv[2])
os.chdir(sys.argv[2] + "/..")
for name in ("icl", "random", "torch"):  # a user's own files, which no worker may import
    open(f"{name}.py", "w").write("raise SystemExit")

# An index with one shard, which the workers need as well.
from safetensors import safe_open
shard = "model-00001-of-00001.safetensors"
os.rename(f"{model}/model.safetensors", f"{model}/{shard}")
places = dict.fromkeys(safe_open(f"{model}/{shard}", "pt").keys(), shard)
json.dump({"metadata": {}, "weight_map": places}, open(f"{model}/model.safetensors.index.json", "w"))
experiment = icl.Experiment(models="copy", tasks="bundled-topic", ks=4, n_eval=4)
alone = experiment.run(fresh=True)
keep, pool, seen = Store.keep, cluster.Cluster._pool, {"writes": 0, "pools": [], "listening": set(), "commands": set()}

def keep_and_sabotage(self, identity, scores):
    keep(self, identity, scores)
    seen["writes"] += 1
    if seen["writes"] == 6:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        for process in (p for p in family if p.status() != "zombie"):
            seen["listening"] |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
            seen["commands"] |= {os.path.basename(word) for word in process.cmdline()[:3]}
        next(p for p in family if p.cmdline() and p.cmdline()[0].startswith("ray::Worker")).kill()

def counted_pool(self):
    shutil.rmtree(model, ignore_errors=True)  # as on another machine: the workers cannot see the folder
    made = pool(self)
    seen["pools"].append(len(self._actors))
    return made

# Another job holds every core, and then one of the three.
ray = cluster.connect("local")
other_job = ray.util.placement_group([{"CPU": 2}]), ray.util.placement_group([{"CPU": 1}])
assert all(part.wait(60) for part in other_job)
while ray.available_resources().get("CPU"):
    time.sleep(0.05)
cluster.WAIT_IF_TAKEN = 0.5
try:
    experiment.run(fresh=True, ray="local", device="cpu")
except icl.IclError as error:
    seen["when_taken"] = str(error)
ray.util.remove_placement_group(other_job[0])
while ray.available_resources().get("CPU") != 2:
    time.sleep(0.05)

Store.keep, cluster.Cluster._pool = keep_and_sabotage, counted_pool
spread = experiment.run(fresh=True, ray="local", device="cpu")
same_rows = alone.drop(columns="nll").equals(spread.drop(columns="nll"))
print(json.dumps(seen | {"gap": (alone["nll"] - spread["nll"]).abs().max(), "same_rows": same_rows}, default=list))
"""


def test_two_workers_of_a_shared_cluster_equal_one_process_though_one_is_killed(model, tmp_path):
    settings = {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": 3}), "HF_ASSETS_CACHE": tmp_path / "workers"}
    settings["RAY_worker_niceness"] = 0  # or else any other work on the machine starves the workers
    seen = json.loads(python("-P", "-c", SCRIPT, model, tmp_path / "copy", **settings).splitlines()[-1])
    assert seen["same_rows"] and seen["gap"] <= 1e-4
    assert "no free CPU" in seen["when_taken"]
    assert seen["pools"] == [2, 2]
    assert seen["writes"] == 30  # each cell once, and by the driver
    assert set(seen["listening"]) <= {"127.0.0.1", "::ffff:127.0.0.1"} and seen["listening"]
    assert "dashboard.py" not in seen["commands"]


def test_workers_on_one_machine_write_each_file_of_a_model_once(model, tmp_path, monkeypatch):
    sent, fetched = Checkpoint(Source(model)), []

    def slowly(file):
        fetched.append(file)
        time.sleep(0.05)
        return file.read_bytes()

    monkeypatch.setattr("ray.get", slowly)
    monkeypatch.setattr(cluster, "cached_assets_path", lambda *names: tmp_path / "copy")
    files = {file.name: file for file in sent.files}
    worker = cluster.Worker(Source(str(tmp_path)), sent.fingerprint, files, RunOptions())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: worker._checkpoint(), range(2)))
    assert sorted(fetched) == sorted(sent.files)


def test_a_client_address_without_rays_client_names_the_extra(model, monkeypatch):
    monkeypatch.setattr("ray.client_builder.get_ray_client_dependency_error", ImportError)
    address = closed_address().replace("http", "ray")
    with pytest.raises(icl.IclError, match=r"pip install 'ray\[client\]'"):
        icl.Experiment(models=model, tasks="bundled-topic", seeds=1).run(ray=address)

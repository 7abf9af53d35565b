"""A real local Ray cluster, in a process of its own."""

import json

import pytest
from conftest import python

pytest.importorskip("ray")

SCRIPT = """
import json, os, shutil, sys
import psutil
import icl
from icl.scoring import cluster
from icl.runs.store import Store

model = shutil.copytree(sys.argv[1], sys.argv[2])
experiment = icl.Experiment(models=model, tasks="bundled-topic", ks=4, n_eval=4)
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

Store.keep, cluster.Cluster._pool = keep_and_sabotage, counted_pool
spread = experiment.run(fresh=True, ray="local", device="cpu")
same_rows = alone.drop(columns="nll").equals(spread.drop(columns="nll"))
print(json.dumps(seen | {"gap": (alone["nll"] - spread["nll"]).abs().max(), "same_rows": same_rows}, default=list))
"""


def test_two_workers_equal_one_process_though_one_is_killed(model, tmp_path):
    settings = {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": 2}), "HF_ASSETS_CACHE": tmp_path / "workers"}
    seen = json.loads(python("-c", SCRIPT, model, tmp_path / "copy", **settings).splitlines()[-1])
    assert seen["same_rows"] and seen["gap"] <= 1e-4
    assert seen["pools"] == [2, 2]
    assert seen["writes"] == 30  # each cell once, and by the driver
    assert set(seen["listening"]) <= {"127.0.0.1", "::ffff:127.0.0.1"} and seen["listening"]
    assert "dashboard.py" not in seen["commands"]

"""Tables of the record: where the published scores come from, and how this book differs from the paper."""

from typing import Any

import numpy as np
import pandas as pd

from icl import tasks
from icl.analysis.metrics import runs
from icl.analysis.pairing import AVERAGE, groups
from icl.analysis.predictions import Measure, predict
from icl.analysis.verdicts import judge
from icl.common.words import count, listing, number, short_names
from icl.experiment import Experiment, jobs_of
from icl.plot import paper_scores
from icl.protocols import PROTOCOLS
from icl.store.published import published
from icl.variants import word_list
from icl_tools.book.pages.html import folded, show, table, tag
from icl_tools.grid import read_grid

METAICL_GPT2 = 41.5  # Min et al. 2022, "MetaICL", Table 11: GPT-2 124M, channel, 16 gold demonstrations, 26 tasks


def _machine(entry: dict[str, Any]) -> str:
    versions = ", ".join(f"{library} {version}" for library, version in entry["versions"].items())
    return f"{entry['hardware']}, with {versions}"


def _files(files: dict[str, dict[str, Any]]) -> None:
    counts = ("cells", "rows", "tokens")
    machines = list(dict.fromkeys(map(_machine, files.values())))
    rows: list[list[object]] = []
    for name, entry in sorted(files.items()):
        sizes = [f"{entry[key]:,}" for key in counts]
        rows.append([name.removesuffix(".parquet"), *sizes, machines.index(_machine(entry)) + 1])
    totals = [f"{sum(entry[key] for entry in files.values()):,}" for key in counts]
    rows.append([tag("strong", "All"), *totals, ""])
    caption = (
        "Each is a Parquet file, scored in float32. A score is one option of one item, and tokens are those that the "
        "tree engine reads. The machine is the one that finished the file:"
    )
    show(
        table(["File", "Cells", "Scores", "Tokens", "Machine"], rows, caption),
        tag("ol", *(tag("li", machine) for machine in machines), class_="icl-caption"),
    )


def provenance() -> None:
    manifest = published().manifest
    files = manifest["files"]
    _files(files)
    if pending := [step for step in read_grid(published().folder / "grid.yml") if f"{step}.parquet" not in files]:
        show(tag("p", f"These steps of the grid are not scored yet, and no page uses them: {listing(pending)}."))
    models = [
        [tag("code", f"{name}@{entry['revision'][:12]}".removesuffix("@")), tag("code", entry["fingerprint"])]
        for name, entry in manifest["models"].items()
    ]
    caption = (
        "Give a model as it is written here to pin it. The fingerprint covers weights, configuration and tokenizer."
    )
    show(table(["Model and Hub revision", "Fingerprint"], models, caption))
    data = [
        [name, f"{entry.get('items') or entry['sentences']:,}", tag("code", entry["fingerprint"])]
        for name, entry in (manifest["tasks"] | manifest["corpora"]).items()
    ]
    show(folded("The data", table(["Task or corpus", "Evaluation rows, or sentences", "Fingerprint"], data)))


def against_metaicl(scores: pd.DataFrame) -> None:
    """The one published figure for a model that runs on a laptop."""
    cells = "model == 'openai-community/gpt2' and method == 'channel' and variant == 'gold' and k == 16"
    rows = scores.query(f"{cells} and template == 'minimal'")
    rows = rows[rows["task"].isin(tasks.GROUPS["paper"])]
    if rows["task"].nunique() < len(tasks.GROUPS["paper"]):
        show(
            tag(
                "p",
                "This run lacks GPT-2 124M with channel scoring on all 26 tasks, so it has nothing to set beside it.",
            )
        )
        return
    group = next(
        group for names, group in groups(runs(predict(rows)).assign(kind="", metric="")) if names["task"] == AVERAGE
    )
    ours = group.estimate(group.rows["score"])
    where = "inside" if ours.low <= METAICL_GPT2 <= ours.high else "outside"
    text = (
        f" (95% interval {number(ours.low)} to {number(ours.high)}), which differs from the published "
        f"{METAICL_GPT2} by {number(ours.value - METAICL_GPT2, signed=True)} points. The published figure is "
        f"{where} our interval."
    )
    show(tag("p", "Our average over the same 26 tasks is ", tag("strong", number(ours.value)), text))


def shared_draws() -> None:
    """How often "random" labels take a binary task's first option, under each protocol."""
    task, seeds = tasks.load("bundled-sentiment"), Experiment().seeds
    counts = {}
    for name in PROTOCOLS:
        jobs = jobs_of([Experiment(tasks=task, variants="random", methods="direct", protocol=name)])
        drawn = (job.prompts.shared.varied for job in jobs)
        counts[name] = sum(demo.output == demo.options[0] for demos in drawn for demo in demos)
    text = (
        f"Over the paper's {len(seeds)} seeds, the shared stream gives every binary task its first option in "
        f"{counts['authors']} of {16 * len(seeds)} slots. With its own stream, {task.name} gets it in "
        f"{counts['revised']}, and each other task has a count of its own."
    )
    show(tag("p", text))


def windows() -> None:
    scores = published().scores.query("model == 'openai-community/gpt2' and variant == 'gold' and k == 16")
    scores = scores.query("template == 'minimal' and method == 'channel'")
    revised = scores.groupby(["task", "seed"])["k_kept"].first().groupby("task").mean()
    rows = [
        [task, f"{entry['cut_prompts']:.1%}", number(entry["whole_demonstrations"]), number(revised[task])]
        for task, entry in published().manifest["authors_window"].items()
        if entry["cut_prompts"] or revised[task] < 16
    ]
    caption = (
        "GPT-2, channel, 16 gold demonstrations, five seeds; the authors' columns cover whole evaluation splits. "
        f"The other {len(revised) - len(rows)} tasks keep all 16 under both protocols."
    )
    show(table(["Task", "Prompts cut (authors)", "Kept whole (authors)", "Kept (revised)"], rows, caption))


def sizes() -> None:
    manifest = published().manifest
    whole = sum(entry["items"] for entry in manifest["tasks"].values())
    drawn = published().scores[["task", "item"]].drop_duplicates()
    rows = [
        ["English words", f"{len(word_list()):,}"],
        ["Sentences in the out-of-distribution corpus", f"{manifest['corpora']['ag_news']['sentences']:,}"],
        [
            "Evaluation rows of medical_questions_pairs, all inverted",
            f"{manifest['tasks']['medical_questions_pairs']['items']:,}",
        ],
        ["Evaluation rows in all 26 tasks", f"{whole:,}"],
        ["Of those, drawn by at least one seed of the published results", f"{len(drawn):,}"],
    ]
    show(table(["What", "Count"], rows))


def mean_against_sum(scores: pd.DataFrame) -> None:
    by_mean, by_sum = (predict(scores, Measure(rule=rule)) for rule in ("mean", "sum"))
    moved = by_mean.assign(moved=by_mean["predicted"] != by_sum["predicted"]).groupby(["method", "kind"])["moved"]
    rows: list[Any] = [
        [f"{method} {kind}", f"{len(m):,}", f"{m.sum():,}", f"{m.mean():.1%}"] for (method, kind), m in moved
    ]
    names = short_names(scores["model"].unique())
    caption = f"Over the cells of {listing(names.values())}."
    show(table(["Setting", "Predictions", "Changed", "Share"], rows, caption))

    before, after = (judge(scores, rule=rule) for rule in ("mean", "sum"))
    changed = np.flatnonzero(before["counted"] & (before["verdict"] != after["verdict"]))
    measured = before["counted"].sum()
    show(tag("p", f"With the summed loss, {len(changed)} of the {count(int(measured), 'verdict')} change."))
    rows = [
        [row.claim, f"{names[row.model]}, {row.method} {row.kind}", row.verdict, after["verdict"][row.Index]]
        for row in before.iloc[changed].itertuples()
    ]
    if rows:
        show(table(["Finding", "Setting", "Mean loss", "Summed loss"], rows))


def _bars(figure: int) -> pd.DataFrame:
    """One of the paper's figures, with a column for each variant."""
    return paper_scores(figure).pivot_table("score", ["model", "method", "kind"], "variant")


def text_against_bars() -> None:
    main, wrong = _bars(3), _bars(4).xs("multi-choice", level="kind")
    gaps = main["gold"] - main["random"]
    by_kind = gaps.groupby("kind").mean()
    metaicl = gaps["MetaICL"].xs("classification", level="kind")
    kept = ((wrong["correct-0"] - wrong["none"]) / (wrong["gold"] - wrong["none"])).droplevel("method")
    rows = [
        [
            "Gold minus random labels, on average",
            "2.6 in classification and 1.7 in multi-choice",
            f"{listing(map(number, by_kind))}, over all six models and both methods",
        ],
        [
            "The same for MetaICL",
            "0.1 to 0.9",
            f"{number(metaicl['direct'])} (direct) and {number(metaicl['channel'])} (channel) in classification",
        ],
        [
            "The gain kept in multi-choice with every label wrong",
            "100% for MetaICL and 97% for GPT-J",
            f"{kept['MetaICL']:.0%} and {kept['GPT-J']:.0%}, by our formula, since the paper gives none",
        ],
    ]
    show(table(["Quantity", "The text", "The bars"], rows, "Read from the paper's figures."))

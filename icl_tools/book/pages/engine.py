"""What the chapter on scoring shows: code, one item's losses, and the token tree."""

import numpy as np
import pandas as pd

from icl import plot
from icl.analysis.predictions import Measure, predict
from icl.common.words import number
from icl.engines.trie import TokenTree
from icl.experiment import Experiment, jobs_of
from icl.prompts import Prompts
from icl_tools.book.pages.html import figure, show, table, tag
from icl_tools.book.pages.live import prompt_html, rows_of


def _first_cells(scores: pd.DataFrame, experiment: Experiment) -> list[tuple[Prompts, pd.DataFrame]]:
    """One cell for each method."""
    firsts = {job.cell.method: job for job in reversed(jobs_of([experiment], scores["dtype"].iloc[0]))}
    return [(job.prompts, rows_of(job, scores)) for _, job in sorted(firsts.items(), reverse=True)]


def one_item(scores: pd.DataFrame, experiment: Experiment) -> None:
    for prompts, cell_rows in _first_cells(scores, experiment):
        item = int(cell_rows["item"].iloc[0])
        rows = cell_rows[cell_rows["item"] == item]
        mean, total = (int(predict(rows, Measure(rule=rule))["predicted"].iloc[0]) for rule in ("mean", "sum"))
        lines = [
            [
                text + " (right)" * row.is_gold,
                row.target_tokens,
                number(row.nll, 2) + " ◀" * (row.option == total),
                number(row.nll / row.target_tokens, 2) + " ◀" * (row.option == mean),
            ]
            for text, row in zip(prompts.example(item).options, rows.itertuples(), strict=True)
        ]
        show(
            tag("p", tag("strong", prompts.layout.method.capitalize())),
            prompt_html(prompts, item),
            table(
                ["Option", "Tokens scored", "Summed loss", "Mean loss"], lines, "In nats. ◀ marks each rule's choice."
            ),
        )


def token_tree(scores: pd.DataFrame, experiment: Experiment, items: int = 2) -> None:
    """The requests of the first items under the first method, below their shared demonstrations."""
    prompts, rows = _first_cells(scores, experiment)[0]
    requests = prompts.build(rows["item"].unique()[:items].tolist())[1]
    # One more token for each, so that the last ones are drawn too.
    tree = TokenTree.of([request._replace(target=(*request.target, 0)) for request in requests])
    targets = {request.context + request.target[:n] for request in requests for n in range(1, len(request.target) + 1)}
    words, depths, scored, path = [f"{tree.trunk} shared tokens"], [0], [False], tree.token[: tree.trunk].tolist()
    for token, depth in zip(tree.token[tree.trunk :].tolist(), tree.depth[tree.trunk :].tolist(), strict=True):
        path[depth:] = [token]
        words.append(prompts.tokenizer.decode([token]).replace("\n", "↵").strip() or "␣")
        depths.append(depth - tree.trunk + 1)
        scored.append(tuple(path) in targets)
    drawn = plot.token_tree(pd.DataFrame({"token": words, "depth": depths, "scored": scored}))
    drawn.suptitle(f"{len(requests)} requests as one tree")
    caption = (
        f"{prompts.layout.method.capitalize()} scoring of {items} items. Bold tokens are scored. The model reads "
        f"{len(TokenTree.of(requests).token):,} tokens, where one request at a time takes "
        f"{sum(len(r.context) + len(r.target) - 1 for r in requests):,}."
    )
    show(figure("tree", drawn, caption))


def agreement(experiment: Experiment, device: str = "auto", dtype: str = "float32") -> None:
    plain, fast = (
        experiment.run(fresh=True, engine=engine, device=device, dtype=dtype) for engine in ("plain", "auto")
    )
    gap = np.max(np.abs(plain["nll"] - fast["nll"]) / plain["target_tokens"])
    show(tag("p", f"Over {len(plain)} requests scored just now, the engines differ by at most {gap:.1e} nats a token."))

"""Meta-training, as MetaICL does it but small: an adapter that is trained on prompts, and a control that is not.

Both see the same rows in the same order. A step is one task's rows: as one prompt, or for the control each by itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from numpy.random import RandomState
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from torch.nn.utils.rnn import pad_sequence
from tqdm import trange

from icl.common.errors import IclError
from icl.common.files import fingerprint, replacing
from icl.common.words import listing
from icl.experiment import Experiment, Job, jobs_of
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.options import RunOptions
from icl.selections import sampled
from icl.store.scores import Store
from icl.tasks import GROUPS, Example

OTHER_TASKS = [name for name in GROUPS["paper"] if name not in GROUPS["ablation"]]
ROWS, LONGEST = 17, 1024  # in a step: 16 demonstrations and one more, as far as they fit in so many tokens
RANK, RATE, WARM_UP, SAVE_EVERY = 8, 6e-4, 20, 25
BATCH = 4  # rows. With all 16 of a step in one batch, half of the control's tokens would be padding.
UNSCORED = -100  # what transformers leaves out of the loss
MOST_TOKENS = 10**8


class Row(NamedTuple):
    ids: list[int]
    labels: list[int]  # the same ids where they count in the loss


Step = list[Row]


def _row(job: Job, examples: Sequence[Example], skipped: int) -> Row:
    """The examples as scoring would lay them out. Each target counts, but for those of the first `skipped`."""
    layout = job.prompts.layout
    row = Row(list(layout.begin), [UNSCORED] * len(layout.begin))
    for i, example in enumerate(examples):
        [(context, target)], _ = layout.pairs(replace(example, options=(example.output,)), first=i == 0)
        row.ids.extend([*context, *target])
        row.labels.extend([UNSCORED] * len(context) + (list(target) if i >= skipped else [UNSCORED] * len(target)))
    return row


def steps_of(jobs: Sequence[Job], tokens: int) -> tuple[list[Step], list[Step]]:
    """The steps with prompts, and the control's. The jobs, each a task and a method, take turns in a random order."""
    prompts: list[Step] = []
    singles: list[Step] = []
    rng = RandomState(0)
    while tokens > 0:
        for job in (jobs[i] for i in rng.permutation(len(jobs))):
            examples = list(sampled(job.prompts.worded.train, "", ROWS, rng))
            while len(examples) > 2 and len(_row(job, examples, 1).ids) > min(LONGEST, job.prompts.layout.window):
                examples.pop()
            prompts.append([_row(job, examples, skipped=1)])  # the first has no demonstration before it
            singles.append([_row(job, [example], skipped=0) for example in examples[1:]])
            tokens -= len(prompts[-1][0].ids)
            if tokens <= 0:
                break
    return prompts, singles


def _targets(rows: Sequence[Row]) -> int:
    return sum(label != UNSCORED for row in rows for label in row.labels[1:])  # no first token can be predicted


def _batches(step: Step) -> Iterator[tuple[torch.Tensor, torch.Tensor, float]]:
    """Rows of like length: their ids, their labels, and their share of the step's targets."""
    rows = sorted(step, key=lambda row: len(row.ids))
    targets = _targets(step)
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        # Padding comes last, where no real token sees it.
        ids = pad_sequence([torch.tensor(row.ids) for row in batch], batch_first=True)
        labels = pad_sequence([torch.tensor(row.labels) for row in batch], batch_first=True, padding_value=UNSCORED)
        yield ids, labels, _targets(batch) / targets


def train(network: Any, steps: Sequence[Step], state: Path) -> tuple[Any, list[float]]:
    """Give the network a LoRA adapter, and train that. The file `state` lets a stopped run go on."""
    torch.manual_seed(0)
    lora = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(network, lora).eval()  # no dropout, so that stopping changes nothing
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights)
    losses: list[float] = []
    if state.exists():
        saved = torch.load(state, map_location=model.device)
        set_peft_model_state_dict(model, saved["adapter"])
        optimiser.load_state_dict(saved["optimiser"])
        losses = saved["losses"]

    for step in trange(len(losses), len(steps), initial=len(losses), total=len(steps), desc="Training"):
        optimiser.zero_grad()
        loss = 0.0  # the mean over all the step's targets
        for ids, labels, share in _batches(steps[step]):
            part = share * model(input_ids=ids.to(model.device), labels=labels.to(model.device), use_cache=False).loss
            part.backward()
            loss += part.item()

        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.param_groups[0]["lr"] = RATE * min(1, (step + 1) / WARM_UP) * (1 - step / len(steps))
        optimiser.step()
        losses.append(loss)

        if len(losses) % SAVE_EVERY == 0:
            adapter = get_peft_model_state_dict(model)
            with replacing(state) as file:
                torch.save({"adapter": adapter, "optimiser": optimiser.state_dict(), "losses": losses}, file)
    return model, losses


def _adapter(base: Checkpoint, steps: Sequence[Step], name: str, device: str) -> Path:
    """Its folder in the store, which is named by all that it is made from."""
    made_from = fingerprint(base.source.repo, base.fingerprint, steps, RANK, RATE, WARM_UP)
    folder = Store().root / "adapters" / made_from / name
    state = folder.with_suffix(".pt")
    if not (folder / "losses.csv").exists():
        model, losses = train(load_model(base, RunOptions(device=device)), steps, state)
        config = model.peft_config["default"]
        config.base_model_name_or_path = str(base.home.absolute()) if base.source.is_folder else base.source.repo
        config.revision = base.revision or None
        model.half().save_pretrained(folder, save_embedding_layers=False)
        with replacing(folder / "losses.csv") as file:  # last, so that it marks a finished adapter
            file.write(pd.DataFrame({"loss": losses}).to_csv(index_label="step").encode())
        state.unlink(missing_ok=True)
    return folder


def twins(like: Experiment, tokens: int, train_on: Sequence[str] = (), device: str = "auto") -> list[str]:
    """Train two adapters for the first model of `like`. Returns their folders, with the control's first."""
    if not 0 < tokens <= MOST_TOKENS:
        raise IclError(f"A budget of {tokens:,} tokens will not do. Give up to {MOST_TOKENS:,}.")
    training = Experiment(
        models=like.models[0], tasks=train_on or OTHER_TASKS, variants="gold", seeds=0, separators=like.separators
    )
    jobs = jobs_of([training])
    tested = {job.task.fingerprint for job in jobs_of([like.replace(models=like.models[0], seeds=0)])}
    if both := sorted({job.cell.task for job in jobs if job.task.fingerprint in tested}):
        raise IclError(f"Meta-training is tested on unseen tasks. Leave {listing(both)} out of tasks or of train_on.")
    base = jobs[0].model
    if not isinstance(base, Checkpoint) or base.source.server or base.source.state_dict or base.adapter is not None:
        raise IclError(f"{jobs[0].cell.model} cannot be trained here. Give a whole model, of the Hub or in a folder.")
    prompts, singles = steps_of(jobs, tokens)
    return [str(_adapter(base, singles, "control", device)), str(_adapter(base, prompts, "meta-trained", device))]

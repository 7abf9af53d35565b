"""Three small probes in GPT-3's style: an instruction, some solved examples, and a question to complete."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from icl.models.tokenizer import Tokenizer

_FRENCH = (
    "dog chien, cat chat, house maison, water eau, bread pain, book livre, red rouge, night nuit, milk lait, tree "
    "arbre, sun soleil, moon lune, cheese fromage, apple pomme, horse cheval, door porte, fish poisson, king roi, "
    "snow neige, hand main, green vert, school école, bird oiseau, fire feu, black noir, winter hiver, flower "
    "fleur, wine vin"
)
_CAPITALS = (
    "France Paris, Japan Tokyo, Italy Rome, Egypt Cairo, Spain Madrid, Kenya Nairobi, Peru Lima, Canada Ottawa, "
    "Greece Athens, Norway Oslo, Cuba Havana, Poland Warsaw, Thailand Bangkok, Ireland Dublin, Austria Vienna, "
    "Portugal Lisbon, Australia Canberra, Hungary Budapest, Chile Santiago, Finland Helsinki, Ghana Accra, Iran "
    "Tehran, Sweden Stockholm, Vietnam Hanoi, Germany Berlin, Nepal Kathmandu, Morocco Rabat, Belgium Brussels"
)
MAX_SHOTS, QUESTIONS = 8, 20  # each probe has this many examples to show, and to ask


@dataclass(frozen=True)
class Probe:
    instruction: str
    question: str
    pairs: list[list[str]]

    def prompts(self, shots: int, seed: int) -> tuple[list[str], list[str]]:
        """The prompts and their answers. The questions asked are the same for any number of shots."""
        pairs = [self.pairs[i] for i in np.random.RandomState(seed).permutation(len(self.pairs))]
        shown = "".join(f"{self.question.format(x)} {y}\n" for x, y in pairs[:shots])
        asked = pairs[-QUESTIONS:]
        return [f"{self.instruction}\n{shown}{self.question.format(x)}" for x, _ in asked], [y for _, y in asked]


PROBES = {
    "translation": Probe("Translate English to French.", "{} =>", [pair.split() for pair in _FRENCH.split(", ")]),
    "questions": Probe(
        "Answer each question.", "Q: What is the capital of {}? A:", [pair.split() for pair in _CAPITALS.split(", ")]
    ),
    "arithmetic": Probe(
        "Add the numbers.",
        "Q: What is {}? A:",
        [[f"{a} plus {b}", str(a + b)] for a, b in np.random.RandomState(0).randint(10, 100, (28, 2)).tolist()],
    ),
}


@torch.inference_mode()
def complete(model: Any, tokenizer: Tokenizer, prompts: list[str], tokens: int = 5) -> list[str]:
    """The first line that the model writes after each prompt, always taking the likeliest token."""
    encoded = [torch.tensor(tokenizer.begin + tokenizer.encode(prompt)) for prompt in prompts]
    ids, mask = (
        torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side="left").to(model.device)
        for rows in (encoded, [torch.ones_like(row) for row in encoded])
    )
    stop = tokenizer.backend.eos_token_id
    written = model.generate(ids, attention_mask=mask, max_new_tokens=tokens, do_sample=False, pad_token_id=stop)
    texts = tokenizer.backend.batch_decode(written[:, ids.shape[1] :], skip_special_tokens=True)
    return [text.strip(" ").partition("\n")[0] for text in texts]


def is_right(completion: str, answer: str) -> bool:
    """The first word must be the answer, in either case."""
    return re.findall(r"\w+", completion.lower())[:1] == [answer.lower()]

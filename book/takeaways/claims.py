"""The conclusion of notebooks/claims.ipynb. `icl run` also saves and prints its verdicts."""

import pandas as pd

from icl.analysis.verdicts import AGREES, DISAGREES
from icl.common.words import count
from icl_tools.book.pages.html import export, show_in_terminal
from icl_tools.book.pages.takeaways import answer
from icl_tools.book.pages.verdicts import verdicts_as_text


def any_run(verdicts: pd.DataFrame) -> None:
    counted = verdicts.loc[verdicts["counted"], "verdict"]
    agree, disagree = (int((counted == verdict).sum()) for verdict in (AGREES, DISAGREES))
    if agree + disagree:
        rest = "In the rest, the models are too weak or the samples too small to tell."
        rest = rest if agree + disagree < len(counted) else ""
        lead = "Most of those that can be decided. " if agree > disagree else ""
        answer(
            f"{lead}Of {count(len(counted), 'measurement')}, the paper is clearly borne out in {agree}, and clearly "
            f"not in {disagree}. {rest}".strip()
        )
    else:
        answer("This run cannot tell: none of its measurements is clearly for the paper or against it.")
    export(verdicts, "verdicts.csv")
    show_in_terminal(verdicts_as_text(verdicts))

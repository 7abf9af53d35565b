"""The conclusion of notebooks/claims.ipynb is its verdicts. `icl run` also saves and prints them."""

import pandas as pd

from icl_tools.book.pages.html import export, show_in_terminal
from icl_tools.book.pages.verdicts import verdicts_as_text


def any_run(verdicts: pd.DataFrame) -> None:
    export(verdicts, "verdicts.csv")
    show_in_terminal(verdicts_as_text(verdicts))

"""The conclusion of notebooks/learnable_tasks.ipynb."""

import pandas as pd

from icl_tools.book.pages.takeaways import answer, in_brief


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))

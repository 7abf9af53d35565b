"""The conclusion of notebooks/gpt_series.ipynb."""

from icl_tools.book.pages.takeaways import answer


def any_run() -> None:
    answer(
        "By growing, while its objective stayed the same. GPT-1 had to be trained again for each task, GPT-2 could "
        "sometimes be told the task in words, and GPT-3 could be shown it in a few examples."
    )

"""The conclusion of notebooks/scoring.ipynb."""

from icl_tools.book.pages.takeaways import answer


def any_run() -> None:
    answer(
        "Write each label into the prompt in turn, and choose the one that surprises the model least. It is fast "
        "because the prompts share their beginnings, which the model then reads only once."
    )

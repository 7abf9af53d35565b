import inspect

from icl import variants


def as_in_the_book(variant):
    """The body of one of the package's own variants, which a chapter prints and a student may copy."""
    return inspect.getsource(variant).partition("\n")[2]


LABEL = "d.options[rng.randint(len(d.options))]"
KEEP = "rng.permutation(len(demos))[: len(demos) * percent // 100]"
OTHERS = "[option for option in d.options if option != d.output]"
WORDS = "rng.permutation(WORDS)[: len(demos[0].options)].tolist()"
WORD = "words[rng.randint(len(words))]"
DEALT = "for d, i in zip(demos, rng.permutation(len(demos)))"  # as from a deck, so the counts are always even
SWEEP = 'summary["variant"].str.startswith("correct_")'
ROWS = f'summary[(summary["task"] == "average") & {SWEEP}]'
SORT = '.sort_values("percent")'

WITH_REPLACEMENT = (WORDS, "rng.choice(WORDS, len(demos[0].options)).tolist()", "without replacement")
THREE_WORDS = (WORDS, '["anchor", "velvet", "pebble"]', "hard-code")
ALWAYS_THREE = (WORDS, "rng.permutation(WORDS)[:3].tolist()", "hard-code")
GLOBAL_WORDS = (WORDS, WORDS.replace("rng.", "np.random."), "Use rng, not np.random")
GLOBAL_LABELS = (LABEL, LABEL.replace("rng.", "np.random."), "Use rng, not np.random")
GLOBAL_POSITIONS = (KEEP, KEEP.replace("rng.", "np.random."), "Use rng, not np.random")

WRONG = {
    "random_labels": [
        GLOBAL_LABELS,
        (LABEL, '__import__("random").choice(d.options)', "Use rng, not np.random or random"),
        (
            f"return [replace(d, output={LABEL}",
            f"rng = np.random.RandomState(0)\n    return [replace(d, output={LABEL}",
            "Every seed",
        ),
        (LABEL, "rng.choice([o for o in d.options if o != d.output])", "right by luck"),
        (f"{LABEL}) for d in demos", f"d.options[i % len(d.options)]) {DEALT}", "by itself"),
        (LABEL, "demos[rng.randint(len(demos))].output", "not uniform"),
        (LABEL, "rng.choice(demos[0].options)", "its own options"),
        (LABEL, "d.options[rng.randint(3)]", "any number of options"),
        (LABEL, "d.options[rng.randint(len(d.options) - 1)]", "not uniform"),
        (LABEL, "d.output if rng.rand() < 0.5 else rng.choice(d.options)", "about a third"),
        (LABEL, "rng.randint(len(d.options))", "its own options"),
        (f"replace(d, output={LABEL})", f"icl.Example(d.input, {LABEL}, ())", "Keep the inputs and the options"),
    ],
    "percent_correct": [
        GLOBAL_POSITIONS,
        ("wrong[rng.randint", "wrong[np.random.randint", "Use rng, not np.random"),
        (OTHERS, "list(d.options)", "may equal gold"),
        (OTHERS, "[o for j, o in enumerate(d.options) if j != d.options.index(d.output)]", "never equal gold"),
        (OTHERS, "[o for o in demos[0].options if o != d.output]", "its own options"),
        (KEEP, "np.flatnonzero(rng.rand(len(demos)) < percent / 100)", "Keep exactly"),
        (KEEP, "rng.choice(len(demos), len(demos) * percent // 100)", "Keep exactly"),
        (KEEP, "range(len(demos) * percent // 100)", "positions"),
        (KEEP, "(np.arange(len(demos) * percent // 100) + rng.randint(len(demos))) % len(demos)", "positions"),
        ("len(demos) * percent // 100", "round(len(demos) * percent / 100)", "Keep exactly"),
        ("wrong[rng.randint(len(wrong))]", "wrong[(sum(keep > i) + i + keep.sum()) % len(wrong)]", "uniformly"),
        ("wrong[rng.randint(len(wrong))]", "wrong[0]", "uniformly from its wrong options"),
        ("replace(d, output=", "replace(d, options=tuple(wrong), output=", "the options"),
        ("    return varied", "    return [varied[i] for i in rng.permutation(len(varied))]", "in order"),
    ],
    "other_words": [
        WITH_REPLACEMENT,
        THREE_WORDS,
        ALWAYS_THREE,
        GLOBAL_WORDS,
        (WORD, WORD.replace("rng.", "np.random."), "Use rng, not np.random"),
        (WORDS, "WORDS[: len(demos[0].options)]", "same words"),
        (WORDS, "rng.shuffle(WORDS) or WORDS[: len(demos[0].options)]", "rng.shuffle"),
        (WORDS, "WORDS", "Draw the words once"),
        (WORDS, "np.roll(WORDS, rng.randint(len(WORDS)))[: len(demos[0].options)].tolist()", "same few sets"),
        (WORDS, "rng.permutation(WORDS)[: len({d.output for d in demos})].tolist()", "Count the options"),
        (WORD, "words[d.options.index(d.output)]", "mapping survives"),
        (WORD, "words[d.options.index(demos[rng.randint(len(demos))].output)]", "uniformly"),
        (f"{WORD}) for d in demos", f"words[i % len(words)]) {DEALT}", "by itself"),
        (WORD, "words[demos.index(d) % len(words)]", "at random"),
    ],
    "curve": [
        ('(summary["task"] == "average") & ', "", "only the average rows"),
        ('summary["task"] == "average"', 'summary["task"] != "average"', "only the average rows"),
        (ROWS, f"summary[{SWEEP}].tail(4)", "only the average rows"),
        (ROWS, f"summary[{SWEEP}].drop_duplicates('variant', keep='last')", "only the average rows"),
        (ROWS, f"summary[{SWEEP}].iloc[4:8]", "wherever they stand"),
        (ROWS, f"{ROWS}.tail(4)", "however many"),
        (ROWS, f"summary[{SWEEP}].sort_values('score').drop_duplicates('variant', keep='last')", "by their task"),
        (ROWS, f"{ROWS}.assign(low=0)", "as they are"),
        (SWEEP, '(summary["variant"] != "none")', "ValueError"),
        (".astype(int)", "", "an integer"),
        (".astype(int)", ".astype(int) / 100", "an integer"),
        ('.str.removeprefix("correct_")', ".str[-1:]", "an integer"),
        (SORT, "", "sort by it"),
        (SORT, ".iloc[::-1]", "sort by it"),
        (SORT, '.sort_values("variant")', "sort by it"),
        (SORT, '.sort_values("score", ascending=False)', "sort by it"),
        (SORT, f'{SORT}[["percent", "score"]]', "Keep the other columns"),
        ('rows["variant"].str.removeprefix("correct_").astype(int)', "[100, 25, 0]", "ValueError"),
    ],
}

RIGHT = {
    "random_labels": [
        "return [icl.Example(d.input, rng.choice(d.options), d.options) for d in demos]",
        as_in_the_book(variants.random),
        """
        demos = list(demos)
        for i, u in enumerate(rng.random_sample(len(demos))):
            demos[i] = replace(demos[i], output=demos[i].options[int(u * len(demos[i].options))])
        return tuple(demos)
        """,
    ],
    "percent_correct": [
        as_in_the_book(variants.correct),
        """
        varied = list(demos)
        for i in rng.choice(len(demos), len(demos) - int(len(demos) * percent / 100), replace=False):
            varied[i] = replace(demos[i], output=str(rng.choice(sorted(set(demos[i].options) - {demos[i].output}))))
        return varied
        """,
        """
        stays = np.arange(len(demos)) < len(demos) * percent // 100
        rng.shuffle(stays)
        varied = []
        for d, stay in zip(demos, stays):
            label = d.output
            while not stay and label == d.output:
                label = rng.choice(d.options)
            varied.append(replace(d, output=label))
        return varied
        """,
    ],
    "other_words": [
        """
        words = rng.choice(WORDS, len(demos[0].options), replace=False)
        return [icl.Example(d.input, rng.choice(words), words) for d in demos]
        """,
        """
        pool = list(WORDS)
        words = [pool.pop(rng.randint(len(pool))) for _ in demos[0].options]
        return [replace(d, output=word) for d, word in zip(demos, rng.choice(words, len(demos)))]
        """,
    ],
    "curve": [
        r"""
        rows = summary.query("task == 'average'").copy()
        rows["percent"] = rows["variant"].str.extract(r"^correct_(\d+)$", expand=False).astype("Int64")
        return rows.dropna(subset="percent").sort_values("percent").reset_index(drop=True)
        """,
        """
        rows = [r for r in summary.to_dict("records") if r["task"] == "average" and r["variant"][:8] == "correct_"]
        return pd.DataFrame(sorted(({**r, "percent": int(r["variant"][8:])} for r in rows), key=lambda r: r["percent"]))
        """,
    ],
}

QUANTILE = "stats.t.ppf(0.975, len(d) - 1)"
INSIDE = "-margin <= low and high <= margin"
OUTSIDE = "low > margin or high < -margin"
ITEM = '["task", "seed", "item"]'
RUN = '["task", "variant", "seed", "label"]'
ORDER = "rng.permutation(d.input.split())"
SHUFFLED = f'" ".join({ORDER})'
DEALT = "g * p / len(gold)"
MINE = "sorted(demos, key=lambda d: d.output)"

WRONG = {
    "interval": [
        (QUANTILE, "1.96", "Student's t"),
        (QUANTILE, "2.7764", "follow the number of seeds"),
        (QUANTILE, "stats.t.ppf(0.975, len(d))", "n - 1 degrees"),
        (QUANTILE, "stats.t.ppf(0.95, len(d) - 1)", "0.975"),
        ("d.std(ddof=1)", "d.std()", "ddof=1"),
        ("d.std(ddof=1)", "np.hypot(np.std(a, ddof=1), np.std(b, ddof=1))", "what pairing means"),
        (" / np.sqrt(len(d))", "", "square root of n"),
        ("np.subtract(a, b)", "np.subtract(b, a)", "a minus b"),
        ("np.subtract(a, b)", "np.abs(np.subtract(a, b))", "its sign"),
        ("np.subtract(a, b)", "np.subtract(sorted(a), sorted(b))", "own seed"),
        (
            "d.mean(), d.mean() - half, d.mean() + half",
            "np.median(d), np.median(d) - half, np.median(d) + half",
            "the mean",
        ),
    ],
    "verdict": [
        (INSIDE, "low <= 0 <= high", "not evidence of a small gap"),
        (INSIDE, "high <= margin", "lower end"),
        (INSIDE, "abs(low + high) / 2 <= margin", "not evidence of a small gap"),
        (INSIDE, "-margin < low and high < margin", "ends included"),
        (INSIDE, "-5 <= low and high <= 5", "margin that is passed in"),
        (OUTSIDE, "low > margin", "lower end"),
        (OUTSIDE, "low > 5 or high < -5", "margin that is passed in"),
        (OUTSIDE, "low > 0 or high < 0", "partly within"),
        (OUTSIDE, "abs(low) > margin and abs(high) > margin", "both ends"),
    ],
    "accuracy": [
        ('rows["nll"] / rows["target_tokens"]', 'rows["nll"]', "summed losses"),
        ("idxmin", "idxmax", "the highest"),
        ("100 * by_task", "by_task", "from 0 to 100"),
        ('groupby(["seed", "task"])', 'groupby(["seed", "task", "item"])', "Each task weighs the same"),
        (ITEM, '["seed", "item"]', "each run and item"),
        (ITEM, '["task", "item"]', "each seed"),
        ("chosen.groupby", "rows.groupby", "chosen option"),
        ('scores["variant"] == variant', 'scores["variant"] == "gold"', "variant that is passed in"),
        ('scores[scores["variant"] == variant]', "scores", "variant that is passed in"),
        (".tolist()", '[scores["seed"].unique()].tolist()', "lowest seed"),
        ('by_task.groupby("seed").mean()', 'by_task.groupby("seed").median()', "GPT-2's scores"),
    ],
    "paper_bar": [
        ('(bars["model"] == "GPT-2 Large") & ', "", "model is"),
        ('"GPT-2 Large"', '"MetaICL"', "model is MetaICL"),
        ('"direct"', '"channel"', "method is channel"),
        ('(rows["method"] == "direct") & ', "", "method is channel"),
        ('"multi-choice"', '"classification"', "kind is classification"),
        (' & (rows["kind"] == "multi-choice")', "", "kind is classification"),
        ("== variant", '== "gold"', "variant is gold"),
        ('float(rows["score"].iloc[0])', 'rows["score"]', "one number"),
        (' & (rows["kind"] == "multi-choice")]', '].nlargest(1, "score")', "kind is classification"),
        ('rows["score"].iloc[0]', 'bars["score"][6 + ["none", "gold", "random"].index(variant)]', "That bar's"),
        ('float(rows["score"].iloc[0])', "42.0", "Do not type"),
    ],
    "favourite": [
        ('run["nll"] / run["target_tokens"]', 'run["nll"]', "Summed losses"),
        ("idxmin", "idxmax", "lowest loss wins"),
        ('losses.groupby(run["item"]).idxmin()', 'run["is_gold"]', "gold labels"),
        ('"label"]', '"option"]', "label's text"),
        ("normalize=True", "", "not a count"),
        ("said.value_counts(normalize=True)", "said.value_counts() / len(run)", "number of items"),
        ("normalize=True", "normalize=True, sort=False", "commonest choice"),
        ("shares.index[0], shares.iloc[0]", "shares.index[-1], shares.iloc[-1]", "commonest choice"),
    ],
    "leaning": [
        (RUN, '["task", "variant", "label"]', "Each seed"),
        (RUN, '["task", "seed", "label"]', "Each variant"),
        (RUN, '["variant", "seed", "label"]', "Each task"),
        (RUN, '["task", "variant", "seed"]', "Each label"),
        (RUN, '["task", "variant", "seed", "item"]', "one number from all the items"),
        ('"mean"', '"median"', "mean of nll"),
        ('"] - leaning', '"] + leaning', "Subtract the mean"),
        ('"] - leaning', '"] / leaning', "Subtract one number"),
        ("assign(nll=", "assign(calibrated=", "column nll"),
        ('return scores.assign(nll=scores["nll"] - leaning)', 'scores["nll"] -= leaning\n    return scores', "a copy"),
    ],
    "repair": [
        (SHUFFLED, f'{SHUFFLED}, output=""', "pair format is still lost"),
        (SHUFFLED, f"{SHUFFLED}, output=rng.choice(d.options)", "its own label"),
        (SHUFFLED, f"{SHUFFLED}, options=demos[0].options", "its own options"),
        (SHUFFLED, '" ".join(rng.permutation([*d.input.split(), d.output]))', "its own words"),
        (SHUFFLED, '"".join(rng.permutation(list(d.input)))', "its own words"),
        (SHUFFLED, '" ".join(rng.permutation(d.input.lower().split()))', "its own words"),
        (SHUFFLED, '" ".join(rng.permutation(sorted(set(d.input.split()))))', "its own words"),
        (SHUFFLED, '" ".join(d.input.split()[::-1])', "Every seed"),
        (SHUFFLED, SHUFFLED.replace("rng.", "np.random."), "Use rng, not np.random"),
        (SHUFFLED, f"{SHUFFLED} if d is demos[0] else d.input", "every input"),
        (SHUFFLED, "d.input", "not shuffled"),
        (ORDER, "np.roll(d.input.split(), rng.randint(1, len(d.input.split())))", "any order"),
        (ORDER, "[d.input.split()[0], *rng.permutation(d.input.split()[1:])]", "any order"),
        (ORDER, "[*rng.permutation(d.input.split()[:4]), *d.input.split()[4:]]", "long input"),
        ("return [", "state = rng.get_state()\n    return [rng.set_state(state) or ", "each input afresh"),
    ],
    "my_variant": [
        (MINE, "demos", "changes nothing"),
        (MINE, "[replace(d, options=d.options[::-1]) for d in demos]", "changes nothing"),
        (MINE, '[replace(d, input=d.input + " ") for d in demos]', "changes nothing"),
        (MINE, '[replace(d, input="x", output="x") for d in demos]', "one thing"),
        (MINE, '[replace(d, input="x", output=d.options[0]) for d in demos]', "one thing"),
        (MINE, "[replace(d, input=str(rng.rand()), output=rng.label(d.options)) for d in demos]", "one thing"),
        (MINE, "demos[:8]", "number of demonstrations"),
        (MINE, '[replace(d, output="") for d in demos]', "pair format"),
        (MINE, "[demos[i] for i in np.random.permutation(len(demos))]", "Use rng, not np.random"),
        (MINE, "[(d.input.upper(), d.output) for d in demos]", "list of icl.Example"),
        (MINE, "[replace(d, output=d.options.index(d.output)) for d in demos]", "text"),
    ],
    "skill": [
        (DEALT, "0", "macro-F1"),
        (DEALT, "g / len(set(gold))", "always says a"),
        (DEALT, "g * p / len(predicted) ** 2", "always says a"),
        ("100 * np.mean", "np.mean", "100"),
        ("np.mean(by_class)", "np.sum(by_class)", "should score 50"),
        ("/ (g + p)", "/ (2 * g)", "own g + p"),
        ("np.mean(by_class)", "max(0, np.mean(by_class))", "negative"),
        ("in set(gold)", "in set(gold + predicted)", "Only the classes"),
        ("in set(gold)", "in set(gold) & set(predicted)", "never predicted"),
        ("zip(gold, predicted,", "zip(sorted(gold), sorted(predicted),", "negative"),
    ],
}

RIGHT = {
    "skill": [
        """
        from sklearn.metrics import f1_score
        classes = sorted(set(gold))
        g, p = (np.array([labels.count(c) for c in classes]) for labels in (gold, predicted))
        f1 = f1_score(gold, predicted, labels=classes, average=None, zero_division=0)
        return round(100 * np.mean(f1 - 2 * g * p / len(gold) / (g + p)), 2)
        """,
        """
        table = pd.crosstab(np.array(gold), np.array(predicted)).reindex(columns=sorted(set(gold)), fill_value=0)
        g, p = pd.Series(gold).value_counts().sort_index(), table.sum()
        return (200 * (np.diag(table) - g * p / len(gold)) / (g + p)).mean()
        """,
    ],
    "interval": [
        "return (np.mean(a) - np.mean(b), *stats.ttest_rel(a, b).confidence_interval())",
        """
        from statistics import mean, stdev
        d = [x - y for x, y in zip(a, b)]
        return [mean(d), *stats.t.interval(0.95, len(d) - 1, loc=mean(d), scale=stdev(d) / len(d) ** 0.5)]
        """,
    ],
    "verdict": [
        """
        if max(low, -margin) > min(high, margin):
            return "disagrees"
        return "agrees" if max(abs(low), abs(high)) <= margin else "inconclusive"
        """,
        """
        sides = {0 if abs(end) <= margin else np.sign(end) for end in (low, high)}
        return "inconclusive" if len(sides) == 2 else "agrees" if sides == {0} else "disagrees"
        """,
    ],
    "accuracy": [
        """
        hits = {}
        for (seed, task, _), rows in scores.query("variant == @variant").groupby(["seed", "task", "item"]):
            best = np.argmin(rows["nll"].to_numpy() / rows["target_tokens"].to_numpy())
            hits.setdefault(seed, {}).setdefault(task, []).append(rows["is_gold"].iloc[best])
        return [round(100 * np.mean([np.mean(h) for h in hits[seed].values()]), 1) for seed in sorted(hits)]
        """,
        """
        scores["loss"] = scores.nll / scores.target_tokens
        best = scores.sort_values("loss", kind="stable").drop_duplicates(["variant", "task", "seed", "item"])
        return 100 * best[best.variant == variant].pivot_table("is_gold", "seed", "task").mean(axis=1)
        """,
    ],
    "paper_bar": [
        """
        scores = bars.set_index(["model", "method", "kind", "variant"])["score"]
        return scores["GPT-2 Large", "direct", "multi-choice", variant]
        """,
        """
        rows = bars.query("model == 'GPT-2 Large' and method == 'direct' and kind != 'classification'")
        return dict(zip(rows.variant, rows.score))[variant]
        """,
    ],
    "favourite": [
        """
        from collections import Counter
        said = Counter(rows.label.iloc[(rows.nll / rows.target_tokens).argmin()] for _, rows in run.groupby("item"))
        [(label, count)] = said.most_common(1)
        return label, count / said.total()
        """,
        """
        said = run.assign(loss=run.nll / run.target_tokens).pivot(index="item", columns="label", values="loss")
        said = said.idxmin(axis=1)
        return [said.mode()[0], round((said == said.mode()[0]).mean(), 2)]
        """,
    ],
    "leaning": [
        """
        keys = ["task", "variant", "seed", "option"]
        merged = scores.merge(scores.groupby(keys, as_index=False).agg(bias=("nll", "mean")), on=keys)
        merged["nll"] -= merged["bias"]
        return merged
        """,
        """
        groups = scores.groupby(["label", "seed", "variant", "task"])
        return pd.concat(rows.assign(nll=rows.nll - rows.nll.mean()) for _, rows in groups)
        """,
    ],
    "repair": [
        """
        varied = []
        for d in demos:
            words = d.input.split(" ")
            rng.shuffle(words)
            varied.append(icl.Example(" ".join(words), d.output, d.options))
        return varied
        """,
        'return [replace(d, input=" ".join(sorted(d.input.split(), key=lambda _: rng.rand()))) for d in demos]',
        """
        def another_order(words):
            new = list(rng.permutation(words))
            return new if new != words or len(set(words)) == 1 else another_order(words)
        return [replace(d, input=" ".join(another_order(d.input.split()))) for d in demos]
        """,
    ],
    "my_variant": [
        "return [replace(d, output=d.output.upper()) for d in demos]",
        'return [replace(d, input=" ".join(d.input.split()[:3])) for d in demos]',
        "return [demos[rng.randint(len(demos))]] * len(demos)",
        'return [replace(d, output="x") for d in demos]',
        "return [replace(d, output=rng.label(rng.words[:4])) for d in demos]",
        "return [replace(d, input=rng.sentences(d.input, 1)[0]) for d in demos]",
        "return [replace(d, input=d.output, output=d.input) for d in demos]",
        "return [replace(d, input=d.input[::-1], output=d.output[::-1]) for d in demos]",
        "return [d for d in rng.task.train if d.output == demos[0].output][: len(demos)]",
    ],
}

QUANTILE = "stats.t.ppf(0.975, len(d) - 1)"
INSIDE = "-margin <= low and high <= margin"
OUTSIDE = "low > margin or high < -margin"
SHUFFLED = '" ".join(rng.permutation(d.input.split()))'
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
    ],
    "my_variant": [
        (MINE, "demos", "changes nothing"),
        (MINE, "[replace(d, options=d.options[::-1]) for d in demos]", "changes nothing"),
        (MINE, '[replace(d, input=d.input + " ") for d in demos]', "changes nothing"),
        (MINE, "demos[:8]", "number of demonstrations"),
        (MINE, '[replace(d, output="") for d in demos]', "pair format"),
        (MINE, "[demos[i] for i in np.random.permutation(len(demos))]", "Use rng, not np.random"),
        (MINE, "[(d.input.upper(), d.output) for d in demos]", "list of icl.Example"),
        (MINE, "[replace(d, output=d.options.index(d.output)) for d in demos]", "text"),
    ],
}

RIGHT = {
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
    ],
    "my_variant": [
        "return [replace(d, output=d.output.upper()) for d in demos]",
        'return [replace(d, input=" ".join(d.input.split()[:3])) for d in demos]',
        "return [demos[rng.randint(len(demos))]] * len(demos)",
    ],
}

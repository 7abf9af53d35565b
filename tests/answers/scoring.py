PAIRS = '[pair if method == "direct" else pair[::-1] for pair in [*demos, (text, label)]]'
ROWS = "logits[-n_target - 1 : -1]"
BEST = "min(options, key=mean_loss)"
F1 = "2 * hits.count(c) / (gold.count(c) + predicted.count(c))"

WRONG = {
    "prompt": [
        ('first]), f"\\n{last}"', 'first]) + "\\n", last', "newline belongs to the target"),
        ('f"\\n{last}"', 'f"\\n{last}" if method == "direct" else last', "newline belongs to the target"),
        (PAIRS, '[*demos, (text, label) if method == "direct" else (label, text)]', "flips the demonstrations too"),
        (PAIRS, "[*demos, (text, label)]", "scores the text"),
        ('"\\n\\n\\n".join', '"\\n\\n".join', "separators"),
        ("[*demos, (", "[*demos[::-1], (", "in order"),
        ("[*demos, (", "[*demos[:1], (", "every demonstration"),
        ("[*demos, (", "[*dict(demos).items(), (", "every demonstration"),
        ("for a, b in shown), first])", 'for a, b in shown)]) + "\\n\\n\\n" + first', "nothing comes before"),
        ("[*demos, (text, label)]", "demos.append((text, label)) or demos", "list that you were given"),
        ('f"\\n{last}"', '"\\n" + last.split("\\n")[-1]', "newline of its own"),
    ],
    "loss": [
        (ROWS, "logits[-n_target:]", "Off by one in the shift"),
        (".sum())", ".mean())", "mean over the target"),
        ("float(-log_p", "float(log_p", "its negative"),
        ("np.log(np.exp(rows).sum(axis=1, keepdims=True))", "0", "Expected"),
        ("rows - rows.max(axis=1, keepdims=True)", "rows", "overflow"),
        ("rows.max(axis=1, keepdims=True)", "rows.max()", "each row's maximum"),
        ("np.exp(rows).sum(axis=1", "np.exp(rows).sum(axis=0", "Expected"),
        (".sum())", ".sum() / np.log(2))", "natural logarithm"),
        (f"rows = {ROWS}", f"n_target = len(ids) - 1\n    rows = {ROWS}", "context tokens too"),
        (f"rows = {ROWS}", f"n_target = min(n_target, 2)\n    rows = {ROWS}", "three tokens"),
        ("log_p[np.arange(n_target), ids[-n_target:]]", "log_p.max(axis=1)", "likeliest token"),
    ],
    "predict": [
        ("return total / tokens", "return total", "summed losses"),
        ("return total / tokens", "return total // tokens", "without rounding"),
        ("return total / tokens", "return total / len(option)", "number of tokens"),
        (BEST, "max(options, key=mean_loss)", "lowest loss wins"),
        (BEST, "min(options[::-1], key=mean_loss)", "first of the best"),
        (BEST, "min((mean_loss(o), o) for o in options)[1]", "first of the best"),
        (BEST, "min(options[:2], key=mean_loss)", "every option"),
        (BEST, f"options.index({BEST})", "option itself"),
        ("option, method))", 'option, "direct"))', "Pass the method on"),
        ("build_prompt(demos, text, option", "build_prompt([], text, option", "Pass the demonstrations on"),
    ],
    "f1": [
        (F1, "len(hits) / len(gold)", "accuracy"),
        (F1, "hits.count(c) / gold.count(c)", "recall"),
        (F1, "hits.count(c) / max(1, predicted.count(c))", "Expected"),
        (F1, f"{F1} * gold.count(c) / len(gold) * len(set(gold))", "weighs the same"),
        ("100 * np.mean", "np.mean", "from 0 to 100"),
        ("return float(100", "return round(100", "Expected"),
        ("in set(gold)", "in set(gold + predicted)", "Only the classes in the gold labels"),
        ("in set(gold)", "in set(predicted)", "never predicted"),
        ("zip(gold, predicted,", "zip(sorted(gold), sorted(predicted),", "position"),
    ],
}

RIGHT = {
    "prompt": [
        r"""
        context = ""
        for x, y in demos:
            context += f"{x}\n{y}\n\n\n" if method == "direct" else f"{y}\n{x}\n\n\n"
        if method == "direct":
            return context + text, "\n" + label
        return context + label, "\n" + text
        """,
        r"""
        if method == "channel":
            return build_prompt([(y, x) for x, y in demos], label, text, "direct")
        return ["\n\n\n".join(list(map("\n".join, demos)) + [text]), "\n" + label]
        """,
    ],
    "loss": [
        """
        from scipy.special import log_softmax
        return -sum(log_softmax(logits[t - 1])[ids[t]] for t in range(len(ids) - n_target, len(ids)))
        """,
        """
        logits -= logits.max(axis=-1, keepdims=True)
        p = (np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)).astype(np.float32)
        return -np.log(np.take_along_axis(p[:-1], np.array(ids[1:])[:, None], axis=1)[-n_target:]).sum()
        """,
    ],
    "predict": [
        """
        losses = np.array([loss(*build_prompt(demos, text, option, method)) for option in options])
        return np.array(options)[np.argmin(losses[:, 0] / losses[:, 1])]
        """,
        """
        best, lowest = None, float("inf")
        for option in options:
            context, target = build_prompt(demos, text, option, method)
            total, tokens = loss(context=context, target=target)
            if total / tokens < lowest:
                best, lowest = option, total / tokens
        return best
        """,
    ],
    "f1": [
        """
        from sklearn.metrics import f1_score
        return 100 * f1_score(gold, predicted, labels=sorted(set(gold)), average="macro", zero_division=0)
        """,
        """
        gold, predicted, scores = np.array(gold), np.array(predicted), []
        for c in np.unique(gold):
            hits = np.sum((gold == c) & (predicted == c))
            precision, recall = hits / max(1, np.sum(predicted == c)), hits / np.sum(gold == c)
            scores.append(2 * precision * recall / (precision + recall) if hits else 0)
        return round(100 * sum(scores) / len(scores), 2)
        """,
    ],
}

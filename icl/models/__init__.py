"""Finding, fingerprinting, loading and refusing a model; its tokenizer and its chat template."""

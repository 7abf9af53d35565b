# The published grid. `make results` scores what is missing from it, and writes one file for each step.
# Each entry of a step holds arguments of icl.Experiment, on top of `common`.
common:
  models: [openai-community/gpt2]
  protocol: revised
  n_eval: 32
  tasks: [ablation]
  seeds: [100, 13, 21]

steps:
  gpt2-channel:
    - {tasks: [paper], methods: [channel], seeds: [100, 13, 21, 42, 87], variants: [none, gold, random]}
  gpt2-channel-ablations:
    - {methods: [channel], variants: [ood, english-words, labels-only, no-labels]}
    - {methods: [channel], variants: [correct-75, correct-50, correct-25, correct-0]}
    - {methods: [channel], variants: [gold, random], ks: [4, 8, 32]}
    - {methods: [channel], variants: [none, gold, random], templates: [manual]}
    - methods: [channel]
      tasks: [glue-mrpc, glue-rte, tweet_eval-hate, sick, poem_sentiment]
      variants: [true-distribution, permuted, english-words-gold, constant-label]
  gpt2-direct:
    - {tasks: [paper], methods: [direct], seeds: [100, 13, 21, 42, 87], variants: [none, gold, random]}
    - {methods: [direct], variants: [ood, english-words, labels-only, no-labels]}
  smollm2:
    - models: [HuggingFaceTB/SmolLM2-135M]
      methods: [direct, channel]
      variants: [none, gold, random, ood, english-words, labels-only, no-labels]
  # So that `pair_format` can show constant-label for each of its models and methods.
  constant-label:
    - methods: [direct]
      tasks: [glue-mrpc, glue-rte, tweet_eval-hate, sick, poem_sentiment]
      variants: [constant-label]
    - models: [HuggingFaceTB/SmolLM2-135M]
      methods: [direct, channel]
      tasks: [glue-mrpc, glue-rte, tweet_eval-hate, sick, poem_sentiment]
      variants: [constant-label]

# The published grid. `make results` scores what is missing from it, and writes one file for each step.
# Each entry of a step holds arguments of icl.Experiment, on top of `common`. A step is published once manifest.json
# lists its file; the book uses only those. None takes more than 90 minutes on two cores.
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
      tasks: &five [glue-mrpc, glue-rte, tweet_eval-hate, sick, poem_sentiment]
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
      tasks: *five
      variants: [constant-label]
    - models: [HuggingFaceTB/SmolLM2-135M]
      methods: [direct, channel]
      tasks: *five
      variants: [constant-label]
  gpt2-flipped:
    - {methods: [channel], tasks: *five, variants: [flipped]}

  # The paper's main result, on the paper's own model.
  gpt2-large-choice-direct:
    - &large
      models: [openai-community/gpt2-large]
      seeds: [100, 13, 21, 42, 87]
      variants: [none, gold, random]
      methods: [direct]
      tasks:
        [quarel, openbookqa, qasc, commonsense_qa, ai2_arc, codah, superglue-copa, dream, quartz-with_knowledge,
         quartz-no_knowledge]
  gpt2-large-pairs-direct:
    - <<: *large
      tasks: &pairs [medical_questions_pairs, glue-mrpc, glue-wnli, glue-rte, sick, superglue-cb]
  gpt2-large-texts-direct:
    - <<: *large
      tasks: &texts
        [financial_phrasebank, poem_sentiment, climate_fever, hate_speech18, ethos-national_origin, ethos-race,
         ethos-religion, tweet_eval-hate, tweet_eval-stance_atheism, tweet_eval-stance_feminist]
  gpt2-large-pairs-channel:
    - {<<: *large, methods: [channel], tasks: [medical_questions_pairs, glue-mrpc, glue-wnli, glue-rte, sick]}
  gpt2-large-cb-channel:
    - {<<: *large, methods: [channel], tasks: [superglue-cb]}
  gpt2-large-texts-channel:
    - {<<: *large, methods: [channel], tasks: *texts}
  gpt2-large-choice-channel:
    - <<: *large
      methods: [channel]
      tasks: [quarel, openbookqa, qasc, commonsense_qa, ai2_arc, codah, superglue-copa, quartz-with_knowledge,
              quartz-no_knowledge]
  gpt2-large-dream-channel:
    - {<<: *large, methods: [channel], tasks: [dream]}

  # The label prior, told apart from the mapping.
  gpt2-prior:
    - {<<: *large, models: [openai-community/gpt2], variants: [random-authors, shuffled], tasks: *pairs}
    - {<<: *large, models: [openai-community/gpt2], variants: [random-authors, shuffled], tasks: *texts}
    - {<<: *large, models: [openai-community/gpt2], variants: [random-authors], methods: [channel], tasks: *pairs}
    - {<<: *large, models: [openai-community/gpt2], variants: [random-authors], methods: [channel], tasks: *texts}
  gpt2-large-prior-direct:
    - {<<: *large, variants: [random-authors, shuffled], tasks: *pairs}
    - {<<: *large, variants: [random-authors, shuffled], tasks: *texts}
  gpt2-large-prior-channel:
    - {<<: *large, variants: [random-authors], methods: [channel], tasks: *pairs}
    - {<<: *large, variants: [random-authors], methods: [channel], tasks: *texts}

  # The ablations, on a model that can do the tasks.
  smollm2-360m-direct:
    - &medium
      models: [HuggingFaceTB/SmolLM2-360M]
      seeds: [100, 13, 21, 42, 87]
      methods: [direct]
      variants: [none, gold, random]
  smollm2-360m-channel:
    - {<<: *medium, methods: [channel]}
  smollm2-360m-inputs:
    - &ablations {<<: *medium, methods: [direct, channel], variants: [ood, english-words]}
  smollm2-360m-format:
    - {<<: *ablations, variants: [labels-only, no-labels]}
  smollm2-360m-constant:
    - <<: *ablations
      variants: [constant-label]
      tasks: *five
  smollm2-360m-correct:
    - {<<: *ablations, methods: [paper], variants: [correct-75, correct-50, correct-25, correct-0]}
  smollm2-360m-k:
    - {<<: *ablations, methods: [paper], variants: [gold, random], ks: [4, 8, 32]}
  smollm2-360m-templates:
    - {<<: *medium, methods: [paper], templates: [manual]}
  smollm2-360m-labels:
    - {<<: *ablations, variants: [shuffled], tasks: *five}
    - <<: *ablations
      methods: [channel]
      variants: [flipped, true-distribution, permuted, english-words-gold]
      tasks: *five

  # Size, and instruction tuning.
  smollm2-instruct:
    - {models: [HuggingFaceTB/SmolLM2-135M-Instruct], methods: [direct], variants: [none, gold, random, ood]}
  smollm2-1.7b-choice-direct:
    - &largest
      models: [HuggingFaceTB/SmolLM2-1.7B]
      variants: [none, gold, random]
      methods: [direct]
      tasks: &four [openbookqa, commonsense_qa, superglue-copa, ai2_arc]
  smollm2-1.7b-classes-direct:
    - {<<: *largest, tasks: *five}
  smollm2-1.7b-choice-channel:
    - {<<: *largest, methods: [channel]}
  smollm2-1.7b-classes-channel:
    - {<<: *largest, methods: [channel], tasks: *five}
  smollm2-360m-instruct:
    - &instruct
      <<: *ablations
      models: [HuggingFaceTB/SmolLM2-360M-Instruct]
      methods: [direct]
      variants: [none, gold, random, ood]
  smollm2-360m-chat:
    - {<<: *instruct, variants: [none, gold, random], templates: [chat]}

  # Tasks that a model can learn. The number of seeds was fixed before any of them was scored.
  gpt2-classic:
    - &classic
      tasks: [classic]
      seeds: [100, 13, 21, 42, 87, 101, 102, 103, 104, 105]
      methods: [direct]
      variants: [none, gold, random, shuffled, flipped, english-words-gold]
    - &classic-channel {<<: *classic, methods: [channel], variants: [none, gold, random]}
  smollm2-classic:
    - {<<: *classic, models: [HuggingFaceTB/SmolLM2-135M]}
    - {<<: *classic-channel, models: [HuggingFaceTB/SmolLM2-135M]}
  smollm2-360m-classic-direct:
    - {<<: *classic, models: [HuggingFaceTB/SmolLM2-360M]}
  smollm2-360m-classic-channel:
    - {<<: *classic-channel, models: [HuggingFaceTB/SmolLM2-360M]}
  gpt2-large-phrasebank:
    - <<: *large
      tasks: [financial_phrasebank]
      seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115]
  gpt2-large-classic-direct:
    - {<<: *classic, models: [openai-community/gpt2-large]}
  smollm2-360m-trec-k:
    - &many {<<: *medium, tasks: [trec], variants: [gold, random], ks: [4, 64, 256]}
    - &many-new {<<: *many, variants: [flipped, english-words-gold]}
  smollm2-360m-sst2-k:
    - {<<: *many, tasks: [glue-sst2]}
    - {<<: *many-new, tasks: [glue-sst2]}
  smollm2-360m-emotion-k:
    - {<<: *many, tasks: [tweet_eval-emotion]}
    - {<<: *many-new, tasks: [tweet_eval-emotion]}
  smollm2-1.7b-classic-gap:
    - {<<: *classic, models: [HuggingFaceTB/SmolLM2-1.7B], variants: [none, gold, random]}
  smollm2-1.7b-classic-labels:
    - {<<: *classic, models: [HuggingFaceTB/SmolLM2-1.7B], variants: [shuffled, flipped, english-words-gold]}
  gpt2-large-classic-channel:
    - {<<: *classic-channel, models: [openai-community/gpt2-large]}

  # The ablations, to twenty seeds.
  smollm2-360m-repeated-classes:
    - {<<: *medium, methods: [channel], tasks: *five, variants: [repeated-input]}
  smollm2-360m-repeated-choice:
    - {<<: *ablations, tasks: *four, variants: [repeated-input]}
  smollm2-360m-classes-101:
    - &more-classes
      <<: *medium
      seeds: [101, 102, 103, 104, 105]
      methods: [channel]
      tasks: *five
      variants: [none, gold, random, ood, english-words, labels-only, no-labels, correct-0]
  smollm2-360m-choice-101:
    - &more-choice {<<: *more-classes, methods: [direct, channel], tasks: *four}
  smollm2-360m-classes-106:
    - {<<: *more-classes, seeds: [106, 107, 108, 109, 110]}
  smollm2-360m-choice-106:
    - {<<: *more-choice, seeds: [106, 107, 108, 109, 110]}
  smollm2-360m-classes-111:
    - {<<: *more-classes, seeds: [111, 112, 113, 114, 115]}
  smollm2-360m-choice-111:
    - {<<: *more-choice, seeds: [111, 112, 113, 114, 115]}
  smollm2-360m-wrong-choice:  # the one cell of these whose first five seeds are not above
    - {<<: *medium, methods: [channel], tasks: *four, variants: [correct-0]}

  # Retrieval. The first step is the notebook's default run, and the others are the book's. `sampled` is scored above,
  # but for financial_phrasebank.
  smollm2-retrieval:
    - &retrieval
      models: [HuggingFaceTB/SmolLM2-135M]
      tasks: [classic]
      methods: [direct]
      selections: [balanced, nearest]
      variants: [gold, random]
  smollm2-360m-retrieval-news:
    - &retrieval-360m {<<: [*retrieval, *medium], models: [HuggingFaceTB/SmolLM2-360M], tasks: [ag_news, trec]}
  smollm2-360m-retrieval-feelings:
    - {<<: *retrieval-360m, tasks: [glue-sst2, tweet_eval-emotion]}
  smollm2-360m-retrieval-paper:
    - {<<: *retrieval-360m, tasks: [poem_sentiment, tweet_eval-hate]}
    - {<<: *retrieval-360m, tasks: [financial_phrasebank], selections: [sampled, balanced, nearest]}

  # Meta-training: the base model, to ten seeds.
  smollm2-ten-direct:
    - &base
      models: [HuggingFaceTB/SmolLM2-135M]
      seeds: [42, 87, 101, 102, 103, 104, 105]
      methods: [direct]
      variants: [none, gold, random, ood, english-words]
  smollm2-ten-channel:
    - {<<: *base, methods: [channel]}

  # Meta-training: the adapter, and its control.
  smollm2-meta-classic:
    - {<<: *classic, models: [smollm2-meta], variants: [none, gold, random]}
  smollm2-meta-direct:
    - &meta {<<: *base, models: [smollm2-meta], seeds: [100, 13, 21, 42, 87, 101, 102, 103, 104, 105]}
  smollm2-meta-channel:
    - {<<: *meta, methods: [channel]}
  smollm2-control-classic:
    - {<<: *classic, models: [smollm2-control], variants: [none, gold, random]}
  smollm2-control-direct:
    - {<<: *meta, models: [smollm2-control]}
  smollm2-control-channel:
    - {<<: *meta, models: [smollm2-control], methods: [channel]}

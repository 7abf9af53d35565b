# The published book, which `icl book` builds when it is given no --params. Every score that it needs is in results/.
# A section that is not named here keeps its notebook's defaults.
main_result: &main
  models: &both [openai-community/gpt2, gpt2-large]
  authors_draw: true
index:
  <<: *main
  learners: &learners
    - openai-community/gpt2
    - gpt2-large
    - HuggingFaceTB/SmolLM2-135M
    - HuggingFaceTB/SmolLM2-360M
    - HuggingFaceTB/SmolLM2-1.7B
  retrievers: [HuggingFaceTB/SmolLM2-360M]

label_prior:
  models: *both
learnable_tasks:
  models: *learners
  per_model: {HuggingFaceTB/SmolLM2-1.7B: {methods: [direct]}}
  beside: [ablation]
  curve:
    models: [HuggingFaceTB/SmolLM2-360M]
    tasks: [glue-sst2, trec, tweet_eval-emotion]
    seeds: [100, 13, 21, 42, 87]
    ks: [4, 16, 64, 256]
retrieval:
  models: [HuggingFaceTB/SmolLM2-360M]
  tasks: [classic, financial_phrasebank, poem_sentiment, tweet_eval-hate]
  seeds: [100, 13, 21, 42, 87]
practice:
  models: *both

k_ablation: &paired
  <<: &ablation
    models: [HuggingFaceTB/SmolLM2-360M]
    seeds: [100, 13, 21, 42, 87]
  methods: [paper]
templates: *paired
correct_labels:
  <<: *paired
  further:
    variants: [none, gold, correct-0]
    seeds: &more [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115]

input_label_mapping:
  <<: *ablation
  further: {seeds: *more}
input_distribution: &aspect
  <<: *ablation
  further: {methods: [channel, paper], seeds: *more}  # not direct classification, where it gains nothing
label_space: *aspect
pair_format:
  <<: *aspect
  repeated: {methods: [channel, paper]}

meta_training:
  seeds: [100, 13, 21, 42, 87, 101, 102, 103, 104, 105]
  beside: [classic]
model_size:
  models:  # The chapter compares the last with the first, so those two are of one family.
    - HuggingFaceTB/SmolLM2-135M
    - openai-community/gpt2
    - HuggingFaceTB/SmolLM2-360M
    - gpt2-large
    - HuggingFaceTB/SmolLM2-1.7B
  learners: *learners

claims: &judged
  models: [gpt2-large, HuggingFaceTB/SmolLM2-360M, openai-community/gpt2, smollm2-meta]
differences: *judged
explore:
  models:
    - gpt2-large
    - openai-community/gpt2
    - HuggingFaceTB/SmolLM2-135M
    - HuggingFaceTB/SmolLM2-135M-Instruct
    - HuggingFaceTB/SmolLM2-360M
    - HuggingFaceTB/SmolLM2-360M-Instruct
    - HuggingFaceTB/SmolLM2-1.7B
    - smollm2-control
    - smollm2-meta

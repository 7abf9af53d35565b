# The paper's own grid: icl book --params paper.yml --dry-run
# GPT-3 davinci is retired. To stand in for it, add a served model and give it the limits of fairseq-13b.
all:
  protocol: authors
  n_eval: all
  seeds: [100, 13, 21, 42, 87]

index: &main
  models: [gpt2-large, metaicl, gpt-j, fairseq-6.7b, fairseq-13b]
  methods: [direct, channel]
  per_model:
    fairseq-13b: {tasks: [six], seeds: [100, 13, 21]}
main_result: *main
practice: *main
label_prior: *main
model_size:
  models: [gpt2-large, gpt-j, fairseq-6.7b, fairseq-13b]
  tasks: [six]
  per_model:
    fairseq-13b: {seeds: [100, 13, 21]}

# Section 4.2: channel for classification, direct for multi-choice.
correct_labels: &paired
  models: [metaicl, gpt-j]
  methods: [paper]
k_ablation: *paired
templates: *paired

# Section 5. GPT-2 Large is MetaICL's base model, and stands beside it for section 5.4.
input_distribution: &aspects
  models: [gpt2-large, metaicl, gpt-j]
  methods: [direct, channel]
label_space: *aspects
pair_format: *aspects
input_label_mapping: {models: [metaicl, gpt-j], methods: [channel], tasks: [paper]}
meta_training: {models: [gpt2-large, metaicl], methods: [direct, channel]}

# These judge the book's whole grid, which is a little more than the paper's.
claims: &judged
  models: [metaicl, gpt-j]
differences: *judged
explore: *judged

gpt_series: {protocol: revised, n_eval: 32, seeds: [100, 13, 21]}
your_own_data: {n_eval: 32}
retrieval: {protocol: revised, n_eval: 32, seeds: [100, 13, 21]}

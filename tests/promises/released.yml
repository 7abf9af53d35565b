# What the manual of release 7edd11b shows, which includes all of 248d7a5. Nothing may leave these lists.
# An argument that is marked with * is a keyword. The others also keep their places.
calls:
  icl.Example: [input, output, options]
  icl.Experiment: [models, tasks, variants, methods, ks, seeds, n_eval, items, kinds, templates, separators, corpus, protocol]
  icl.IclError: []
  icl.IclWarning: []
  icl.Template: [name, instruction, input, output, words, chat]
  icl.compare: [scores, a, b, 'on', rule, '*between', '*calibrate', '*metric']
  icl.judge: [scores, rule, '*calibrate', '*metric']
  icl.read_task: [source, '*text', '*label', '*options', '*words', '*evaluation', '*name', '*encoding', '*header', '*answers']
  icl.run: ['*per_model']
  icl.share_of_gain: [scores, variant, rule, '*calibrate', '*metric']
  icl.slope: [scores, rule, '*calibrate', '*metric']
  icl.summarise: [scores, rule, '*calibrate', '*metric']
  icl.plot.bars: [summary, paper]
  icl.plot.by_k: [summary, paper]
  icl.plot.by_model: [differences, paper]
  icl.plot.by_share: [summary, paper]
  icl.plot.by_task: [differences, paper]
  icl.plot.paper_scores: [figure, models]
  icl.plot.token_tree: [nodes]
  icl.Experiment.run: []
  icl.Experiment.replace: []
  icl.Experiment.prompts: []
flags:
  run: [--out, --params, --dry-run, --ray]
  book: [--out, --params, --dry-run, --ray, --repository]
  check: [--text, --label, --options, --words, --answers, --no-header, --encoding, --eval, --model, --template, --method,
    --minutes, --margin, --device, --dtype, --out, --dry-run, --json]
  verify: [--cells, --items, --seed, --model]
  assignment: [--out]
  grade: [--autograder, --out, --timeout, --jobs]
parameters:
  claims: [models, methods, tasks, seeds, n_eval, protocol, per_model, device, dtype]
  correct_labels: [models, methods, tasks, seeds, ks, n_eval, protocol, shares, separators, per_model, device, dtype]
  differences: [models, methods, tasks, seeds, n_eval, protocol, per_model, device, dtype]
  explore: [models, methods, tasks, seeds, n_eval, protocol, per_model, device, dtype]
  gpt_series: [models, methods, tasks, seeds, k, n_eval, protocol, few, device]
  index: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, authors_draw, per_model, device, dtype]
  input_distribution: [models, methods, tasks, seeds, ks, n_eval, protocol, corpus, separators, per_model, device, dtype]
  input_label_mapping: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  k_ablation: [models, methods, tasks, seeds, n_eval, protocol, ks, separators, per_model, device, dtype]
  label_prior: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  label_space: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  main_result: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, authors_draw, per_model, device, dtype]
  meta_training: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  model_size: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  pair_format: [models, methods, tasks, seeds, ks, n_eval, protocol, corpus, separators, per_model, device, dtype]
  practice: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  provenance: []
  scoring: [models, methods, task, seed, k, device, dtype]
  templates: [models, methods, tasks, seeds, ks, n_eval, protocol, templates, separators, per_model, device, dtype]
  your_own_data: [file, evaluation, text, label, options, answers, words, header, encoding, models, methods, template,
    seeds, k, n_eval, margin, device, dtype]
columns:
  summarise: [model, dtype, task, variant, corpus, template, method, separators, k, protocol, kind, metric, score, low,
    high, logprob, logprob_low, logprob_high, chance, majority, k_kept, items, collapsed, tasks, seeds, rule, calibrated]
  compare: [model, dtype, task, corpus, template, method, separators, k, protocol, kind, metric, difference, low, high,
    logprob, logprob_low, logprob_high, tasks, seeds, rule, calibrated, comparison]
  slope: [model, dtype, task, corpus, template, method, separators, k, protocol, kind, metric, difference, low, high,
    logprob, logprob_low, logprob_high, tasks, seeds, rule, calibrated, comparison]
  share_of_gain: [model, dtype, task, corpus, template, method, separators, k, protocol, kind, metric, share, low, high,
    logprob, logprob_low, logprob_high, tasks, seeds, rule, calibrated]
  judge: [chapter, section, claim, quantity, model, method, kind, verdict, task, value, low, high, logprob, logprob_low,
    logprob_high, tasks, seeds, as_in_paper, counted]

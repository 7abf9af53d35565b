# What release 248d7a5 offered. Nothing may leave these lists.
parameters:
  claims: [models, methods, tasks, seeds, n_eval, protocol, per_model, device, dtype]
  correct_labels: [models, methods, tasks, seeds, ks, n_eval, protocol, shares, separators, per_model, device, dtype]
  differences: [models, methods, tasks, seeds, n_eval, protocol, per_model, device, dtype]
  gpt_series: [models, methods, tasks, seeds, k, n_eval, protocol, few, device]
  index: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  input_distribution: [models, methods, tasks, seeds, ks, n_eval, protocol, corpus, separators, per_model, device,
    dtype]
  input_label_mapping: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  k_ablation: [models, methods, tasks, seeds, n_eval, protocol, ks, separators, per_model, device, dtype]
  label_space: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  main_result: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  pair_format: [models, methods, tasks, seeds, ks, n_eval, protocol, corpus, separators, per_model, device, dtype]
  practice: [models, methods, tasks, seeds, ks, n_eval, protocol, separators, per_model, device, dtype]
  provenance: []
  scoring: [models, methods, task, seed, k, device, dtype]
  templates: [models, methods, tasks, seeds, ks, n_eval, protocol, templates, separators, per_model, device, dtype]
  your_own_data: [file, evaluation, text, label, options, words, models, methods, seeds, k, n_eval, margin, device,
    dtype]

# Beside icl.__all__, its notebooks used these, and readers have copied them.
names: [icl.grid.grid_for, icl.pages, icl.pages.answer, icl.pages.aspects, icl.pages.background,
    icl.pages.background.fine_tuned, icl.pages.background.perplexity, icl.pages.background.shots,
    icl.pages.background.surprise, icl.pages.background.transformations, icl.pages.background.unload, icl.pages.bars,
    icl.pages.by_task, icl.pages.claims, icl.pages.classification_among, icl.pages.correct_variants,
    icl.pages.differences, icl.pages.dose, icl.pages.engine, icl.pages.engine.agreement, icl.pages.engine.one_item,
    icl.pages.engine.source, icl.pages.engine.token_tree, icl.pages.k_curves, icl.pages.kept, icl.pages.notes,
    icl.pages.on_classes, icl.pages.own_data, icl.pages.own_data.one_prompt, icl.pages.own_data.predicted_labels,
    icl.pages.own_data.report, icl.pages.prompts, icl.pages.record, icl.pages.record.against_metaicl,
    icl.pages.record.mean_against_sum, icl.pages.record.provenance, icl.pages.record.shared_draws,
    icl.pages.record.sizes, icl.pages.record.windows, icl.pages.run, icl.pages.say, icl.pages.say_gain_kept,
    icl.pages.say_more_demonstrations, icl.pages.say_slope, icl.pages.scores, icl.prompts.Layout,
    icl.prompts.Layout.in_order, icl.reading.arguments, icl.reading.arguments.check_margin, icl.reading.arguments.read,
    icl.scoring.plain.PlainScorer, icl.scoring.plain.PlainScorer.nll]

flags:
  run: [--out, --dry-run, --ray]
  book: [--out, --params, --dry-run, --ray]
  check: [--text, --label, --options, --words, --eval, --model, --minutes, --margin, --device, --dtype, --out, --dry-run,
    --json]
  verify: [--cells, --items, --seed]
  assignment: [--out]

format: jb-book
root: index
parts:
  - caption: Background
    chapters:
      - file: gpt_series
      - file: scoring
  - caption: Do labels matter?
    chapters:
      - file: main_result
      - file: correct_labels
      - file: k_ablation
      - file: templates
      - file: label_prior
      - file: model_size
  - caption: What does matter?
    chapters:
      - file: input_label_mapping
      - file: input_distribution
      - file: label_space
      - file: pair_format
      - file: meta_training
  - caption: Where does it break?
    chapters:
      - file: learnable_tasks
  - caption: Taking stock
    chapters:
      - file: claims
      - file: explore
      - file: practice
      - file: your_own_data
      - file: limits
      - file: differences
      - file: provenance
      - file: bibliography
  - caption: Coursework
    chapters:
      - file: instructors
      - file: assignments/scoring
      - file: assignments/demonstrations
      - file: assignments/replication
  - caption: Manual
    chapters:
      - file: manual/rerunning
      - file: manual/notebooks
      - file: manual/check
      - file: manual/data
      - file: manual/models
      - file: manual/templates
      - file: manual/python
      - file: manual/recipes
      - file: manual/speed
      - file: manual/architecture
      - file: manual/extending

format: jb-book
root: notebooks/index
parts:
  - caption: Background
    chapters:
      - file: notebooks/gpt_series
      - file: notebooks/scoring
  - caption: Do labels matter?
    chapters:
      - file: notebooks/main_result
      - file: notebooks/correct_labels
      - file: notebooks/k_ablation
      - file: notebooks/templates
      - file: notebooks/label_prior
      - file: notebooks/model_size
  - caption: What does matter?
    chapters:
      - file: notebooks/input_label_mapping
      - file: notebooks/input_distribution
      - file: notebooks/label_space
      - file: notebooks/pair_format
      - file: notebooks/meta_training
  - caption: Where does it break?
    chapters:
      - file: notebooks/learnable_tasks
      - file: notebooks/retrieval
  - caption: Taking stock
    chapters:
      - file: notebooks/claims
      - file: notebooks/explore
      - file: notebooks/practice
      - file: notebooks/your_own_data
      - file: book/limits
      - file: notebooks/differences
      - file: notebooks/provenance
      - file: book/bibliography
  - caption: Coursework
    chapters:
      - file: book/instructors
      - file: assignments/scoring
      - file: assignments/demonstrations
      - file: assignments/replication
  - caption: Manual
    chapters:
      - file: book/manual/rerunning
      - file: book/manual/notebooks
      - file: book/manual/check
      - file: book/manual/data
      - file: book/manual/models
      - file: book/manual/templates
      - file: book/manual/python
      - file: book/manual/recipes
      - file: book/manual/speed
      - file: book/manual/architecture
      - file: book/manual/extending

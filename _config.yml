title: Rethinking demonstrations, rerun
author: The icl-companion contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**.ipynb_checkpoints"]

# papermill executes the notebooks, for `icl book` or for the extension below, and Jupyter Book only renders them.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  config:
    highlight_language: text  # commands are not Python
    # Jupyter Book's own list, less sphinx_thebe, whose script fails on every page, and with the last four.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinxcontrib.bibtex
      - sphinx_exercise
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - icl_tools.book.extension
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_rtype: false
    default_role: literal  # docstrings mark code as Markdown does
    html_static_path: [book/_static]
    html_css_files: [book.css]
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    mathjax3_config:
      options: {enableMenu: false}
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    bibtex_default_style: plain
    html_copy_source: false  # in a clone, the assignments' sources hold their solutions
    html_show_sourcelink: false
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
      launch_buttons: {}
      home_page_in_toc: true
